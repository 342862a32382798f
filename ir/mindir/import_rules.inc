R"anf(
# MindSpore's operators in Hypha's primitives. expander.h explains the words in lower case.

# ---- Options

graph @pad_mode(%mode) {
  return if(is(%mode, 0, "pad", "calculated"), "pad", if(is(%mode, 1, "same"), "same",
         if(is(%mode, 2, "valid"), "valid", refuse("this pad_mode is not supported"))))
}
graph @channels_first(%format) {
  return if(is(%format, 0, "NCHW"), none, refuse("only the NCHW format is supported"))
}
graph @or(%x, %default) { return if(is(%x, none), %default, %x) }
graph @as(%x, %dtype) { return if(is(%dtype, none), %x, Cast(%x, dtype_of_id(%dtype))) }
graph @is_float(%x) { return is(dtype(%x), f16, f32, f64, none) }
graph @tuple(%x) { return if(is(kind(%x), "scalar"), (%x,), %x) }
graph @size(%x, %axis) { return TupleGetItem(Shape(%x), %axis) }
graph @reduction(%x, %how) {
  return if(is(%how, 0, "sum"), ReduceSum(%x), if(is(%how, 1, "mean"), ReduceMean(%x), %x))
}
# The sensitivities of the arguments, from what J(f)(arguments) gave.
graph @pull_back(%forward, %dy) { return TupleGetItem(%forward, 1)(%dy) }
graph @pull_back_first(%forward, %dy) {
  return @pull_back(%forward, TupleSetItem(ZerosLike(TupleGetItem(%forward, 0)), 0, %dy))
}

# ---- Scalars, tuples and dtypes

graph @Clone(%x) { return if(is(kind(%x), "ref"), Load(%x), %x) }
graph @Copy(%x, %source, %non_blocking=false) { return BroadcastTo(%source, Shape(%x)) }
graph @Cast(%x, %dst_type) {
  %dtype = dtype_of_id(%dst_type)
  return if(is(kind(%x), "scalar"), ScalarToTensor(%x, %dtype), Cast(%x, %dtype))
}
graph @ScalarCast(%x, %dtype) { return Cast(TensorToScalar(%x), dtype_of_id(%dtype)) }
graph @ScalarBool(%x) { return Cast(%x, bool) }
graph @ScalarToTensor(%x, %dtype=f32) { return ScalarToTensor(%x, dtype_of_id(@or(%dtype, f32))) }
graph @TensorShape(%x) { return ShapeToTensor(Shape(%x)) }
graph @item_as_tensor(%i, %t, %dtype) { return ScalarToTensor(TupleGetItem(%t, %i), %dtype) }
graph @TupleToTensor(%t, %dtype=none) {
  %wanted = dtype_of_id(@or(%dtype, i64))
  return if(is(length(%t), none, 0), Cast(ShapeToTensor(%t), %wanted),
            Stack(map(@item_as_tensor, length(%t), %t, %wanted)))
}
graph @element(%i, %x) { return TensorToScalar(Gather(%x, %i)) }
# A vector of unknown length stays one, and will do wherever a shape is wanted.
graph @TensorToTuple(%x) {
  %count = if(is(rank(%x), 1), TupleGetItem(sizes(%x), 0), -1)
  return if(is(%count, -1), %x, map(@element, %count, %x))
}
graph @DynamicBroadcastGradientArgs(%a, %b) {
  %axes = BroadcastGradientArgs(%a, %b)
  return (ShapeToTensor(TupleGetItem(%axes, 0)), ShapeToTensor(TupleGetItem(%axes, 1)))
}
graph @and_equal(%i, %so_far, %a, %b) {
  return LogicalAnd(%so_far, Equal(TupleGetItem(%a, %i), TupleGetItem(%b, %i)))
}
graph @SequenceEqual(%a, %b) {
  return if(is(length(%a), length(%b)), fold(@and_equal, length(%a), true, %a, %b),
            if(is(none, length(%a), length(%b)), refuse("the lengths must be known"), false))
}

# ---- Element-wise

