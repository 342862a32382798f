"""Calls of ONNX's operators, by family, for make_fixtures.py.

A call is a Python expression. It may name INPUTS, and `weight(sizes...)` is a new initializer. A
number or a list is a constant of i64 or f32, and `outputs=N` asks for more than one result.
"""

import numpy as np


def _values(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(-24, 25, shape).astype(np.float32) / 8


# The declared sizes and the value of each input.
INPUTS: dict[str, tuple[list[int | str], np.ndarray]] = {
    "v": (["n"], np.array([-1.5, 0.25, 0.5, 2.5], np.float32)),
    "unit": (["n"], np.array([0.125, 0.25, 0.5, 0.875], np.float32)),
    "i": (["n"], np.array([-7, 3, 0, 12], np.int32)),
    "j": (["n"], np.array([2, -2, 5, 1], np.int32)),
    "u": (["n"], np.array([1, 200, 17, 255], np.uint8)),
    "mask": (["n"], np.array([True, False, False, True])),
    "m": (["rows", "columns"], _values(2, 3)),
    "cube": (["rows", 2, "columns"], _values(2, 2, 3)),
    "line": (["batch", 2, "length"], _values(1, 2, 7)),
    "image": (["batch", 2, "height", "width"], _values(1, 2, 4, 5)),
    "plane": (["batch", 1, "low", "narrow"], _values(1, 1, 2, 3)),
    "volume": (["batch", 1, 3, 3, "columns"], _values(1, 1, 3, 3, 3)),
    "steps": (["time", "rows", 2], _values(3, 2, 2)),
    "tokens": (["batch", "time", 4], _values(1, 3, 4)),
    "axis": ([1], np.array([-1])),
    "sizes": ([2], np.array([0, -1])),
}

# For each family, its opset and its calls, one to a line.
CALLS: dict[str, tuple[int, str]] = {
    "elementwise": (
        21,
        """
        Abs(v); Neg(v); Ceil(v); Floor(v); Round(v); Sign(v); Exp(v); Log(unit); Sqrt(unit)
        Sin(v); Cos(v); Tan(v); Sinh(v); Cosh(v); Asin(unit); Acos(unit); Atan(v); Erf(v)
        Asinh(v); Acosh(Add(unit, 1.0)); Atanh(unit); Reciprocal(v); Identity(v); Not(mask)
        IsNaN(Sqrt(v)); IsInf(Div(v, 0.0), detect_negative=0); Sub(v, unit); Mul(i, j); Div(i, j)
        Mod(i, j); Mod(i, j, fmod=1); Mod(v, unit, fmod=1); Pow(unit, i); Pow(i, 2.0); Pow(v, 3.0)
        Equal(i, j); Less(v, unit); LessOrEqual(v, unit); Greater(i, j); GreaterOrEqual(v, unit)
        And(mask, Less(i, j)); Or(mask, Less(i, j)); Xor(mask, Less(i, j)); Where(mask, v, 1.0)
        BitwiseAnd(i, j); BitwiseOr(i, j); BitwiseXor(i, j); BitwiseNot(u)
        BitShift(u, Cast(Abs(j), to=2), direction="LEFT"); Max(v, unit, 0.3); Min(i, j)
        Sum(v, unit, v); Mean(v, unit); Clip(v, None, 1.0); Clip(v, 1.0, 0.0)
        Cast(v, to=3); Cast(i, to=2); Cast(v, to=9); CastLike(i, v)
        """,
    ),
    "activations": (
        21,
        """
        Relu(v); Sigmoid(v); Tanh(v); Softplus(v); Softsign(v); Celu(v, alpha=2.0); Elu(v); Selu(v)
        LeakyRelu(v); ThresholdedRelu(v, alpha=0.25); HardSigmoid(v); HardSwish(v); Mish(v)
        Gelu(v); Gelu(v, approximate="tanh"); Shrink(v, bias=0.5, lambd=0.3); PRelu(m, weight(3))
        Softmax(cube, axis=1); LogSoftmax(m); Hardmax(m, axis=0); LogSoftmax(Mul(m, 9.0), axis=0)
        """,
    ),
    "layout": (
        21,
        """
        Reshape(cube, [0, -1]); Reshape(cube, sizes); Reshape(m, Shape(Transpose(m)))
        Flatten(cube, axis=-1); Flatten(m, axis=0); Squeeze(plane, [0, 1]); Unsqueeze(m, [3, 0])
        Unsqueeze(m, axis); Unsqueeze(m, sizes); Transpose(cube, perm=[1, 2, 0]); Size(cube)
        Expand(m, [2, 1, 1]); Expand(Unsqueeze(v, [1]), Concat(Shape(v), [2], axis=0))
        Tile(m, [1, 2]); Concat(m, m, axis=-1); Split(line, [3, 4], axis=2, outputs=2)
        Split(line, axis=-1, num_outputs=3, outputs=3); Shape(cube, start=-2)
        DepthToSpace(Tile(plane, [1, 4, 1, 1]), blocksize=2, mode="CRD")
        SpaceToDepth(Slice(image, [0, 1], [2, 5], [2, 3]), blocksize=2)
        ConstantOfShape(Shape(m)); EyeLike(m, k=1); Constant(value_ints=[1, 2])
        Constant(value_float=0.5); Range(Size(m), 0, -4); Range(0.5, 2.0, 0.75)
        """,
    ),
    "slicing": (
        21,
        """
        Slice(v, [1], [2**63 - 1]); Slice(v, [-9], [-(2**63)], [0], [-1]); Slice(v, [9], [0], [0], [-2])
        Slice(m, [0], [-1], axis); Slice(cube, [-1, 1], [9, 9], [0, 2]); Slice(v, Sub(axis, [5]), [-9], [0], axis)
        Pad(m, [0, 2, 1, -1], 1.5); Pad(m, [2, 1], None, axis, mode="reflect"); Pad(m, [1, -1, 0, 2], mode="edge")
        Pad(v, [3, 2], mode="wrap"); CenterCropPad(image, [5, 2], axes=[2, 3]); Trilu(m); Trilu(cube, 1, upper=0)
        ReverseSequence(steps, [3, 2])
        """,
    ),
    "indexing": (
        21,
        """
        Gather(m, [[-1, 0]], axis=1); GatherElements(m, [[2, -3], [1, 1]], axis=1)
        GatherND(cube, [[1], [0]], batch_dims=1); ScatterElements(m, [[1, 0]], [[9.0, 8.0]])
        ScatterElements(v, [1, 1, 3, 1], unit, reduction="mul"); ScatterElements(v, [0, 0, 3, 0], unit, reduction="max")
        ScatterND(m, [[1], [1]], m, reduction="add"); ScatterND(m, [[0], [0]], m, reduction="min")
        NonZero(Greater(m, 0.0)); Compress(m, [False, True], axis=1); Compress(v, mask)
        OneHot(Cast(j, to=7), 3, [0.5, 2.0], axis=0); TopK(m, [2], largest=0, outputs=2)
        Unique(Round(m), outputs=4); Unique(Concat(m, Neg(m), m, axis=0), axis=0, sorted=0, outputs=4)
        """,
    ),
    "reductions": (
        21,
        """
        ReduceSum(cube, [0, -1]); ReduceSum(m, axis, keepdims=0); ReduceSum(m, noop_with_empty_axes=1)
        ReduceMean(cube, [1], keepdims=0); ReduceProd(m, [1]); ReduceMax(m); ReduceMin(i, keepdims=0)
        ReduceL1(m, [0]); ReduceL2(m, [1]); ReduceSumSquare(m); ReduceLogSum(unit); ReduceLogSumExp(Mul(m, 50.0), [1])
        ArgMax(m); ArgMin(Sign(m), axis=1, keepdims=0, select_last_index=1); CumSum(m, 1, exclusive=1, reverse=1)
        MatMul(cube, weight(3)); MatMul(weight(2), cube); Einsum(cube, m, equation="abc,ac->cb")
        Gemm(m, weight(2, 2), weight(2), transA=1, alpha=0.5, beta=2.0); Det(MatMul(m, Transpose(m)))
        """,
    ),
    "convolution": (
        21,
        """
        Conv(image, weight(2, 1, 2, 3), weight(2), group=2, strides=[2, 2], pads=[1, 0, 0, 2])
        Conv(image, weight(1, 2, 3, 2), auto_pad="SAME_LOWER", strides=[2, 2])
        Conv(line, weight(1, 2, 2), auto_pad="SAME_UPPER"); Conv(line, weight(1, 2, 2), dilations=[3], auto_pad="VALID")
        Conv(volume, weight(1, 1, 2, 2, 2)); ConvTranspose(line, weight(2, 1, 3), weight(1), strides=[2], pads=[1, 0], output_padding=[1])
        ConvTranspose(plane, weight(1, 1, 3, 2), strides=[2, 2], auto_pad="SAME_UPPER")
        ConvTranspose(line, weight(2, 1, 4), group=2, output_shape=[7]); Col2Im(line, [8], [2])
        DeformConv(plane, weight(1, 1, 2, 2), weight(1, 8, 1, 2), weight(1), weight(1, 4, 1, 2))
        """,
    ),
    "pooling": (
        21,
        """
        MaxPool(image, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1, outputs=2)
        MaxPool(image, kernel_shape=[2, 2], dilations=[2, 3], storage_order=1, outputs=2)
        MaxPool(line, kernel_shape=[3], strides=[2], auto_pad="SAME_LOWER"); MaxPool(volume, kernel_shape=[2, 2, 2])
        AveragePool(image, kernel_shape=[3, 3], strides=[2, 3], pads=[1, 1, 1, 0], ceil_mode=1)
        AveragePool(image, kernel_shape=[3, 3], strides=[2, 3], pads=[1, 1, 1, 0], ceil_mode=1, count_include_pad=1)
        AveragePool(line, kernel_shape=[2], auto_pad="SAME_UPPER"); LpPool(line, kernel_shape=[3], strides=[3], p=3)
        GlobalAveragePool(image); GlobalMaxPool(line); GlobalLpPool(image)
        MaxUnpool(*MaxPool(line, kernel_shape=[2], strides=[5], outputs=2), kernel_shape=[2], strides=[5])
        """,
    ),
    "normalization": (
        21,
        """
        BatchNormalization(cube, weight(2), weight(2), weight(2), [0.5, 2.0])
        BatchNormalization(cube, weight(2), weight(2), weight(2), [0.5, 2.0], training_mode=1, momentum=0.7, outputs=3)
        InstanceNormalization(cube, weight(2), weight(2)); GroupNormalization(cube, weight(2), weight(2), num_groups=1)
        LayerNormalization(tokens, weight(4), weight(4), outputs=3); LayerNormalization(cube, weight(2, 3), axis=1)
        MeanVarianceNormalization(plane); LpNormalization(m, p=1, axis=0); LRN(Tile(plane, [1, 3, 1, 1]), size=3, alpha=0.5)
        NegativeLogLikelihoodLoss(cube, [[0, 1, 5], [1, 1, 0]], [0.5, 2.0], ignore_index=5)
        SoftmaxCrossEntropyLoss(m, [2, 0], reduction="none", outputs=2)
        """,
    ),
    "resizing": (
        21,
        """
        Resize(plane, None, [1.0, 1.0, 2.0, 1.5]); Resize(plane, None, None, [1, 1, 3, 4], mode="linear", coordinate_transformation_mode="align_corners")
        Resize(image, None, [0.7, 0.6], axes=[2, 3], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5)
        Resize(image, None, None, [1, 2, 2, 2], mode="linear", antialias=1)
        Resize(image, None, None, [1, 2, 1, 3], mode="linear", coordinate_transformation_mode="pytorch_half_pixel")
        Resize(plane, None, None, [3, 7], axes=[2, 3], keep_aspect_ratio_policy="not_larger", nearest_mode="floor", coordinate_transformation_mode="asymmetric")
        Resize(plane, [0.0, 0.0, 0.2, 0.4, 1.0, 1.0, 1.3, 0.9], None, [1, 1, 3, 2], mode="linear", coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=9.0)
        GridSample(image, weight(1, 2, 2, 2)); GridSample(image, weight(1, 2, 2, 2), mode="cubic", padding_mode="reflection", align_corners=1)
        GridSample(volume, weight(1, 1, 2, 2, 3), mode="nearest", padding_mode="border"); AffineGrid(weight(1, 2, 3), [1, 1, 2, 3])
        RoiAlign(image, [[0.2, 0.5, 3.7, 2.9], [1.0, -2.0, 6.0, 2.0]], [0, 0], output_height=2)
        RoiAlign(image, [[0.2, 0.5, 3.7, 2.9]], [0], output_width=2, sampling_ratio=2, mode="max", coordinate_transformation_mode="output_half_pixel")
        NonMaxSuppression([[[0.0, 0.0, 1.0, 1.0], [0.0, 0.1, 1.0, 1.1], [3.0, 3.0, 2.0, 2.0]]], Slice(line, [0], [3], [2]), [2], [0.5], [-2.0])
        """,
    ),
    "recurrent": (
        21,
        """
        RNN(steps, weight(1, 2, 2), weight(1, 2, 2), hidden_size=2, outputs=2)
        RNN(steps, weight(2, 2, 2), weight(2, 2, 2), weight(2, 4), hidden_size=2, direction="bidirectional", activations=["LeakyRelu", "HardSigmoid"], activation_alpha=[0.3, 0.4], activation_beta=[0.1, 0.1], outputs=2)
        GRU(steps, weight(1, 6, 2), weight(1, 6, 2), weight(1, 12), hidden_size=2, direction="reverse", clip=0.7, outputs=2)
        GRU(steps, weight(2, 6, 2), weight(2, 6, 2), weight(2, 12), Cast([2, 3], to=6), weight(2, 2, 2), hidden_size=2, direction="bidirectional", linear_before_reset=1, outputs=2)
        LSTM(steps, weight(2, 8, 2), weight(2, 8, 2), weight(2, 16), Cast([1, 3], to=6), weight(2, 2, 2), weight(2, 2, 2), weight(2, 6), hidden_size=2, direction="bidirectional", outputs=3)
        LSTM(steps, weight(1, 8, 2), weight(1, 8, 2), None, Cast([0, 2], to=6), weight(1, 2, 2), hidden_size=2, input_forget=1, clip=0.9, outputs=3)
        """,
    ),
    "attention": (
        24,
        """
        Attention(tokens, weight(1, 3, 2), weight(1, 3, 2), q_num_heads=2, kv_num_heads=1, is_causal=1, softcap=2.0)
        Attention(plane, weight(1, 1, 2, 3), weight(1, 1, 2, 2), weight(2, 3), weight(1, 1, 1, 3), weight(1, 1, 1, 2), qk_matmul_output_mode=3, outputs=4)
        RotaryEmbedding(tokens, weight(5, 1), weight(5, 1), [[4, 0, 2]], num_heads=1, rotary_embedding_dim=2, interleaved=1)
        RMSNormalization(tokens, weight(4)); Swish(v, alpha=2.0); TensorScatter(tokens, weight(1, 2, 4), [2], mode="circular")
        """,
    ),
    "quantization": (
        21,
        """
        QuantizeLinear(v, 0.01); QuantizeLinear(m, [0.25, 0.02], Cast([3, -4], to=3), axis=0)
        DequantizeLinear(u, 0.5, Cast(128, to=2)); DequantizeLinear(u, [0.5, 2.0], axis=0, block_size=2)
        DynamicQuantizeLinear(m, outputs=3); MatMulInteger(Unsqueeze(u, [0]), Reshape(Cast(i, to=3), [4, 1]), Cast(9, to=2))
        QLinearMatMul(Unsqueeze(u, [0]), 0.1, Cast(9, to=2), Unsqueeze(u, [1]), 0.2, Cast(99, to=2), 9.0, Cast(20, to=2))
        ConvInteger(QuantizeLinear(line, 0.02), QuantizeLinear(weight(1, 2, 3), 0.01), Cast(7, to=2), pads=[1, 1])
        QLinearConv(QuantizeLinear(line, 0.02), 0.02, Cast(7, to=2), QuantizeLinear(weight(2, 2, 3), 0.01), [0.01, 0.03], Cast([0, 0], to=2), 0.1, Cast(3, to=2), Cast([50, -50], to=6))
        """,
    ),
    "signals": (
        20,
        """
        HannWindow(5); HammingWindow(4, periodic=0); BlackmanWindow(4); MelWeightMatrix(2, 16, 800, 0.0, 400.0)
        DFT(steps, 4, 0, inverse=1); DFT(Unsqueeze(m, [2]), onesided=1); STFT(Reshape(line, [1, -1, 1]), 5, HannWindow(4))
        TfIdfVectorizer(Abs(j), mode="TFIDF", min_gram_length=1, max_gram_length=2, max_skip_count=1, pool_int64s=[2, 1, 2, 5, 5, 1], ngram_counts=[0, 2], ngram_indexes=[0, 1, 2, 3], weights=[1.0, 2.0, 3.0, 4.0])
        """,
    ),
    "sequences": (
        18,
        """
        SequenceAt(SequenceConstruct(m, v), -1); SequenceLength(SplitToSequence(tokens, 3, axis=2))
        ConcatFromSequence(SequenceInsert(SequenceInsert(SequenceEmpty(), v), unit, 0), axis=1, new_axis=1)
        ConcatFromSequence(SequenceErase(SplitToSequence(cube, axis=1, keepdims=0), 0), axis=0)
        SequenceAt(SplitToSequence(cube, axis=2), 1)
        ConcatFromSequence(SequenceInsert(SplitToSequence(m, keepdims=0), weight(3)), axis=-1)
        OptionalHasElement(Optional(v)); OptionalGetElement(Optional(v)); Dropout(v, 0.0, True, outputs=2)
        """,
    ),
    "opset_7": (
        7,
        """
        Softmax(cube); LogSoftmax(cube, axis=0); Hardmax(cube); Slice(m, starts=[1], ends=[9], axes=[1])
        Pad(m, pads=[0, 1, 0, 0], value=2.0); Clip(v, min=0.0); Squeeze(plane, axes=[1]); Unsqueeze(v, axes=[0, 2])
        Split(line, axis=2, split=[5, 2], outputs=2); ReduceSum(m, axes=[0]); ReduceMean(m, keepdims=0); TopK(v, k=2, outputs=2)
        Upsample(plane, scales=[1.0, 1.0, 2.0, 1.5]); Upsample(plane, scales=[1.0, 1.0, 2.0, 2.0], mode="linear"); Dropout(v)
        BatchNormalization(cube, weight(2, 3), weight(2, 3), weight(2, 3), Abs(weight(2, 3)), spatial=0)
        """,
    ),
    "opset_10": (
        10,
        """
        Resize(image, [1.0, 1.0, 0.6, 0.7]); Resize(plane, [1.0, 1.0, 1.5, 2.0], mode="linear"); Scatter(m, [[1, 0]], [[9.0, 8.0]])
        RoiAlign(image, [[0.2, 0.5, 3.7, 0.9]], [0], output_height=2, spatial_scale=0.5)
        """,
    ),
    "machine_learning": (
        21,
        """
        ml.Scaler(m, offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, 1.0]); ml.Binarizer(m, threshold=0.5); ml.Normalizer(m, norm="L2")
        ml.Normalizer(m, norm="L1"); ml.Imputer(Sqrt(m), imputed_value_floats=[1.0, 2.0, 3.0], replaced_value_float=float("nan"))
        ml.ArrayFeatureExtractor(m, [2, 0]); ml.ArrayFeatureExtractor(v, [[2], [0]])
        ml.LinearRegressor(m, coefficients=[1.0, 2.0, 3.0], intercepts=[0.5])
        ml.LinearClassifier(m, coefficients=[1.0, 2.0, 3.0, -1.0, 0.0, 1.0], intercepts=[0.5, 1.0], classlabels_ints=[7, 9], post_transform="SOFTMAX", outputs=2)
        """,
    ),
    # ONNX Runtime does not load this opset, so ONNX's reference evaluator gives the results.
    "opset_29": (
        29,
        """
        Expm1(v); Log1p(unit); LogCumSumExp(Mul(line, 40.0), axis=-1); CumProd(m, 1); GeGLU(v, unit); SwiGLU(v, unit)
        BitCast(v, to=6); Gemm(cube, weight(3, 2)); GroupedMatMul(m, weight(2, 3, 2), [[1], [0]], weight(2, 2))
        Pack(Cast(Abs(j), to=2), bits=3); Unpack(Cast([102, 7], to=2), 7, radix=3, group_size=5)
        CausalConvWithState(line, weight(2, 1, 2), weight(2), dilation=2, activation="silu", outputs=2)
        LinearAttention(tokens, weight(1, 3, 2), weight(1, 3, 2), None, weight(1, 3, 1), weight(1, 3, 1), q_num_heads=2, kv_num_heads=1, outputs=3)
        ScatterElements(i, [1, 1, 3, 1], j, reduction="mean")
        """,
    ),
}
