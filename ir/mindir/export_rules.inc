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
graph @wide_item(%i, %t) { return Reshape(@to(@item(%t, %i), i64), (1,)) }
graph @vector(%x) {
  return if(is(length(%x), 0), i64[0]{}, if(is(kind(%x), "tuple"), Concat(map(@wide_item, length(%x), %x), 0),
            Reshape(@to(%x, i64), (-1,))))
}

graph @BoxInput(%x, %kind, %sizes) {
  return if(is(%kind, "scalar"), ScalarToTensor(%x, id_of_dtype(dtype(%x))),
         if(is(%kind, "tuple"), TupleToTensor(%x, id_of_dtype(i64)), %x))
}
graph @UnboxResult(%x, %kind, %sizes) {
  return if(is(%kind, "scalar"), TensorToScalar(%x), if(is(%kind, "tuple"), refuse("a tuple of unknown length as a result"),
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
graph @Requires(%condition) { return none }
graph @single(%x, %dtype) { return if(is(rank(%x), 0), @to(%x, %dtype), Reshape(@to(%x, %dtype), ())) }
graph @Switch(%condition, %a, %b) { return Switch(@single(%condition, bool), %a, %b) }
graph @SwitchLayer(%index, %graphs) { return switch_layer(@single(%index, i32), %graphs) }
graph @TupleGetItem(%t, %index) {
  return if(is(length(%t), none), Gather(%t, @single(%index, i64), 0, 0),
         boxed(@item(%t, Mod(@known(%index), length(%t)))))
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
graph @segment_sum(%x, %ids, %rank_of_ids, %count) {
  return if(is(%rank_of_ids, 0), UnsortedSegmentSum(ExpandDims(%x, 0), ExpandDims(%ids, 0), %count), UnsortedSegmentSum(%x, %ids, %count))
}
graph @added_rows(%x, %like, %indices, %rows) {
  return Add(%x, @segment_sum(@to(%rows, dtype(%like)), @wrapped(%indices, %like, 0), rank(%indices), @scalar_size(%like, 0)))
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
graph @expanded_item(%i, %items, %axis) { return ExpandDims(boxed(@item(%items, %i)), %axis) }
graph @Stack(%items, %axis) { return Concat(map(@expanded_item, length(%items), %items, @known(%axis)), unboxed(%axis)) }
graph @Split(%x, %axis, %count) { return Split(%x, @known(%axis), @known(%count)) }
graph @Slice(%x, %begin, %size) { return Slice(%x, @ints(%begin), @ints(%size)) }
# MindSpore's kernel misreads the bounds that follow an ellipsis of several axes, so it is spelled out.
graph @twice(%i, %x) { return Mul(%x, 2) }
graph @power_of_two(%n) { return fold(@twice, %n, 1) }
graph @add_bit(%i, %count, %mask) { return Add(%count, Mod(FloorDiv(%mask, @power_of_two(%i)), 2)) }
graph @bit_count(%mask, %width) { return fold(@add_bit, %width, 0, %mask) }
graph @at_least(%a, %b) { return is(Maximum(%a, %b), %a) }
graph @spelled_bound(%i, %bounds, %at, %span, %filler) {
  return if(@at_least(%i, Add(%at, %span)), @item(%bounds, Add(Sub(%i, %span), 1)), if(@at_least(%i, %at), %filler, @item(%bounds, %i)))
}
# Where the ellipsis is, how many axes it spans, and how many bounds there then are.
graph @ellipsis(%mask, %new_axes, %width, %rank) {
  %at = @bit_count(Sub(%mask, 1), %width)
  return if(is(%at, %width), none,
            @ellipsis_of(%at, Add(Sub(@ranked(%rank), Sub(%width, 1)), @bit_count(%new_axes, %width)), %width))
}
graph @ellipsis_of(%at, %span, %width) { return (%at, %span, Add(Sub(%width, 1), %span)) }
graph @find_ellipsis(%mask, %new_axes, %begin, %rank) {
  return if(is(@known(%mask), 0), none, @ellipsis(unboxed(%mask), @known(%new_axes), @ranked(length(@ints(%begin))), %rank))
}
graph @bounds(%given, %ellipsis, %filler) {
  return if(is(%ellipsis, none), @ints(%given),
            map(@spelled_bound, @item(%ellipsis, 2), @ints(%given), @item(%ellipsis, 0), @item(%ellipsis, 1), %filler))
}
graph @spelled_mask(%mask, %low, %span, %filler) {
  %high = Mul(FloorDiv(%mask, Mul(%low, 2)), %span)
  return Add(Mod(%mask, %low), Mul(Add(%high, Mul(Sub(%span, 1), %filler)), %low))
}
graph @mask(%given, %ellipsis, %filler) {
  return if(is(%ellipsis, none), @known(%given),
            @spelled_mask(@known(%given), @power_of_two(@item(%ellipsis, 0)), @power_of_two(@item(%ellipsis, 1)), %filler))
}
# It misreads those that follow a new axis too, so x gets that axis first, and all of it is taken.
graph @bit(%mask, %i) { return @add_bit(%i, 0, %mask) }
graph @or_bit(%i, %so_far, %a, %b) { return Add(%so_far, Mul(Maximum(@bit(%a, %i), @bit(%b, %i)), @power_of_two(%i))) }
graph @either(%a, %b) { return if(is(%b, 0), %a, fold(@or_bit, 32, 0, %a, %b)) }
graph @new_axis(%i, %x, %mask) { return if(is(@bit(%mask, %i), 1), ExpandDims(%x, %i), %x) }
graph @new_axes(%mask, %begin, %ellipsis) {
  return if(is(%mask, 0), 0, @mask(Mod(@known(%mask), @power_of_two(@ranked(length(@ints(%begin))))), %ellipsis, 0))
}
graph @StridedSlice(%x, %begin, %end, %strides, %begin_mask, %end_mask, %ellipsis_mask, %new_axis_mask, %shrink_axis_mask) {
  %e = @find_ellipsis(%ellipsis_mask, %new_axis_mask, %begin, rank(%x))
  %new = @new_axes(%new_axis_mask, %begin, %e)
  return StridedSlice(fold(@new_axis, if(is(%new, 0), 0, 32), %x, %new), @bounds(%begin, %e, 0), @bounds(%end, %e, 0),
                      @bounds(%strides, %e, 1), @either(@mask(%begin_mask, %e, 1), %new), @either(@mask(%end_mask, %e, 1), %new),
                      0, 0, Sub(@either(@mask(%shrink_axis_mask, %e, 0), %new), %new))
}
graph @strided_scatter(%dy, %shape, %begin, %end, %strides, %begin_mask, %end_mask, %shrink_axis_mask) {
  return StridedSliceGrad(%dy, %shape, %begin, %end, %strides, begin_mask=%begin_mask, end_mask=%end_mask, ellipsis_mask=0,
                          new_axis_mask=0, shrink_axis_mask=%shrink_axis_mask)
}
graph @size_among_new(%i, %shape, %new) { return if(is(@bit(%new, %i), 1), 1, @item(%shape, Sub(%i, @bit_count(%new, %i)))) }
graph @StridedSliceGrad(%result_sizes, %dy, %shape, %begin, %end, %strides, %begin_mask, %end_mask, %ellipsis_mask, %new_axis_mask, %shrink_axis_mask) {
  %e = @find_ellipsis(%ellipsis_mask, %new_axis_mask, %begin, length(%result_sizes))
  %new = @new_axes(%new_axis_mask, %begin, %e)
  %sizes = @ints(%shape)
  %wide = if(is(%new, 0), %sizes, map(@size_among_new, Add(@ranked(length(%result_sizes)), @bit_count(%new, 32)), %sizes, %new))
  %dx = @strided_scatter(%dy, %wide, @bounds(%begin, %e, 0), @bounds(%end, %e, 0), @bounds(%strides, %e, 1),
                         @either(@mask(%begin_mask, %e, 1), %new), @either(@mask(%end_mask, %e, 1), %new),
                         Sub(@either(@mask(%shrink_axis_mask, %e, 0), %new), %new))
  return if(is(%new, 0), %dx, Reshape(%dx, %sizes))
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
  return if(is(rank(%x), 0), %x, if(is((constant(%paddings), kind(%paddings)), (true, "tuple")),
            Pad(%x, paddings=unboxed(%paddings)), @spread(%x, %paddings)))
}
graph @spread(%x, %paddings) {
  %rank = rank(%x)
  return @strided_scatter(%x, map(@pad_end, %rank, %paddings, %x, true), map(@pad_begin, %rank, %paddings),
                           map(@pad_end, %rank, %paddings, %x, false), map(@one, %rank), 0, 0, 0)
}

# ---- Indexing

graph @index(%x) { return @to(%x, if(is(dtype(%x), i32), i32, i64)) }
graph @Gather(%x, %indices, %axis) { return Gather(%x, @index(%indices), @number(%axis), 0) }
graph @UnsortedSegmentSum(%x, %ids, %count) { return @segment_sum(%x, @index(%ids), rank(%ids), @number(%count)) }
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
# The product of the others, by logarithms: dividing the whole product would fail when it overflows.
graph @of_others(%x, %axis) { return Sub(ReduceSum(%x, %axis, true, false), %x) }
graph @ReduceProdDerivative(%result_dtype, %x, %axis, %direction=none) {
  if(is((%result_dtype, kind(%direction)), (f32, "none"), (f64, "none")), none, refuse("only the first derivative of floats can be written"))
  %axes = @ints(%axis)
  %wide = @to(%x, f64)
  %zeros = @to(Equal(%wide, f64[]{0}), f64)
  %magnitude = Exp(@of_others(Log(Add(Abs(%wide), %zeros)), %axes))
  %flips = FloorMod(@of_others(@to(Less(%wide, f64[]{0}), f64), %axes), f64[]{2})
  %signed = Mul(%magnitude, Sub(f64[]{1}, Add(%flips, %flips)))
  return @to(Select(Equal(@of_others(%zeros, %axes), f64[]{0}), %signed, ZerosLike(%wide)), %result_dtype)
}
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
graph @ranked(%sizes) { return if(is(%sizes, none), refuse("the ranks and lengths of its operands must be known"), %sizes) }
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
graph @MaxPoolGradGrad(%x, %y, %dx, %kernel, %strides, %mode) {
  return MaxPoolGradGrad(%x, %y, %dx, kernel_size=@quadruple(%kernel), strides=@quadruple(%strides), pad_mode=@mode_name(%mode), format="NCHW")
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
  if(is(%num_layers, 1), none, if(is(%bidirectional, false), none, refuse("MindSpore stacks two directions in another way")))
  %all = LSTM(%x, %h, %c, Reshape(%w, (-1, 1, 1)), input_size=@known(%input_size), hidden_size=@known(%hidden_size),
              num_layers=@known(%num_layers), has_bias=@known(%has_bias), bidirectional=@known(%bidirectional),
              dropout=f32(0), proj_size=0)
  %scratch = @to(f32[1,1]{0}, dtype(%x))
  return (@item(%all, 0), @item(%all, 1), @item(%all, 2), %scratch, %scratch)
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