graph @scaled(%x, %alpha) { return if(is(%alpha, 1), %x, Mul(%x, %alpha)) }
graph @AddExt(%x, %y, %alpha=1) { return Add(%x, @scaled(%y, %alpha)) }
graph @SubExt(%x, %y, %alpha=1) { return Sub(%x, @scaled(%y, %alpha)) }
graph @AddN(%items) { return AddN(%items) }
graph @Sign(%x) { return Sub(Mul(OnesLike(%x), Greater(%x, 0)), Mul(OnesLike(%x), Less(%x, 0))) }
graph @Floor(%x) { return FloorDiv(%x, 1) }
graph @Ceil(%x) { return Neg(FloorDiv(Neg(%x), 1)) }
graph @FloorMod(%x, %y) { return Mod(%x, %y) }
# MindSpore's Mod, and its RealDiv of integers, round toward zero.
graph @Mod(%x, %y) {
  %magnitude = Mod(Abs(%x), Abs(%y))
  return Select(Less(%x, 0), Neg(%magnitude), %magnitude)
}
graph @TruncateDiv(%x, %y) {
  %magnitude = FloorDiv(Abs(%x), Abs(%y))
  return Select(Equal(Less(%x, 0), Less(%y, 0)), %magnitude, Neg(%magnitude))
}
graph @RealDiv(%x, %y) {
  return if(@is_float(%x), Div(%x, %y), if(@is_float(%y), Div(%x, %y), @TruncateDiv(%x, %y)))
}
graph @DivMod(%x, %y, %rounding_mode=none) {
  return if(is(%rounding_mode, none), Div(%x, %y), if(is(%rounding_mode, 1, "trunc"), @TruncateDiv(%x, %y),
         if(is(%rounding_mode, 2, "floor"), FloorDiv(%x, %y), refuse("this rounding_mode is not supported"))))
}
graph @Reciprocal(%x) { return Div(1, %x) }
graph @Exp(%x) { return Exp(%x) }
graph @Log(%x) { return Log(%x) }
graph @Erfc(%x) { return Sub(1, Erf(%x)) }
graph @SquaredDifference(%x, %y) { return Square(Sub(%x, %y)) }
graph @Clamp(%x, %min=none, %max=none) {
  %raised = if(is(%min, none), %x, Maximum(%x, %min))
  return if(is(%max, none), %raised, Minimum(%raised, %max))
}
graph @MaskedFill(%x, %mask, %value) { return Select(%mask, %value, %x) }
graph @IsNan(%x) { return NotEqual(%x, %x) }
graph @IsFinite(%x) { return Equal(Sub(%x, %x), 0) }

# ---- Activations

graph @SiLU(%x) { return Mul(%x, Sigmoid(%x)) }
graph @HSigmoid(%x) { return Div(ReLU6(Add(%x, 3)), 6) }
graph @HSwish(%x) { return Mul(%x, @HSigmoid(%x)) }
graph @FastGeLU(%x) { return Mul(%x, Sigmoid(Mul(%x, 1.702))) }
graph @GeluExt(%x, %approximate="none") {
  return if(is(%approximate, 0, "none"), Mul(Mul(%x, 0.5), Add(Erf(Mul(%x, 0.7071067811865476)), 1)),
            GeLU(%x))
}
graph @CeLU(%x, %alpha=1.0) { return CeLU(%x, %alpha) }
graph @Elu(%x, %alpha=1.0) { return Select(Greater(%x, 0), %x, Mul(CeLU(%x), %alpha)) }
graph @LeakyReLUExt(%x, %negative_slope=0.01) {
  return Select(Greater(%x, 0), %x, Mul(%x, %negative_slope))
}
graph @PReLU(%x, %weight) {
  %rows = @by_channel(%x)
  return Reshape(@LeakyReLUExt(%rows, Reshape(%weight, (-1, 1))), Shape(%x))
}
graph @only_axis(%axis) {
  return if(is(length(@tuple(%axis)), 1), TupleGetItem(@tuple(%axis), 0), refuse("it must have one axis"))
}
graph @Softmax(%x, %axis=-1) { return Softmax(%x, @only_axis(%axis)) }
graph @LogSoftmax(%x, %axis=-1) { return LogSoftmax(%x, %axis) }
graph @LogSoftmaxExt(%x, %dim, %dtype=none) { return LogSoftmax(@as(%x, %dtype), %dim) }

# ---- Making tensors

graph @Fill(%dtype, %shape, %value) { return Fill(dtype_of_id(%dtype), %shape, %value) }
graph @FillTensor(%shape, %value, %dtype=none) {
  return Fill(dtype_of_id(@or(%dtype, dtype(%value))), %shape, TensorToScalar(%value))
}
graph @Zeros(%shape, %dtype=none) { return Fill(dtype_of_id(@or(%dtype, f32)), %shape, 0) }
graph @Ones(%shape, %dtype=none) { return Fill(dtype_of_id(@or(%dtype, f32)), %shape, 1) }
graph @ZerosLikeExt(%x, %dtype=none) { return @as(ZerosLike(%x), %dtype) }
graph @OnesLikeExt(%x, %dtype=none) { return @as(OnesLike(%x), %dtype) }
graph @Range(%start, %limit, %delta, %maxlen=0) { return Range(%start, %limit, %delta) }
graph @Arange(%start, %limit, %delta, %dtype=none) { return @as(Range(%start, %limit, %delta), %dtype) }
graph @OneHot(%indices, %depth, %on, %off, %axis=-1) { return OneHot(%indices, %depth, %on, %off, %axis) }
graph @above_diagonal(%x) {
  return Sub(Range(0, @size(%x, -1), 1), ExpandDims(Range(0, @size(%x, -2), 1), 1))
}
graph @Triu(%x, %diagonal=0) { return Select(GreaterEqual(@above_diagonal(%x), %diagonal), %x, ZerosLike(%x)) }
graph @Tril(%x, %diagonal=0) { return Select(LessEqual(@above_diagonal(%x), %diagonal), %x, ZerosLike(%x)) }
graph @TrilExt(%x, %diagonal=0) { return @Tril(%x, %diagonal) }

