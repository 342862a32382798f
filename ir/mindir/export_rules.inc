R"anf(
# Hypha's primitives in the operators of MindSpore 2.10. expander.h explains the words in lower case.
# Keyword arguments become attributes. Leading parameters named result_dtype, result_sizes and
# common_dtype are given those facts about the call. Only constants are ever scalars here.

# ---- Between scalars and tensors

graph @to(%x, %dtype) {
  return if(is(kind(%x), "scalar"), boxed(%x, %dtype), if(is(dtype(%x), %dtype), %x, Cast(%x, id_of_dtype(%dtype))))
}
graph @item(%t, %i) { return TupleGetItem(%t, %i) }
graph @number(%x) { return if(constant(%x), unboxed(%x), TensorToScalar(@to(%x, i64))) }
graph @number_at(%i, %t) { return @number(@item(%t, %i)) }
graph @element_at(%i, %x) { return TensorToScalar(Gather(%x, boxed(%i), 0, 0)) }
graph @as_tuple(%x) { return if(is(kind(%x), "tuple"), %x, (%x,)) }
# A shape or a list of axes, as a tuple of scalars.
graph @ints(%x) {
  return if(constant(%x), @as_tuple(unboxed(%x)),
         if(is(kind(%x), "tuple"), map(@number_at, length(%x), %x),
         if(is(rank(%x), 0), (@number(%x),),
         if(is(@item(sizes(%x), 0), -1), TensorToTuple(@to(%x, i64)),
            map(@element_at, @item(sizes(%x), 0), @to(%x, i64))))))
}
graph @known(%x) { return if(constant(%x), unboxed(%x), refuse("its options must be constants")) }
graph @known_ints(%x) { return @known(@ints(%x)) }
graph @real(%x) { return unboxed(boxed(@known(%x), f32)) }
graph @size(%x, %axis) { return Gather(TensorShape(%x), boxed(%axis), 0, 0) }
graph @scalar_size(%x, %axis) {
  return if(is(@item(sizes(%x), %axis), -1), TensorToScalar(@size(%x, Mod(%axis, rank(%x)))), @item(sizes(%x), %axis))
}
graph @shape_item(%i, %x) { return @scalar_size(%x, %i) }
graph @shape(%x) { return if(is(rank(%x), none), Shape(%x), map(@shape_item, rank(%x), %x)) }
graph @wide_item(%i, %t) { return @to(@item(%t, %i), i64) }
graph @vector(%x) {
  return if(is(length(%x), 0), i64[0]{}, if(is(kind(%x), "tuple"), StackExt(map(@wide_item, length(%x), %x), 0),
            Reshape(@to(%x, i64), (-1,))))
}

graph @BoxInput(%x, %kind, %sizes) {
  return if(is(%kind, "scalar"), ScalarToTensor(%x, id_of_dtype(dtype(%x))),
         if(is(%kind, "tuple"), TupleToTensor(%x, id_of_dtype(i64)), %x))
}
graph @UnboxResult(%x, %kind, %sizes) {
  return if(is(%kind, "scalar"), TensorToScalar(%x), if(is(%kind, "tuple"), TensorToTuple(%x),
         if(is(%kind, "ref"), Load(%x), %x)))
}
graph @loose_size(%i, %x, %sizes) {
  return if(is(@item(%sizes, %i), -1), TensorToScalar(@size(%x, %i)), @item(%sizes, %i))
}
graph @loose(%x, %sizes) { return Reshape(%x, map(@loose_size, length(%sizes), %x, %sizes)) }
graph @has_unknown(%i, %so_far, %sizes) { return if(is(@item(%sizes, %i), -1), true, %so_far) }
graph @Loosen(%x, %kind, %sizes) {
  return if(is(%kind, "tuple"), @loose(@vector(%x), (-1,)), if(is(%sizes, none), %x,
         if(fold(@has_unknown, length(%sizes), false, %sizes), @loose(%x, %sizes), %x)))
}

# ---- Control, tuples and weights

