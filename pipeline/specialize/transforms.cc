#include "pipeline/specialize/transforms.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/analysis/transformed_calls.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {
namespace {

using ssa::TransformKind;

std::vector<Operand> LeavesOf(Emitter& emitter, const Tree& tree) {
  return emitter.Flatten({&tree, 1}, kSplitEverything);
}

std::vector<Value> LeafTypesOf(Emitter& emitter, Value type) {
  return emitter.layout().LeafTypes({&type, 1}, kSplitEverything);
}

Tree TreeOf(Emitter& emitter, Value type, std::span<const Operand> leaves) {
  return emitter.Unflatten({&type, 1}, leaves, kSplitEverything).front();
}

// Writes the subject of a transform, which takes each leaf of values of these types.
class Subject {
 public:
  Subject(const TransformSite& site, std::span<const Value> types)
      : emitter(site.emitter.layout(), site.step.location),
        parameters(emitter.NewVariables(emitter.layout().LeafTypes(types, kSplitEverything))),
        site_(site) {
    std::span<const Operand> unread = parameters;
    inputs = emitter.Unflatten(types, unread, kSplitEverything);
  }

  ssa::PendingTransform Finish(TransformKind kind, std::span<const Operand> results,
                               std::vector<int32_t> positions = {}) {
    return {kind,
            emitter.module().AddFunction(site_.function_name, site_.step.location,
                                         emitter.Finish(parameters, results)),
            site_.subject_name, std::move(positions)};
  }

  // For a subject that gives what the inner call does, with its references read.
  ssa::PendingTransform FinishWithCall(TransformKind kind, std::vector<int32_t> positions) {
    const Tree result = emitter.ReadTree(site_.call(emitter, inputs));
    return Finish(kind, LeavesOf(emitter, result), std::move(positions));
  }

  Emitter emitter;
  std::vector<Operand> parameters;
  std::vector<Tree> inputs;

 private:
  const TransformSite& site_;
};

Tree Request(const TransformSite& site, ssa::PendingTransform transform,
             std::span<const Operand> operands) {
  Emitter& emitter = site.emitter;
  const std::vector<Value> results = LeafTypesOf(emitter, site.type);
  const ssa::CalleeSetId target =
      transform.calls_subject()
          ? emitter.module().AddTransform(std::move(transform))
          : emitter.module().AddTransform(std::move(transform), ssa::TypesOf(operands), results);
  return TreeOf(emitter, site.type,
                emitter.EmitCall(ssa::Opcode::kTransform, target, operands, results));
}

// Collects the tangents or sensitivities that a program gives for the leaves of some values.
struct GivenLeaves {
  // Walks the next value. `given` fits it, in the sense of TransformedCall.
  void Add(Emitter& emitter, const Tree& primal, const Tree& given) {
    if (given.type.Is(Kind::kNone)) return Skip(emitter, primal);
    if (primal.type.Is(Kind::kTuple)) {
      for (size_t i = 0; i < primal.type.item_count(); ++i) {
        Add(emitter, emitter.Part(primal, i), emitter.Part(given, i));
      }
      return;
    }
    if (is_wanted(primal.type)) {
      positions.push_back(next);
      leaves.push_back(ssa::CheckSensitivity(emitter, emitter.Read(given.value), primal.value));
    }
    ++next;
  }
  void Skip(Emitter& emitter, const Tree& primal) {
    next += static_cast<int32_t>(LeafTypesOf(emitter, primal.type).size());
  }