# ---- Layout

graph @Reshape(%x, %shape) { return Reshape(%x, %shape) }
graph @ExpandDims(%x, %axis) { return ExpandDims(%x, %axis) }
graph @Squeeze(%x, %axis=()) { return Squeeze(%x, %axis) }
graph @Transpose(%x, %perm) { return Transpose(%x, %perm) }
graph @swapped(%i, %a, %b) { return if(is(%i, %a), %b, if(is(%i, %b), %a, %i)) }
graph @TransposeExtView(%x, %a, %b) {
  %rank = rank(%x)
  return Transpose(%x, map(@swapped, %rank, Mod(%a, %rank), Mod(%b, %rank)))
}
graph @BroadcastTo(%x, %shape) { return BroadcastTo(%x, %shape) }
graph @ExpandAs(%x, %other) { return BroadcastTo(%x, Shape(%other)) }
graph @Tile(%x, %multiples) { return Tile(%x, %multiples) }
graph @Concat(%items, %axis=0) { return Concat(%items, %axis) }
graph @Stack(%items, %axis=0) { return Stack(%items, %axis) }
graph @Split(%x, %axis=0, %output_num=1) { return Split(%x, %axis, %output_num) }
graph @Pad(%x, %paddings) { return Pad(%x, %paddings) }
# PadV3 lists its paddings from the last axis back, and may stop early.
graph @padding_pair(%axis, %rank, %flat) {
  %at = Mul(Sub(Sub(%rank, 1), %axis), 2)
  return if(is(Maximum(%at, length(%flat)), %at), (0, 0), (TupleGetItem(%flat, %at), TupleGetItem(%flat, Add(%at, 1))))
}
graph @PadV3(%x, %paddings, %value=none, %mode="constant", %paddings_contiguous=true) {
  if(is(%mode, "constant"), none, refuse("only the mode \"constant\" is supported"))
  if(is((constant(%paddings), %paddings_contiguous), (true, true)), none, refuse("its paddings must be constant pairs"))
  %pairs = map(@padding_pair, rank(%x), rank(%x), unboxed(%paddings))
  %padded = Pad(%x, %pairs)
  return if(is(%value, none), %padded, Select(Pad(Fill(bool, Shape(%x), true), %pairs), %padded, %value))
}
graph @reverse_axis(%i, %x, %axes) {
  %axis = TupleGetItem(%axes, %i)
  return Gather(%x, Range(Sub(@size(%x, %axis), 1), -1, -1), %axis)
}
graph @ReverseV2(%x, %axis) { return fold(@reverse_axis, length(%axis), %x, %axis) }

# ---- Indexing