graph @Identity(%x) { return boxed(%x) }
graph @Depend(%x) { return boxed(%x) }
graph @StopGradient(%x) { return boxed(%x) }
graph @UpdateState(%u) { return monad }
graph @ControlDepend(%a, %b) { return boxed(true) }
graph @Assert(%condition, %message) { return none }
graph @single(%x, %dtype) { return if(is(rank(%x), 0), @to(%x, %dtype), Reshape(@to(%x, %dtype), ())) }
graph @Switch(%condition, %a, %b) { return Switch(@single(%condition, bool), %a, %b) }
graph @SwitchLayer(%index, %graphs) { return switch_layer(@single(%index, i32), %graphs) }
graph @stacked(%t) { return if(is(kind(%t), "tuple"), StackExt(boxed(%t), 0), %t) }
graph @TupleGetItem(%t, %index) {
  return if(is(length(%t), none), Gather(%t, @single(%index, i64), 0, 0),
         if(constant(%index), @item(boxed(%t), Mod(unboxed(%index), length(%t))),
         if(is(kind(@item(%t, 0)), "scalar", "tensor"), Gather(@stacked(%t), @single(%index, i64), 0, 0),
            refuse("an index that is not constant needs a tuple of numbers or tensors"))))
}
graph @replaced(%i, %t, %index, %x) { return boxed(if(is(%i, %index), %x, @item(%t, %i))) }
graph @TupleSetItem(%t, %index, %x) { return map(@replaced, length(%t), %t, Mod(@known(%index), length(%t)), %x) }
graph @TupleLen(%t) { return if(is(length(%t), none), @size(%t, 0), boxed(length(%t))) }
graph @Load(%ref, %u=none) { return if(is(kind(%ref), "ref"), Load(%ref), boxed(%ref)) }
graph @GetRefValue(%ref) { return Load(%ref) }
graph @write(%ref, %value) {
  Assign(%ref, %value)
  return %value
}
graph @fitted(%value, %ref) {
  return if(is(sizes(%value), sizes(%ref)), @to(%value, dtype(%ref)),
            BroadcastTo(Reshape(@to(%value, dtype(%ref)), if(is(rank(%ref), 0), (), sizes(%value))), sizes(%ref)))
}
graph @Assign(%ref, %value) { return @write(%ref, @fitted(%value, %ref)) }
graph @AssignAdd(%ref, %value) { return @write(%ref, Add(Load(%ref), @fitted(%value, %ref))) }
graph @AssignSub(%ref, %value) { return @write(%ref, Sub(Load(%ref), @fitted(%value, %ref))) }
graph @added_rows(%x, %like, %indices, %rows) {
  return Add(%x, UnsortedSegmentSum(@to(%rows, dtype(%like)), @wrapped(%indices, %like, 0), @scalar_size(%like, 0)))
}
graph @wrapped(%indices, %x, %axis) { return FloorMod(@to(%indices, i64), @size(%x, %axis)) }
graph @ScatterAdd(%ref, %indices, %rows) { return @write(%ref, @added_rows(Load(%ref), %ref, %indices, %rows)) }
graph @ApplyMomentum(%w, %accumulation, %rate, %gradient, %momentum, %nesterov) {
  %factor = @single(%momentum, dtype(%w))
  %velocity = @write(%accumulation, Add(Mul(Load(%accumulation), %factor), %gradient))
  %direction = if(is(@known(%nesterov), true), Add(%gradient, Mul(%velocity, %factor)), %velocity)
  return @write(%w, Sub(Load(%w), Mul(%direction, @single(%rate, dtype(%w)))))
}

# ---- Element-wise