  bool (*is_wanted)(Value);
  int32_t next = 0;  // The position of the next leaf.
  std::vector<int32_t> positions;
  std::vector<Operand> leaves;
};

Tree Jvp(const TransformSite& site) {
  Emitter& emitter = site.emitter;
  GivenLeaves tangents = {ssa::HasTangent};
  tangents.Skip(emitter, site.operands.front());
  for (size_t i = 1; i < site.captures.size(); ++i) {
    tangents.Add(emitter, site.operands[i], site.captures[i]);
  }
  std::vector<Operand> operands = emitter.Flatten(site.operands, kSplitEverything);
  operands.insert(operands.end(), tangents.leaves.begin(), tangents.leaves.end());
  Subject subject(site, TypesOf(site.operands));
  return Request(site, subject.FinishWithCall(TransformKind::kForward, tangents.positions),
                 operands);
}

Operand WithAxisFirst(Emitter& emitter, Operand tensor, int64_t axis) {
  if (axis < 0) axis += tensor.type.shape().rank();
  if (axis == 0) return tensor;
  std::vector<int64_t> order(tensor.type.shape().rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  return emitter.Call("Transpose", {tensor, emitter.Constant(ir::Literal::Ints(order))});
}

// Checks that the mapped operands have equally many samples, gives them types that say so, and
// returns that number.
Operand CountSamples(Emitter& emitter, std::vector<Operand>& operands,
                     std::span<const int32_t> mapped, const ir::Dim& known) {
  std::vector<Operand> counts;
  for (const int32_t position : mapped) {
    const Operand shape = emitter.Call("Shape", {operands[position]});
    const bool may_lack_axis = shape.type.Is(Kind::kIntTuple);
    counts.push_back(emitter.Call("TupleGetItem", {{shape, emitter.Int(0)}}, may_lack_axis));
  }
  const auto size_of = [](const Operand& count) { return count.type.AsDim(); };
  const auto best = std::ranges::find(counts, known, size_of);
  const Operand count = best == counts.end() ? counts.front() : *best;
  for (size_t i = 0; i < mapped.size(); ++i) {
    if (counts[i] == count || (size_of(counts[i]) == known && !known.is_unknown())) continue;
    emitter.Assert(emitter.Call("Equal", {counts[i], count}),
                   "Vmap: the arguments have different numbers of samples");
    Operand& operand = operands[mapped[i]];
    if (!operand.type.shape().has_rank()) continue;
    std::vector<ir::Dim> sizes = operand.type.shape().dims();
    sizes[0] = count.type.AsDim();
    operand = emitter.Guard(
        operand, emitter.lattice().Tensor(operand.type.dtype(), ir::Shape(std::move(sizes))));
  }
  return count;
}

Tree Vmap(const TransformSite& site) {
  Emitter& emitter = site.emitter;
  const std::vector<Value> options = TypesOf(site.captures);
  TransformedCall call(emitter.lattice(), site.step, options, TypesOf(site.operands));
  Subject subject(site, call.InnerOperands());
  std::vector<Operand> operands = LeavesOf(emitter, site.operands.front());
  std::vector<int32_t> mapped;
  for (size_t i = 1; i < site.operands.size(); ++i) {
    const std::optional<int64_t> axis = call.AxisOf(i - 1);
    const Tree argument = axis ? emitter.ReadTree(site.operands[i]) : site.operands[i];
    for (const Operand& leaf : LeavesOf(emitter, argument)) {
      if (axis) mapped.push_back(static_cast<int32_t>(operands.size()));
      operands.push_back(axis ? WithAxisFirst(emitter, leaf, *axis) : leaf);
    }
  }
  const Operand count = CountSamples(emitter, operands, mapped, call.sample_count());
  operands.insert(operands.begin(), count);
  return Request(site, subject.FinishWithCall(TransformKind::kVmap, mapped), operands);
}

Tree Checkpoint(const TransformSite& site) {
  Subject subject(site, TypesOf(site.operands));
  const Tree result = site.call(subject.emitter, subject.inputs);
  return Request(site,
                 subject.Finish(TransformKind::kCheckpoint, LeavesOf(subject.emitter, result)),
                 site.emitter.Flatten(site.operands, kSplitEverything));
}

// Appends the leaves that `backward` can give no sensitivity for: what functions capture.
void AppendCaptured(Emitter& emitter, const Tree& tree, std::vector<Operand>& leaves) {
  if (tree.type.Is(Kind::kTuple)) {
    for (const Tree& part : emitter.Parts(tree)) AppendCaptured(emitter, part, leaves);
  } else if (!tree.type.is_numeric() && !tree.type.Is(Kind::kRef)) {
    std::ranges::copy_if(LeavesOf(emitter, tree), std::back_inserter(leaves),
                         [](const Operand& leaf) { return ssa::HasTangent(leaf.type); });
  }
}

// The operands of the step are `backward`, the arguments, the result, and a stand-in for the seed.
Tree CustomGradient(const TransformSite& site) {
  Emitter& emitter = site.emitter;
  std::vector<Tree> taken;
  for (const Tree& operand : site.operands.first(site.operands.size() - 1)) {
    taken.push_back(emitter.ReadTree(operand));
  }
  const size_t argument_count = taken.size() - 2;
  std::vector<Operand> operands;
  AppendCaptured(emitter, site.captures.front(), operands);
  for (size_t i = 1; i <= argument_count; ++i) AppendCaptured(emitter, taken[i], operands);
  GivenLeaves sensitivities = {ssa::IsDifferentiable, static_cast<int32_t>(operands.size())};
  std::ranges::copy(emitter.Flatten(taken, kSplitEverything), std::back_inserter(operands));

  Subject subject(site, TypesOf(taken));
  Emitter& inner = subject.emitter;
  std::vector<Operand> seeds;
  for (const Operand& y : LeavesOf(inner, subject.inputs.back())) {
    const bool is_seeded = ssa::IsDifferentiable(y.type);
    seeds.push_back(is_seeded ? inner.NewVariable(inner.lattice().Sensitivity(y.type))
                              : inner.Call("ZerosLike", {y}));
    if (is_seeded) subject.parameters.push_back(seeds.back());
  }
  subject.inputs.push_back(TreeOf(inner, site.operands.back().type, seeds));
  const Tree given = site.call(inner, subject.inputs);
  if (given.type.Is(Kind::kBottom)) inner.Assert(inner.Int(0), "backward never returns");
  sensitivities.Skip(inner, subject.inputs.front());
  for (size_t i = 0; i < argument_count && !given.type.Is(Kind::kBottom); ++i) {
    sensitivities.Add(inner, subject.inputs[i + 1], inner.Part(given, i));
  }
  return Request(
      site,
      subject.Finish(TransformKind::kCustomGradient, sensitivities.leaves, sensitivities.positions),
      operands);
}

// Cuts the second item of a pair off from the gradient. A seed of zero would not do that, since
// zero times an infinite derivative is NaN.
Tree StopAuxGradient(Emitter& emitter, const Tree& pair) {
  const Tree aux = emitter.Part(pair, 1);
  std::vector<Operand> leaves = LeavesOf(emitter, aux);
  for (Operand& leaf : leaves) {
    if (!ssa::IsDifferentiable(leaf.type) || leaf.type.parts().holds_reference) continue;
    leaf = emitter.Add(
        {.primitive = emitter.Find(ops::PrimitiveId::kStopGradient), .operands = {leaf}},
        leaf.type);
  }
  return Tree::Of(pair.type, {emitter.Part(pair, 0), TreeOf(emitter, aux.type, leaves)});
}

}  // namespace

Tree SpecializeTransform(const TransformSite& site) {
  switch (site.step.primitive->id) {
    case ops::PrimitiveId::kJvp:
      return Jvp(site);
    case ops::PrimitiveId::kVmap:
      return Vmap(site);
    case ops::PrimitiveId::kCheckpoint:
      return Checkpoint(site);
    default:
      return CustomGradient(site);
  }
}

// The subject takes the captures of the function as arguments, even constant ones.
Tree SpecializeDifferentiation(const TransformSite& site, Backprops& backprops) {
  Emitter& emitter = site.emitter;
  ssa::Module& module = emitter.module();
  const Value backpropagator = site.type.items()[1];
  const CallableId callable = backpropagator.functions().front();
  const std::vector<Value>& cells = emitter.layout().solution().callables[callable].captures;
  const Value type = cells[kPrimalResult];
  std::vector<Tree> inputs = {emitter.Coerce(site.operands.front(), cells[kPrimalFunction])};
  for (size_t i = 1; i < site.operands.size(); ++i) {
    inputs.push_back(emitter.Coerce(site.operands[i], cells[kPrimalArguments + i - 1]));
  }

  Subject subject(site, TypesOf(inputs));
  std::vector<Value> result_types = LeafTypesOf(emitter, type);
  const ssa::FunctionId function = module.AddFunction(
      site.function_name, site.step.location,
      module.AddCalleeSet(ssa::Selection::kDirect, ssa::TypesOf(subject.parameters), result_types));
  Emitter& inner = subject.emitter;
  Tree y = site.call(inner, subject.inputs);
  if (HasAux(site.step, TypesOf(site.captures))) y = StopAuxGradient(inner, y);
  module.functions[function].block = inner.Finish(subject.parameters, LeavesOf(inner, y));

  const ssa::CalleeSetId pullback = backprops.PullbackOf(callable);
  module.callee_sets[pullback].pending->subject = function;
  module.callee_sets[pullback].pending->subject_name = site.subject_name;
  result_types.push_back(cells[kPullback]);
  const std::vector<Operand> results = emitter.EmitCall(
      ssa::Opcode::kTransform, pullback, emitter.Flatten(inputs, kSplitEverything), result_types);
  const Tree result = TreeOf(emitter, type, results);
  std::vector<Tree> captures = {{cells[kPullback], results.back()}, inputs.front(), result};
  captures.insert(captures.end(), inputs.begin() + 1, inputs.end());
  return Tree::Of(emitter.lattice().Tuple({type, backpropagator}),
                  {result, emitter.MakeClosure(backpropagator, std::move(captures))});
}

}  // namespace hypha::pipeline