graph @Slice(%x, %begin, %size) { return Slice(%x, %begin, %size) }
graph @StridedSlice(%x, %begin, %end, %strides, %begin_mask=0, %end_mask=0, %ellipsis_mask=0,
                    %new_axis_mask=0, %shrink_axis_mask=0) {
  return StridedSlice(%x, %begin, %end, %strides, %begin_mask, %end_mask, %ellipsis_mask,
                      %new_axis_mask, %shrink_axis_mask)
}
graph @Narrow(%x, %axis, %start, %length) {
  return Slice(%x, TupleSetItem(ZerosLike(Shape(%x)), %axis, %start), TupleSetItem(Shape(%x), %axis, %length))
}
graph @SliceExt(%x, %axis, %start, %end, %step) {
  %zeros = ZerosLike(Shape(%x))
  return StridedSlice(%x, TupleSetItem(%zeros, %axis, %start), TupleSetItem(Shape(%x), %axis, %end),
                      TupleSetItem(OnesLike(%zeros), %axis, %step))
}
graph @add_item(%i, %sum, %t) { return Add(%sum, TupleGetItem(%t, %i)) }
graph @sized_piece(%i, %x, %sizes, %axis) {
  return @Narrow(%x, %axis, fold(@add_item, %i, 0, %sizes), TupleGetItem(%sizes, %i))
}
graph @SplitWithSize(%x, %sizes, %axis=0) { return map(@sized_piece, length(%sizes), %x, %sizes, %axis) }
graph @exported_size(%x, %axis) {
  %size = TupleGetItem(sizes(%x), %axis)
  return if(is(%size, -1), refuse("the size of the axis that it splits must be known"), %size)
}
graph @ceil_div(%a, %b) { return FloorDiv(Sub(Add(%a, %b), 1), %b) }
graph @even_piece(%i, %x, %size, %axis) { return @SliceExt(%x, %axis, Mul(%i, %size), Mul(Add(%i, 1), %size), 1) }
graph @pieces(%x, %axis, %size, %count) {
  Assert(Equal(@ceil_div(@size(%x, %axis), %size), %count), "a split must give as many pieces as when it was exported")
  return map(@even_piece, %count, %x, %size, %axis)
}
graph @SplitTensor(%x, %size, %axis=0) {
  return @pieces(%x, %axis, %size, @ceil_div(@exported_size(%x, %axis), %size))
}
graph @Chunk(%x, %chunks, %axis=0) {
  %exported = @exported_size(%x, %axis)
  return @pieces(%x, %axis, @ceil_div(@size(%x, %axis), %chunks), @ceil_div(%exported, @ceil_div(%exported, %chunks)))
}
graph @squeezed_piece(%i, %pieces, %axis) { return Squeeze(TupleGetItem(%pieces, %i), %axis) }
graph @Unstack(%x, %axis=0) {
  %count = @exported_size(%x, %axis)
  return map(@squeezed_piece, %count, Split(%x, %axis, %count), %axis)
}
graph @Gather(%x, %indices, %axis=0, %batch_dims=0) {
  return if(is(%batch_dims, 0), Gather(%x, %indices, %axis), refuse("batch_dims is not supported"))
}
graph @IndexSelect(%x, %axis, %indices) { return Gather(%x, %indices, %axis) }
graph @SelectExtView(%x, %axis, %index) { return Gather(%x, %index, %axis) }
graph @UnsortedSegmentSum(%x, %ids, %num_segments) { return UnsortedSegmentSum(%x, %ids, %num_segments) }
# The positions in the flattened x that GatherD reads: where each line starts, plus a step along it.
graph @gathered_positions(%x, %axis, %indices) {
  %positions = Reshape(Range(0, Size(%x), 1), Shape(%x))
  %origin = ZerosLike(Shape(%x))
  %line = Slice(%positions, %origin, TupleSetItem(OnesLike(%origin), %axis, @size(%x, %axis)))
  return Add(Slice(%positions, %origin, TupleSetItem(Shape(%indices), %axis, 1)),
             Gather(Reshape(%line, -1), %indices))
}
graph @GatherD(%x, %axis, %indices) {
  return Gather(Reshape(%x, -1), @gathered_positions(%x, TensorToScalar(%axis), %indices))
}

# ---- Reductions

graph @ReduceSum(%x, %axis=(), %keep_dims=false, %skip_mode=false) {
  return ReduceSum(%x, @or(%axis, ()), %keep_dims, %skip_mode)
}
graph @ReduceMean(%x, %axis=(), %keep_dims=false) { return ReduceMean(%x, @or(%axis, ()), %keep_dims) }
graph @ReduceMax(%x, %axis=(), %keep_dims=false) { return ReduceMax(%x, @or(%axis, ()), %keep_dims) }
graph @ReduceMin(%x, %axis=(), %keep_dims=false) { return ReduceMin(%x, @or(%axis, ()), %keep_dims) }
graph @ReduceProd(%x, %axis=(), %keep_dims=false) { return ReduceProd(%x, @or(%axis, ()), %keep_dims) }
graph @ReduceAny(%x, %axis=(), %keep_dims=false) {
  return Greater(@ReduceSum(Cast(Cast(%x, bool), i64), %axis, %keep_dims), 0)
}
graph @ReduceAll(%x, %axis=(), %keep_dims=false) { return LogicalNot(@ReduceAny(LogicalNot(%x), %axis, %keep_dims)) }
graph @widened(%x, %dtype) { return @as(%x, @or(%dtype, if(@is_float(%x), none, i64))) }
graph @SumExt(%x, %dim=none, %keepdim=false, %dtype=none) { return @ReduceSum(@widened(%x, %dtype), %dim, %keepdim) }
graph @ProdExt(%x, %dim=none, %keepdim=false, %dtype=none) { return @ReduceProd(@widened(%x, %dtype), %dim, %keepdim) }
graph @MeanExt(%x, %dim=none, %keepdim=false, %dtype=none) { return @ReduceMean(@as(%x, %dtype), %dim, %keepdim) }
graph @Max(%x) { return ReduceMax(%x) }
graph @Min(%x) { return ReduceMin(%x) }
graph @Argmax(%x, %axis=-1, %output_type=i32) { return @as(Argmax(%x, %axis), %output_type) }
graph @argmin(%x, %axis) { return Argmax(Equal(%x, ReduceMin(%x, %axis, true)), %axis) }
graph @Argmin(%x, %axis=-1, %output_type=i32) { return @as(@argmin(%x, %axis), %output_type) }
graph @kept_index(%index, %axis, %keep) { return Cast(if(is(%keep, true), ExpandDims(%index, %axis), %index), i64) }
graph @ArgMaxExt(%x, %dim=none, %keepdim=false) {
  return if(is(%dim, none), Cast(Argmax(Reshape(%x, -1)), i64), @kept_index(Argmax(%x, %dim), %dim, %keepdim))
}
graph @ArgMaxWithValue(%x, %axis=0, %keep_dims=false) {
  return (@kept_index(Argmax(%x, %axis), %axis, %keep_dims), ReduceMax(%x, %axis, %keep_dims))
}
graph @ArgMinWithValue(%x, %axis=0, %keep_dims=false) {
  return (@kept_index(@argmin(%x, %axis), %axis, %keep_dims), ReduceMin(%x, %axis, %keep_dims))
}