graph @binary(%op, %dtype, %x, %y) { return %op(@to(%x, %dtype), @to(%y, %dtype)) }
graph @arithmetic(%op, %dtype, %x, %y) {
  return if(is(%dtype, bool), @to(%op(@to(%x, i32), @to(%y, i32)), bool), @binary(%op, %dtype, %x, %y))
}
graph @comparison(%op, %dtype, %x, %y) { return @binary(%op, if(is(%dtype, bool), i32, %dtype), %x, %y) }
graph @Add(%result_dtype, %x, %y) { return @arithmetic(Add, %result_dtype, %x, %y) }
graph @Sub(%result_dtype, %x, %y) { return @arithmetic(Sub, %result_dtype, %x, %y) }
graph @Mul(%result_dtype, %x, %y) { return @arithmetic(Mul, %result_dtype, %x, %y) }
graph @Div(%result_dtype, %x, %y) { return @arithmetic(RealDiv, %result_dtype, %x, %y) }
graph @FloorDiv(%result_dtype, %x, %y) { return @arithmetic(FloorDiv, %result_dtype, %x, %y) }
graph @Mod(%result_dtype, %x, %y) { return @arithmetic(FloorMod, %result_dtype, %x, %y) }
graph @Pow(%result_dtype, %x, %y) { return @arithmetic(Pow, %result_dtype, %x, %y) }
graph @Maximum(%result_dtype, %x, %y) { return @arithmetic(Maximum, %result_dtype, %x, %y) }
graph @Minimum(%result_dtype, %x, %y) { return @arithmetic(Minimum, %result_dtype, %x, %y) }
graph @Less(%common_dtype, %x, %y) { return @comparison(Less, %common_dtype, %x, %y) }
graph @LessEqual(%common_dtype, %x, %y) { return @comparison(LessEqual, %common_dtype, %x, %y) }
graph @Greater(%common_dtype, %x, %y) { return @comparison(Greater, %common_dtype, %x, %y) }
graph @GreaterEqual(%common_dtype, %x, %y) { return @comparison(GreaterEqual, %common_dtype, %x, %y) }
graph @Equal(%common_dtype, %x, %y) { return @comparison(Equal, %common_dtype, %x, %y) }
graph @NotEqual(%common_dtype, %x, %y) { return @comparison(NotEqual, %common_dtype, %x, %y) }
graph @LogicalAnd(%x, %y) { return @binary(LogicalAnd, bool, %x, %y) }
graph @LogicalOr(%x, %y) { return @binary(LogicalOr, bool, %x, %y) }
graph @LogicalNot(%x) { return LogicalNot(@to(%x, bool)) }
graph @Neg(%result_dtype, %x) { return Neg(@to(%x, %result_dtype)) }
graph @Abs(%result_dtype, %x) { return Abs(@to(%x, %result_dtype)) }
graph @Square(%result_dtype, %x) { return Square(@to(%x, %result_dtype)) }
graph @Sqrt(%result_dtype, %x) { return Sqrt(@to(%x, %result_dtype)) }
graph @Rsqrt(%result_dtype, %x) { return Rsqrt(@to(%x, %result_dtype)) }
graph @Exp(%result_dtype, %x) { return Exp(@to(%x, %result_dtype)) }
graph @Log(%result_dtype, %x) { return Log(@to(%x, %result_dtype)) }
graph @Sin(%result_dtype, %x) { return Sin(@to(%x, %result_dtype)) }
graph @Cos(%result_dtype, %x) { return Cos(@to(%x, %result_dtype)) }
graph @Tanh(%result_dtype, %x) { return Tanh(@to(%x, %result_dtype)) }
graph @Erf(%result_dtype, %x) { return Erf(@to(%x, %result_dtype)) }
graph @Sigmoid(%result_dtype, %x) { return Sigmoid(@to(%x, %result_dtype)) }
graph @ReLU(%result_dtype, %x) { return ReLU(@to(%x, %result_dtype)) }
graph @ReLU6(%result_dtype, %x) {
  return if(is(%result_dtype, f32), ReLU6(@to(%x, f32)), Minimum(ReLU(@to(%x, %result_dtype)), boxed(6, %result_dtype)))
}
graph @GeLU(%result_dtype, %x) { return GeLU(@to(%x, %result_dtype)) }
graph @CeLU(%result_dtype, %x, %alpha) {
  %scale = @single(%alpha, %result_dtype)
  %zero = boxed(0, %result_dtype)
  %below = Sub(Exp(RealDiv(Minimum(%x, %zero), %scale)), boxed(1, %result_dtype))
  return Add(Maximum(%x, %zero), Mul(%scale, %below))
}
graph @Select(%result_dtype, %condition, %x, %y) {
  return Select(@to(%condition, bool), @to(%x, %result_dtype), @to(%y, %result_dtype))
}
graph @Cast(%result_dtype, %x, %dtype) { return @to(%x, %result_dtype) }
graph @ScalarToTensor(%result_dtype, %x, %dtype) { return @to(%x, %result_dtype) }
graph @TensorToScalar(%result_dtype, %x) { return @single(%x, %result_dtype) }
graph @add_item(%i, %sum, %items) { return Add(%sum, boxed(@item(%items, Add(%i, 1)))) }
graph @AddN(%items) { return fold(@add_item, Sub(length(%items), 1), boxed(@item(%items, 0)), %items) }
graph @filled_item(%i, %t, %op, %value) { return @filled(@item(%t, %i), %op, %value) }
graph @filled(%x, %op, %value) {
  return if(is(kind(%x), "tuple"), map(@filled_item, length(%x), %x, %op, %value),
         if(is(rank(%x), 0), boxed(%value, dtype(%x)), if(is(kind(%x), "tensor"), %op(%x), %x)))
}
graph @ZerosLike(%x) { return @filled(%x, ZerosLike, 0) }
graph @OnesLike(%x) { return @filled(%x, OnesLike, 1) }

# ---- Shapes and layout

graph @boxed_size(%i, %x) { return if(is(@item(sizes(%x), %i), -1), @size(%x, %i), boxed(@item(sizes(%x), %i))) }
graph @Shape(%x) { return if(is(rank(%x), none), TensorShape(%x), map(@boxed_size, rank(%x), %x)) }
graph @Rank(%x) { return if(is(rank(%x), none), @size(TensorShape(%x), 0), boxed(rank(%x))) }
graph @Size(%x) { return @size(Reshape(boxed(%x), (-1,)), 0) }
graph @ShapeToTensor(%shape) { return @vector(%shape) }
graph @BroadcastGradientArgs(%a, %b) { return DynamicBroadcastGradientArgs(@vector(%a), @vector(%b)) }
graph @Reshape(%x, %shape) { return Reshape(boxed(%x), @ints(%shape)) }
graph @Flatten(%x) { return Flatten(%x) }
graph @ExpandDims(%x, %axis) { return ExpandDims(boxed(%x), @number(%axis)) }
graph @Squeeze(%x, %axis) { return Squeeze(%x, @ints(%axis)) }
graph @Transpose(%x, %perm) { return Transpose(%x, @ints(%perm)) }
graph @stretched(%x, %shape) { return if(is(%shape, ()), %x, BroadcastTo(%x, %shape)) }
graph @BroadcastTo(%x, %shape) { return @stretched(boxed(%x), @ints(%shape)) }
graph @Tile(%x, %multiples) { return Tile(%x, @ints(%multiples)) }
graph @Fill(%result_dtype, %dtype, %shape, %value) { return @stretched(@single(%value, %result_dtype), @ints(%shape)) }
graph @Concat(%items, %axis) { return if(is(length(%items), 1), @item(%items, 0), Concat(%items, @number(%axis))) }
graph @Stack(%items, %axis) { return StackExt(boxed(%items), @known(%axis)) }
graph @Split(%x, %axis, %count) { return Split(%x, @known(%axis), @known(%count)) }
graph @Slice(%x, %begin, %size) { return Slice(%x, @ints(%begin), @ints(%size)) }
graph @StridedSlice(%x, %begin, %end, %strides, %begin_mask, %end_mask, %ellipsis_mask, %new_axis_mask, %shrink_axis_mask) {
  return StridedSlice(%x, @ints(%begin), @ints(%end), @ints(%strides), @known(%begin_mask), @known(%end_mask),
                      @known(%ellipsis_mask), @known(%new_axis_mask), @known(%shrink_axis_mask))
}
graph @StridedSliceGrad(%dy, %shape, %begin, %end, %strides, %begin_mask, %end_mask, %ellipsis_mask, %new_axis_mask, %shrink_axis_mask) {
  return StridedSliceGrad(%dy, @ints(%shape), @ints(%begin), @ints(%end), @ints(%strides),
                          begin_mask=@known(%begin_mask), end_mask=@known(%end_mask), ellipsis_mask=@known(%ellipsis_mask),
                          new_axis_mask=@known(%new_axis_mask), shrink_axis_mask=@known(%shrink_axis_mask))
}
graph @padding(%i, %paddings, %side) {
  return if(is(kind(%paddings), "tuple"), boxed(@item(@item(%paddings, %i), %side)),
            Gather(Gather(%paddings, boxed(%i), 0, 0), boxed(%side), 0, 0))
}
graph @pad_begin(%i, %paddings) { return @number(@padding(%i, %paddings, 0)) }
graph @pad_end(%i, %paddings, %x, %after) {
  %end = Add(@padding(%i, %paddings, 0), @boxed_size(%i, %x))
  return TensorToScalar(if(%after, Add(%end, @padding(%i, %paddings, 1)), %end))
}
graph @one(%i) { return 1 }
graph @Pad(%x, %paddings) {
  %rank = rank(%x)
  return if(constant(%paddings), if(is(kind(%paddings), "tuple"), Pad(%x, paddings=unboxed(%paddings)), @spread(%x, %paddings)),
            @spread(%x, %paddings))
}
graph @spread(%x, %paddings) {
  %rank = rank(%x)
  return @StridedSliceGrad(%x, map(@pad_end, %rank, %paddings, %x, true), map(@pad_begin, %rank, %paddings),
                           map(@pad_end, %rank, %paddings, %x, false), map(@one, %rank), 0, 0, 0, 0, 0)
}