# ---- Products, windows and norms

graph @MatMul(%x, %y, %transpose_a=false, %transpose_b=false) { return MatMul(%x, %y, %transpose_a, %transpose_b) }
graph @BatchMatMul(%x, %y, %transpose_a=false, %transpose_b=false) {
  return BatchMatMul(%x, %y, %transpose_a, %transpose_b)
}
graph @times_matrix(%x, %y, %transposed) {
  return if(is(rank(%x), 1), Squeeze(BatchMatMul(ExpandDims(%x, 0), %y, false, %transposed), -2),
            BatchMatMul(%x, %y, false, %transposed))
}
graph @product(%x, %y, %transposed) {
  return if(is(rank(%y), 1), Squeeze(@times_matrix(%x, ExpandDims(%y, 1), false), -1),
            @times_matrix(%x, %y, %transposed))
}
graph @MatMulExt(%x, %y) { return @product(%x, %y, false) }
graph @Dense(%x, %weight, %bias=none) {
  %y = @product(%x, %weight, true)
  return if(is(kind(%bias), "none"), %y, Add(%y, %bias))
}
graph @BiasAdd(%x, %bias, %format=0) {
  @channels_first(%format)
  return BiasAdd(%x, %bias)
}
# pad_list was worked out for the exported size, so only an explicit padding is kept.
graph @padding(%mode, %pad_list, %pad) { return if(is(@pad_mode(%mode), "pad"), @or(%pad_list, %pad), 0) }
graph @Conv2D(%x, %w, %stride=1, %pad_mode=2, %pad=0, %pad_list=none, %dilation=1, %group=1, %format=0) {
  @channels_first(%format)
  return Conv2D(%x, %w, %stride, @pad_mode(%pad_mode), @padding(%pad_mode, %pad_list, %pad), %dilation, %group)
}
graph @MaxPool(%x, %kernel_size, %strides=1, %pad_mode=2, %format=0) {
  @channels_first(%format)
  return MaxPool(%x, %kernel_size, %strides, @pad_mode(%pad_mode))
}
graph @AvgPool(%x, %kernel_size, %strides=1, %pad_mode=2, %format=0) {
  @channels_first(%format)
  return AvgPool(%x, %kernel_size, %strides, @pad_mode(%pad_mode))
}
graph @AdaptiveAvgPool2D(%x, %output_size) {
  return if(is(%output_size, 1, (1, 1)), ReduceMean(%x, (-2, -1), true), refuse("output_size must be 1"))
}
graph @by_channel(%x) { return Reshape(%x, (@size(%x, 0), @size(%x, 1), -1)) }
graph @follow(%average, %value, %momentum) {
  return if(is(kind(%average), "ref"), AssignAdd(%average, Mul(Sub(%value, %average), %momentum)), none)
}
graph @follow_statistics(%x, %result, %mean, %variance, %momentum) {
  %count = FloorDiv(Size(%x), @size(%x, 1))
  @follow(%mean, TupleGetItem(%result, 3), %momentum)
  return @follow(%variance, Mul(TupleGetItem(%result, 4), Div(%count, Maximum(Sub(%count, 1), 1))), %momentum)
}
graph @BatchNorm(%x, %scale, %bias, %mean, %variance, %is_training=false, %epsilon=1e-5, %momentum=0.1, %format=0) {
  @channels_first(%format)
  %result = BatchNorm(%x, %scale, %bias, %mean, %variance, %is_training, %epsilon)
  if(is(%is_training, false), none, @follow_statistics(%x, %result, %mean, %variance, %momentum))
  return %result
}
graph @LayerNorm(%x, %gamma, %beta, %begin_norm_axis=1, %begin_params_axis=1, %epsilon=1e-7) {
  return LayerNorm(%x, %gamma, %beta, %begin_norm_axis, %begin_params_axis, %epsilon)
}
graph @LSTM(%x, %h, %c, %w, %input_size, %hidden_size, %num_layers, %has_bias, %bidirectional, %dropout=0.0, %proj_size=0) {
  if(is(%proj_size, 0), none, refuse("proj_size is not supported"))
  if(is(%num_layers, 1), none, if(is(%bidirectional, false), none, refuse("several layers in two directions are supported as nn.LSTM only")))
  return LSTM(%x, %h, %c, %w, %input_size, %hidden_size, %num_layers, %has_bias, %bidirectional, %dropout)
}

# ---- Resizing

graph @nearest_sources(%from, %to, %align_corners, %half_pixel) {
  %i = Range(0, %to, 1)
  %span = Maximum(Sub(%to, 1), 1)
  return if(is(%half_pixel, true), FloorDiv(Mul(Add(Mul(%i, 2), 1), %from), Mul(%to, 2)),
         if(is(%align_corners, true), FloorDiv(Add(Mul(%i, Mul(Sub(%from, 1), 2)), %span), Mul(%span, 2)),
            FloorDiv(Mul(%i, %from), %to)))
}
graph @wanted_size(%size, %i) { return if(is(kind(%size), "tuple"), TupleGetItem(%size, %i), @element(%i, %size)) }
graph @nearest_axis(%i, %x, %size, %align_corners, %half_pixel) {
  %axis = Add(%i, 2)
  return Gather(%x, @nearest_sources(@size(%x, %axis), @wanted_size(%size, %i), %align_corners, %half_pixel), %axis)
}
graph @ResizeNearestNeighborV2(%x, %size, %align_corners=false, %half_pixel_centers=false) {
  return fold(@nearest_axis, 2, %x, %size, %align_corners, %half_pixel_centers)
}
graph @linear_axis(%i, %x, %dtype, %size, %align_corners, %half_pixel) {
  %axis = Add(%i, 2)
  %from = @size(%x, %axis)
  %to = @wanted_size(%size, %i)
  %step = if(is(%align_corners, true), Div(Sub(%from, 1), Maximum(Sub(%to, 1), 1)), Div(%from, %to))
  %target = Cast(Range(0, %to, 1), f64)
  %source = if(is(%half_pixel, true), Maximum(Sub(Mul(Add(%target, 0.5), %step), 0.5), 0), Mul(%target, %step))
  %index = Cast(%source, i64)
  %before = Gather(%x, %index, %axis)
  %after = Gather(%x, Minimum(Add(%index, 1), Sub(%from, 1)), %axis)
  %fraction = Reshape(Cast(Sub(%source, %index), %dtype), if(is(%i, 0), (-1, 1), -1))
  return Add(%before, Mul(Sub(%after, %before), %fraction))
}
graph @ResizeBilinearV2(%x, %size, %align_corners=false, %half_pixel_centers=false) {
  return fold(@linear_axis, 2, %x, dtype_of_id(dtype(%x)), %size, %align_corners, %half_pixel_centers)
}

# ---- Losses

graph @SoftmaxCrossEntropyWithLogits(%logits, %labels) { return SoftmaxCrossEntropyWithLogits(%logits, %labels) }
graph @SparseSoftmaxCrossEntropyWithLogits(%logits, %labels, %is_grad=false) {
  return SparseSoftmaxCrossEntropyWithLogits(%logits, %labels, %is_grad)
}
graph @MSELossExt(%x, %target, %reduction="mean") { return @reduction(Square(Sub(%x, %target)), %reduction) }
graph @L1LossExt(%x, %target, %reduction="mean") { return @reduction(Abs(Sub(%x, %target)), %reduction) }

# ---- The operators of exported gradients