# ---- Indexing

graph @index(%x) { return @to(%x, if(is(dtype(%x), i32), i32, i64)) }
graph @Gather(%x, %indices, %axis) { return Gather(%x, @index(%indices), @number(%axis), 0) }
graph @UnsortedSegmentSum(%x, %ids, %count) { return UnsortedSegmentSum(%x, @index(%ids), @number(%count)) }
graph @AddRows(%x, %indices, %rows) { return @added_rows(%x, %x, %indices, %rows) }
graph @OneHot(%result_dtype, %indices, %depth, %on, %off, %axis) {
  return OneHot(@index(%indices), @number(%depth), @single(%on, %result_dtype), @single(%off, %result_dtype), @known(%axis))
}
graph @bound(%x, %dtype) { return if(constant(%x), unboxed(@to(%x, %dtype)), TensorToScalar(@to(%x, %dtype))) }
graph @range(%dtype, %start, %limit, %delta) {
  return Range(@bound(%start, %dtype), @bound(%limit, %dtype), @bound(%delta, %dtype), 1000000)
}
graph @Range(%result_dtype, %start, %limit, %delta) {
  return @to(@range(if(is(%result_dtype, f16, f32, f64), f32, i64), %start, %limit, %delta), %result_dtype)
}
graph @NonZero(%x) { return NonZero(%x) }

# ---- Reductions

graph @ReduceSum(%result_dtype, %x, %axis, %keep, %skip) {
  return ReduceSum(@to(%x, %result_dtype), @ints(%axis), @known(%keep), @known(%skip))
}
graph @reduction(%op, %dtype, %x, %axis, %keep) { return %op(@to(%x, %dtype), @ints(%axis), @known(%keep)) }
graph @ReduceMean(%result_dtype, %x, %axis, %keep) { return @reduction(ReduceMean, %result_dtype, %x, %axis, %keep) }
graph @ReduceMax(%result_dtype, %x, %axis, %keep) { return @reduction(ReduceMax, %result_dtype, %x, %axis, %keep) }
graph @ReduceMin(%result_dtype, %x, %axis, %keep) { return @reduction(ReduceMin, %result_dtype, %x, %axis, %keep) }
graph @ReduceProd(%result_dtype, %x, %axis, %keep) { return @reduction(ReduceProd, %result_dtype, %x, %axis, %keep) }
graph @Argmax(%x, %axis) { return Argmax(@to(%x, if(is(dtype(%x), bool), i32, dtype(%x))), @known(%axis), id_of_dtype(i32)) }

# ---- Products, windows, norms and losses