graph @where(%condition, %dy) { return Select(%condition, %dy, 0) }
graph @ReluGrad(%dy, %y) { return @where(Greater(%y, 0), %dy) }
graph @ReLU6Grad(%dy, %x) { return @where(LogicalAnd(Greater(%x, 0), LessEqual(%x, 6)), %dy) }
graph @TanhGrad(%y, %dy) { return Mul(%dy, Sub(1, Square(%y))) }
graph @SigmoidGrad(%y, %dy) { return Mul(%dy, Mul(%y, Sub(1, %y))) }
graph @SqrtGrad(%y, %dy) { return Div(%dy, Mul(%y, 2)) }
graph @RsqrtGrad(%y, %dy) { return Mul(Mul(%dy, -0.5), Mul(%y, Square(%y))) }
graph @ReciprocalGrad(%y, %dy) { return Neg(Mul(%dy, Square(%y))) }
graph @AbsGrad(%x, %dy) { return Mul(%dy, @Sign(%x)) }
graph @EluGrad(%dy, %y) { return Select(Greater(%y, 0), %dy, Mul(%dy, Add(%y, 1))) }
graph @SiLUGrad(%dy, %x) {
  %s = Sigmoid(%x)
  return Mul(Mul(%dy, %s), Add(Mul(%x, Sub(1, %s)), 1))
}
graph @HSigmoidGrad(%dy, %x) { return @where(Less(Abs(%x), 3), Div(%dy, 6)) }
graph @HSwishGrad(%dy, %x) { return Add(Mul(%dy, @HSigmoid(%x)), Mul(%x, @HSigmoidGrad(%dy, %x))) }
graph @GeLUGrad(%dy, %x, %y) { return TupleGetItem(@pull_back(J(GeLU)(%x), %dy), 1) }
graph @sum_to(%dy, %x) {
  return Reshape(ReduceSum(%dy, TupleGetItem(BroadcastGradientArgs(Shape(%x), Shape(%dy)), 0), true, true), Shape(%x))
}
graph @share(%x, %y, %dy, %x_wins) {
  %dx = Select(Equal(%x, %y), Div(%dy, 2), @where(%x_wins, %dy))
  return (@sum_to(%dx, %x), @sum_to(Sub(%dy, %dx), %y))
}
graph @MaximumGrad(%x, %y, %dy, %grad_x=true, %grad_y=true) { return @share(%x, %y, %dy, Greater(%x, %y)) }
graph @MinimumGrad(%x, %y, %dy, %grad_x=true, %grad_y=true) { return @share(%x, %y, %dy, Less(%x, %y)) }
graph @SoftmaxBackward(%dy, %y, %dim=-1) { return Mul(%y, Sub(%dy, ReduceSum(Mul(%dy, %y), %dim, true))) }
graph @LogSoftmaxGrad(%y, %dy, %axis=-1) { return Sub(%dy, Mul(Exp(%y), ReduceSum(%dy, %axis, true))) }
graph @BiasAddGrad(%dy, %format=0) {
  @channels_first(%format)
  return ReduceSum(@by_channel(%dy), (0, 2))
}
graph @StridedSliceGrad(%dy, %shape, %begin, %end, %strides, %begin_mask=0, %end_mask=0,
                        %ellipsis_mask=0, %new_axis_mask=0, %shrink_axis_mask=0) {
  return StridedSliceGrad(%dy, %shape, %begin, %end, %strides, %begin_mask, %end_mask,
                          %ellipsis_mask, %new_axis_mask, %shrink_axis_mask)
}
graph @SliceGrad(%dy, %x, %begin, %size) { return TupleGetItem(@pull_back(J(Slice)(%x, %begin, %size), %dy), 1) }
graph @GatherDGradV2(%x, %axis, %indices, %dy) {
  %positions = @gathered_positions(%x, TensorToScalar(%axis), %indices)
  return Reshape(UnsortedSegmentSum(%dy, %positions, Size(%x)), Shape(%x))
}
graph @Conv2DBackpropInput(%dy, %w, %shape, %stride=1, %pad_mode=2, %pad=0, %pad_list=none, %dilation=1, %group=1, %format=0) {
  @channels_first(%format)
  # The shape holds the batch size of the export, which can only be that of dy.
  %wanted = if(is(length(%shape), 4), TupleSetItem(%shape, 0, @size(%dy, 0)), %shape)
  return Conv2DBackpropInput(%dy, %w, %wanted, %stride, @pad_mode(%pad_mode), @padding(%pad_mode, %pad_list, %pad), %dilation, %group)
}
graph @Conv2DBackpropFilter(%dy, %x, %shape, %stride=1, %pad_mode=2, %pad=0, %pad_list=none, %dilation=1, %group=1, %format=0) {
  @channels_first(%format)
  return Conv2DBackpropFilter(%dy, %x, %shape, %stride, @pad_mode(%pad_mode), @padding(%pad_mode, %pad_list, %pad), %dilation, %group)
}
graph @MaxPoolGrad(%x, %y, %dy, %kernel_size, %strides=1, %pad_mode=2, %format=0) {
  @channels_first(%format)
  return MaxPoolGrad(%x, %y, %dy, %kernel_size, %strides, @pad_mode(%pad_mode))
}
graph @MaxPoolGradGrad(%x, %y, %dx, %kernel_size, %strides=1, %pad_mode=2, %format=0) {
  @channels_first(%format)
  return MaxPoolGradGrad(%x, %y, %dx, %kernel_size, %strides, @pad_mode(%pad_mode))
}
graph @AvgPoolGrad(%x, %y, %dy, %kernel_size, %strides=1, %pad_mode=2, %format=0) {
  @channels_first(%format)
  return AvgPoolGrad(%x, %y, %dy, %kernel_size, %strides, @pad_mode(%pad_mode))
}
graph @first_three(%sensitivities) {
  return (TupleGetItem(%sensitivities, 1), TupleGetItem(%sensitivities, 2), TupleGetItem(%sensitivities, 3))
}
graph @BatchNormGrad(%dy, %x, %scale, %mean, %variance, %reserve, %is_training=false, %epsilon=1e-5, %format=0) {
  @channels_first(%format)
  return @first_three(@pull_back_first(J(BatchNorm)(%x, %scale, %scale, %mean, %variance, %is_training, %epsilon), %dy))
}
graph @LayerNormGrad(%x, %dy, %variance, %mean, %gamma, %begin_norm_axis=1, %begin_params_axis=1, %epsilon=1e-12) {
  return @first_three(@pull_back_first(J(LayerNorm)(%x, %gamma, %gamma, %begin_norm_axis, %begin_params_axis, %epsilon), %dy))
}
graph @LSTMGrad(%x, %h, %c, %w, %y, %h_last, %c_last, %dy, %dh, %dc, %reserve, %input_size, %hidden_size,
                %num_layers, %has_bias, %bidirectional, %dropout=0.0) {
  %forward = J(LSTM)(%x, %h, %c, %w, %input_size, %hidden_size, %num_layers, %has_bias, %bidirectional, %dropout)
  %unused = ZerosLike(TupleGetItem(TupleGetItem(%forward, 0), 3))
  %d = @pull_back(%forward, (%dy, %dh, %dc, %unused, %unused))
  return (TupleGetItem(%d, 1), TupleGetItem(%d, 2), TupleGetItem(%d, 3), TupleGetItem(%d, 4))
}
# Brings the axis to the front, sums there, and so leaves the other one in its place.
graph @nearest_axis_back(%i, %dy, %size, %align_corners, %half_pixel) {
  %from = @wanted_size(%size, %i)
  %sources = @nearest_sources(%from, @size(%dy, 2), %align_corners, %half_pixel)
  return Transpose(UnsortedSegmentSum(Transpose(%dy, (2, 0, 1, 3)), %sources, %from), (1, 2, 3, 0))
}
graph @ResizeNearestNeighborV2Grad(%dy, %size, %align_corners=false, %half_pixel_centers=false) {
  return fold(@nearest_axis_back, 2, %dy, %size, %align_corners, %half_pixel_centers)
}

# ---- Optimizers

graph @ApplyMomentum(%w, %accumulation, %rate, %gradient, %momentum, %use_nesterov=false) {
  return ApplyMomentum(%w, %accumulation, %rate, %gradient, %momentum, %use_nesterov)
}
graph @blend(%old, %new, %beta) { return Add(%old, Mul(Sub(%new, %old), Sub(1, %beta))) }
graph @Adam(%w, %m, %v, %beta1_power, %beta2_power, %rate, %beta1, %beta2, %epsilon, %gradient, %use_nesterov=false) {
  %mean = Assign(%m, @blend(%m, %gradient, %beta1))
  %square = Assign(%v, @blend(%v, Square(%gradient), %beta2))
  %step = Div(Mul(%rate, Sqrt(Sub(1, %beta2_power))), Sub(1, %beta1_power))
  %direction = if(is(%use_nesterov, true), @blend(%mean, %gradient, %beta1), %mean)
  return (AssignSub(%w, Div(Mul(%step, %direction), Add(Sqrt(%square), %epsilon))), %mean, %square)
}
graph @AdamWeightDecay(%w, %m, %v, %rate, %beta1, %beta2, %epsilon, %decay, %gradient, %use_locking=false) {
  %mean = Assign(%m, @blend(%m, %gradient, %beta1))
  %square = Assign(%v, @blend(%v, Square(%gradient), %beta2))
  %direction = Add(Div(%mean, Add(Sqrt(%square), %epsilon)), Mul(%decay, %w))
  return (AssignSub(%w, Mul(%rate, %direction)), %mean, %square)
}
# `fresh` is positive until the first step with momentum.
graph @SGD(%w, %gradient, %rate, %accumulation, %momentum, %fresh, %dampening=0.0, %weight_decay=0.0, %nesterov=false) {
  %decayed = if(is(%weight_decay, 0), %gradient, Add(%gradient, Mul(%w, %weight_decay)))
  %has_momentum = Greater(%momentum, 0)
  %next = Select(Greater(%fresh, 0), %decayed, Add(Mul(%accumulation, %momentum), Mul(%decayed, Sub(1, %dampening))))
  Assign(%accumulation, Select(%has_momentum, %next, %accumulation))
  Assign(%fresh, Select(%has_momentum, Minimum(%fresh, 0), %fresh))
  %direction = if(is(%nesterov, true), Add(%decayed, Mul(%next, %momentum)), %next)
  return AssignSub(%w, Mul(%rate, Select(%has_momentum, %direction, %decayed)))
}
)anf"