graph @MatMul(%x, %y, %transpose_a, %transpose_b) { return MatMul(%x, %y, @known(%transpose_a), @known(%transpose_b)) }
graph @swap_last(%i, %rank) { return if(is(%i, Sub(%rank, 1)), Sub(%rank, 2), if(is(%i, Sub(%rank, 2)), Sub(%rank, 1), %i)) }
graph @transposed(%x, %wanted) { return if(is(@known(%wanted), true), Transpose(%x, map(@swap_last, rank(%x), rank(%x))), %x) }
graph @BatchMatMul(%x, %y, %transpose_a, %transpose_b) {
  return MatMulExt(@transposed(%x, %transpose_a), @transposed(%y, %transpose_b))
}
graph @BiasAdd(%x, %bias) { return BiasAdd(%x, %bias, 0) }
graph @last_two(%t) { return (@item(%t, if(is(length(%t), 1), 0, -2)), @item(%t, -1)) }
graph @pair(%option) { return @last_two(@known_ints(%option)) }
graph @quadruple(%option) { return (1, 1, @item(@pair(%option), 0), @item(@pair(%option), 1)) }
graph @mode_number(%mode) { return if(is(@known(%mode), "pad"), 0, if(is(%mode, "same"), 1, 2)) }
graph @mode_name(%mode) { return @item(("PAD", "SAME", "VALID"), @mode_number(%mode)) }
graph @side(%i, %pad) { return @item(%pad, if(is(length(%pad), 1), 0, %i)) }
graph @same_side(%i, %x_sizes, %w_sizes, %stride, %dilation) {
  %axis = Add(FloorDiv(%i, 2), 2)
  %size = @item(%x_sizes, %axis)
  %step = @item(%stride, %axis)
  %reach = Add(Mul(@item(%dilation, %axis), Sub(@item(%w_sizes, %axis), 1)), 1)
  %total = Maximum(Sub(Add(Mul(FloorDiv(Sub(%size, 1), %step), %step), %reach), %size), 0)
  return if(is(%size, -1), -1, FloorDiv(Add(%total, Mod(%i, 2)), 2))
}
graph @convolution(%op, %a, %b, %shape, %x_sizes, %w_sizes, %stride, %mode, %pad, %dilation, %group) {
  %strides = @quadruple(%stride)
  %dilations = @quadruple(%dilation)
  %pads = if(is(%mode, "pad"), map(@side, 4, @known_ints(%pad)), (0, 0, 0, 0))
  %pad_list = if(is(%mode, "same"), map(@same_side, 4, %x_sizes, %w_sizes, %strides, %dilations), %pads)
  return if(is(%shape, none),
    %op(%a, %b, out_channel=@item(%w_sizes, 0), kernel_size=@last_two(%w_sizes), mode=1, pad_mode=@mode_name(%mode), pad=%pads,
        pad_list=%pad_list, stride=%strides, dilation=%dilations, group=@known(%group), groups=@known(%group), format="NCHW"),
    %op(%a, %b, %shape, out_channel=@item(%w_sizes, 0), kernel_size=@last_two(%w_sizes), mode=1, pad_mode=@mode_name(%mode), pad=%pads,
        pad_list=%pad_list, stride=%strides, dilation=%dilations, group=@known(%group), groups=@known(%group), format="NCHW"))
}
graph @ranked(%sizes) { return if(is(%sizes, none), refuse("the ranks of its operands must be known"), %sizes) }
graph @Conv2D(%x, %w, %stride, %mode, %pad, %dilation, %group) {
  return @convolution(Conv2D, %x, %w, none, @ranked(sizes(%x)), @ranked(sizes(%w)), %stride, %mode, %pad, %dilation, %group)
}
graph @Conv2DBackpropInput(%result_sizes, %dy, %w, %shape, %stride, %mode, %pad, %dilation, %group) {
  return @convolution(Conv2DBackpropInput, %dy, %w, @ints(%shape), %result_sizes, @ranked(sizes(%w)), %stride, %mode, %pad, %dilation, %group)
}
graph @Conv2DBackpropFilter(%result_sizes, %dy, %x, %shape, %stride, %mode, %pad, %dilation, %group) {
  return @convolution(Conv2DBackpropFilter, %dy, %x, @ints(%shape), @ranked(sizes(%x)), %result_sizes, %stride, %mode, %pad, %dilation, %group)
}
graph @MaxPool(%x, %kernel, %strides, %mode) {
  return MaxPool(%x, kernel_size=@quadruple(%kernel), strides=@quadruple(%strides), pad_mode=@mode_name(%mode), format="NCHW")
}
graph @MaxPoolGrad(%x, %y, %dy, %kernel, %strides, %mode) {
  return MaxPoolGrad(%x, %y, %dy, kernel_size=@quadruple(%kernel), strides=@quadruple(%strides), pad_mode=@mode_name(%mode), format="NCHW")
}
graph @AvgPool(%x, %kernel, %strides, %mode) { return AvgPool(%x, @pair(%kernel), @pair(%strides), @mode_number(%mode), 0) }
graph @AvgPoolGrad(%x, %y, %dy, %kernel, %strides, %mode) {
  return AvgPoolGrad(%x, %y, %dy, @pair(%kernel), @pair(%strides), @mode_number(%mode), 0)
}
graph @Softmax(%x, %axis) { return Softmax(%x, @known_ints(%axis)) }
graph @LogSoftmax(%x, %axis) { return LogSoftmax(%x, @item(@known_ints(%axis), 0)) }
graph @other_axis(%i) { return if(is(%i, 0), 0, Add(%i, 1)) }
graph @channel_size(%i) { return if(is(%i, 1), -1, 1) }
graph @per_channel(%v, %x) { return Reshape(@to(%v, dtype(%x)), map(@channel_size, rank(%x))) }
graph @channel_mean(%v, %x) { return ReduceMean(%v, map(@other_axis, Sub(rank(%x), 1)), false) }
# MindSpore's own gives no statistics in inference, and wants to write them in training.
graph @BatchNorm(%x, %scale, %bias, %mean, %variance, %is_training, %epsilon, %momentum) {
  %trains = is(@known(%is_training), true)
  %center = if(%trains, @channel_mean(%x, %x), %mean)
  %spread = if(%trains, @channel_mean(Square(Sub(%x, @per_channel(%center, %x))), %x), %variance)
  %statistics = (@to(%center, dtype(%mean)), @to(%spread, dtype(%mean)))
  %y = if(is((rank(%x), dtype(%x)), (2, f32), (4, f32)),
          @item(BatchNorm(%x, %scale, %bias, %center, %spread, false, @real(%epsilon), f32(0.1), 0), 0),
          Add(Mul(Sub(%x, @per_channel(%center, %x)),
                  @per_channel(Mul(%scale, Rsqrt(Add(@item(%statistics, 1), @to(%epsilon, dtype(%mean))))), %x)),
              @per_channel(%bias, %x)))
  return (%y, @item(%statistics, 0), @item(%statistics, 1), @item(%statistics, 0), @item(%statistics, 1))
}
graph @LayerNorm(%x, %gamma, %beta, %norm_axis, %params_axis, %epsilon) {
  return LayerNorm(%x, %gamma, %beta, @known(%norm_axis), @known(%params_axis), @real(%epsilon))
}
graph @LSTM(%x, %h, %c, %w, %input_size, %hidden_size, %num_layers, %has_bias, %bidirectional, %dropout) {
  return LSTM(%x, %h, %c, Reshape(%w, (-1, 1, 1)), input_size=@known(%input_size), hidden_size=@known(%hidden_size),
              num_layers=@known(%num_layers), has_bias=@known(%has_bias), bidirectional=@known(%bidirectional),
              dropout=f32(0), proj_size=0)
}
graph @cross_entropy(%logits, %labels) {
  %logarithms = LogSoftmax(%logits, -1)
  return (Neg(ReduceSum(Mul(%logarithms, %labels), (1,), false, false)), Sub(Exp(%logarithms), %labels))
}
graph @SoftmaxCrossEntropyWithLogits(%logits, %labels) { return @cross_entropy(%logits, %labels) }
graph @SparseSoftmaxCrossEntropyWithLogits(%result_dtype, %logits, %labels, %is_grad) {
  %hot = OneHot(@index(%labels), @scalar_size(%logits, 1), boxed(1, %result_dtype), boxed(0, %result_dtype), -1)
  %both = @cross_entropy(%logits, %hot)
  return if(is(@known(%is_grad), true), RealDiv(@item(%both, 1), @to(@boxed_size(0, %logits), %result_dtype)),
            ReduceMean(@item(%both, 0), (0,), false))
}
)anf"
