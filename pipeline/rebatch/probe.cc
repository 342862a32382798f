#include "pipeline/rebatch/probe.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/limits.h"
#include "ir/tensor.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/indexing/signatures.h"
#include "pipeline/driver.h"
#include "pipeline/rebatch/batch_axis.h"

namespace hypha::pipeline {
namespace {

using Sizes = std::vector<int64_t>;

// This must differ from the model's own named sizes, among which "batch" is common.
constexpr std::string_view kProbeName = "hypha_probed_batch";
constexpr char kBatchPrimitive[] = "ProbedBatch";
constexpr char kCallParameter[] = "call";  // An extra last argument, which says which node calls.
// The size that Reshape works out, and that takes a Slice to the end.
constexpr int64_t kOpen = -1;

bool HoldsBatch(const ir::Dim& size) { return std::ranges::count(size.Names(), kProbeName) > 0; }

std::string Spell(const Sizes& sizes) { return ir::Literal::Ints(sizes).ToString(); }

std::optional<Sizes> Constants(ops::Value value) {
  const std::optional<ops::Integers> given = ops::AsIntegers(value);
  return given ? given->Constants() : std::nullopt;
}

class Probe {
 public:
  // The probe uses a batch that is larger than the old one, so that each constant that holds the
  // old batch makes a call fail.
  Probe(int64_t old_batch, ir::Dim new_batch)
      : old_batch_(old_batch),
        new_batch_(std::move(new_batch)),
        batch_(ir::Dim::Named(kProbeName) + (old_batch + 1)) {}

  const ir::Dim& batch() const { return batch_; }
  Probed& result() { return result_; }

  ops::Value Reshape(const ops::Primitive& original, ops::Call& call) {
    const std::optional<Sizes> target = Constants(call[1]);
    if (call[0].Is(ops::Kind::kTensor)) NoteOrder(call[0].shape());
    if (!target || !IsProbed(call)) return original.infer(call);
    const std::optional<int> axis = FindBatch(call, *target);
    if (call.failed()) return ops::UnlessFailed(call, call[0]);
    if (!axis || (*target)[*axis] == kOpen)
      return InferWith(original, call, 1, ir::Literal::Ints(*target));
    const ir::Shape shape = ResultShape(call[0].shape(), *target, *axis);
    Record(call, {"shape", ir::Literal::Ints(*target),
                  ir::Literal::Ints(NewTarget(call, *target, *axis, shape))});
    return ops::TensorResult(call, call[0].dtype(), shape);
  }

  // A slice that spans the old batch spans the new one.
  ops::Value Slice(const ops::Primitive& original, ops::Call& call) {
    const std::optional<Sizes> begin = Constants(call[1]);
    std::optional<Sizes> sizes = Constants(call[2]);
    if (!begin || !sizes || !IsProbed(call)) return original.infer(call);
    for (size_t axis = 0; axis < std::min(begin->size(), sizes->size()); ++axis) {
      if ((*begin)[axis] == 0 && IsOldEnd(call[0], axis, (*sizes)[axis])) (*sizes)[axis] = kOpen;
    }
    return InferWith(original, call, 2, ir::Literal::Ints(*sizes));
  }

  ops::Value StridedSlice(const ops::Primitive& original, ops::Call& call) {
    constexpr ops::SubscriptOptions kAt = ops::kStridedSlice.options;
    std::vector<Sizes> options(kAt.shrink_axis_mask + 1);
    for (int i = kAt.begin; i <= kAt.shrink_axis_mask; ++i)
      options[i] = Constants(call[i]).value_or(Sizes());
    const auto is_single = [](const Sizes& mask) { return mask.size() == 1; };
    if (!IsProbed(call) ||
        !std::all_of(options.begin() + kAt.begin_mask, options.end(), is_single) ||
        options[kAt.ellipsis_mask][0] != 0 || options[kAt.new_axis_mask][0] != 0) {
      return original.infer(call);
    }
    int64_t end_mask = options[kAt.end_mask][0];
    const size_t count = std::min({options[kAt.begin].size(), options[kAt.end].size(),
                                   options[kAt.strides].size(), size_t{ir::kMaxRank - 1}});
    for (size_t axis = 0; axis < count; ++axis) {
      const int64_t bit = int64_t{1} << axis;
      const bool is_from_start =
          options[kAt.begin][axis] == 0 || (options[kAt.begin_mask][0] & bit) != 0;
      if (is_from_start && options[kAt.strides][axis] > 0 &&
          (options[kAt.shrink_axis_mask][0] & bit) == 0 &&
          IsOldEnd(call[0], axis, options[kAt.end][axis])) {
        end_mask |= bit;
      }
    }
    return InferWith(original, call, kAt.end_mask, ir::Literal::Int(end_mask));
  }

 private:
  // The calls inside a composite have no node, and so cannot be rewritten.
  static bool IsProbed(const ops::Call& call) {
    return call[0].Is(ops::Kind::kTensor) && call.arguments().back().AsDim().is_constant();
  }
  static ir::NodeId NodeOf(const ops::Call& call) {
    return static_cast<ir::NodeId>(call.arguments().back().AsDim().value());
  }

  // The batch here is its name plus `old_batch_ + 1`, so -1 for the name gives the old batch.
  ir::Dim AsExported(const ir::Dim& size) const {
    return size.Substitute({{std::string(kProbeName), -1}});
  }

  bool IsOldEnd(ops::Value x, size_t axis, int64_t end) const {
    const std::vector<ir::Dim>& sizes = x.shape().dims();
    return axis < sizes.size() && HoldsBatch(sizes[axis]) && AsExported(sizes[axis]) == end;
  }

  void Record(const ops::Call& call, Edit edit) {
    std::vector<Edit>& edits = result_.edits[NodeOf(call)];
    if (std::ranges::count(edits, edit) == 0) edits.push_back(std::move(edit));
  }

  // Records a new value for one argument, and infers the call with it.
  ops::Value InferWith(const ops::Primitive& original, ops::Call& call, int index,
                       const ir::Literal& value) {
    const Sizes given = *Constants(call[index]);
    const bool is_list = value.kind() == ir::LiteralKind::kTuple;
    Record(call, {original.params[index].name,
                  is_list ? ir::Literal::Ints(given) : ir::Literal::Int(given[0]), value});
    std::vector<ops::Value> arguments(call.arguments().begin(), call.arguments().end() - 1);
    arguments[index] = call.lattice().Constant(value);
    ops::Call changed(original, arguments, call.lattice());
    const ops::Value result = original.infer(changed);
    return changed.failed() ? call.Fail(changed.failure()->message) : result;
  }

  // Once other sizes come before the batch, a merged axis may no longer hold sample after sample.
  void NoteOrder(const ir::Shape& shape) {
    const auto holder = std::ranges::find_if(shape.dims(), HoldsBatch);
    if (holder == shape.dims().end()) return;
    is_batch_outermost_ &=
        std::all_of(shape.dims().begin(), holder, [](const ir::Dim& size) { return size == 1; });
  }

  void RefuseCall(ops::Call& call, const std::string& message, std::string hint) {
    call.Fail(message);
    if (!result_.refusal)
      result_.refusal = {NodeOf(call), call.failure()->message, std::move(hint)};
  }

  // Nothing when the target does not hold the batch. Fails the call when that is not clear.
  std::optional<int> FindBatch(ops::Call& call, const Sizes& target) {
    const std::vector<ir::Dim>& sizes = call[0].shape().dims();
    const auto holder = std::ranges::find_if(sizes, HoldsBatch);
    const bool starts_with_batch = !target.empty() && target[0] == old_batch_;
    if (holder == sizes.end()) {
      if (!starts_with_batch || call[0].shape().is_static()) return std::nullopt;
      return Refuse(call, target, "the sizes of its input are not all known");
    }
    if (std::ranges::count_if(sizes, HoldsBatch) > 1) {
      return Refuse(call, target, "its input has the batch in several axes");
    }
    if (starts_with_batch && sizes[0] == batch_) return 0;

    const std::optional<std::vector<int>> axes =
        CandidateAxes(call[0].shape(), holder - sizes.begin(), target);
    if (axes && axes->size() == 1) return axes->front();
    const auto is_open = [&](int axis) { return target[axis] == kOpen; };
    // A -1 that merely equals the batch must not be taken for it, or samples would mix.
    if (axes && !axes->empty() && is_open(axes->front()) && is_batch_outermost_)
      return std::nullopt;
    if (axes && axes->size() > 1)
      return Refuse(call, target, "several of these sizes could hold it");
    if (std::ranges::count(target, kOpen) > 0) return std::nullopt;
    return Refuse(call, target, "none of these sizes keeps the samples apart");
  }

  // Nothing unless the exported sizes are known, and fit the target.
  std::optional<std::vector<int>> CandidateAxes(const ir::Shape& input, int64_t holder,
                                                Sizes target) const {
    const ir::Dim count = AsExported(input.ElementCount());
    const auto open = std::ranges::find(target, kOpen);
    if (open != target.end()) *open = 1;
    const int64_t rest = ir::CheckedElementCount(target).value_or(0);
    if (!count.is_constant() || count.value() <= 0 || rest == 0) return std::nullopt;
    if (open != target.end()) *open = count.value() / rest;
    if (ir::CheckedElementCount(target) != count.value()) return std::nullopt;
    BatchPosition position = {.batch = old_batch_, .size = AsExported(input[holder]).value()};
    for (int axis = 0; axis < holder; ++axis) position.before *= input[axis].value();
    return BatchAxes(position, target);
  }

  std::nullopt_t Refuse(ops::Call& call, const Sizes& target, std::string_view reason) {
    const ir::Type input = WithSizes(call[0].type(), [&](std::vector<ir::Dim>& sizes) {
      for (ir::Dim& size : sizes) size = AsExported(size);
    });
    RefuseCall(
        call,
        absl::StrCat("cannot tell where the batch of ", old_batch_, " goes when ",
                     input.ToShortString(), " is given the shape ", Spell(target), ": ", reason),
        "write the program out as text, and put -1 where the batch is");
    return std::nullopt;
  }

  ir::Shape ResultShape(const ir::Shape& input, const Sizes& target, int axis) const {
    std::vector<ir::Dim> sizes(target.begin(), target.end());
    sizes[axis] = batch_ * (target[axis] / old_batch_);
    if (const auto open = std::ranges::find(sizes, ir::Dim(kOpen)); open != sizes.end()) {
      *open = 1;
      *open = ExactDiv(input.ElementCount(), ir::Shape(sizes).ElementCount()).value_or(ir::Dim());
    }
    return ir::Shape(std::move(sizes));
  }

  // A named batch is left for Reshape to work out, so every other size must be a number.
  Sizes NewTarget(ops::Call& call, Sizes target, int axis, const ir::Shape& shape) {
    const ir::Dim size = new_batch_ * (target[axis] / old_batch_);
    const auto open = std::ranges::find(target, kOpen);
    if (!size.is_constant() && open != target.end()) {
      const ir::Dim& worked_out = shape[static_cast<int>(open - target.begin())];
      if (!worked_out.is_constant()) {
        RefuseCall(
            call,
            absl::StrCat("the shape ", Spell(target), " would need a second -1 for the batch"),
            "make the new batch size a number");
      }
      *open = worked_out.value();
    }
    target[axis] = size.is_constant() ? size.value() : kOpen;
    return target;
  }

  int64_t old_batch_;
  ir::Dim new_batch_;
  ir::Dim batch_;
  bool is_batch_outermost_ = true;
  Probed result_;
};

using ProbingRule = ops::Value (Probe::*)(const ops::Primitive&, ops::Call&);

ProbingRule ProbingRuleFor(std::string_view primitive) {
  if (primitive == "Reshape") return &Probe::Reshape;
  if (primitive == "Slice") return &Probe::Slice;
  return primitive == "StridedSlice" ? &Probe::StridedSlice : nullptr;
}

ops::Registry ProbingRegistry(const ops::Registry& given, Probe& probe) {
  ops::Registry registry;
  for (const ops::Primitive* original : given.All()) {
    ops::Primitive primitive = *original;
    if (const ProbingRule rule = ProbingRuleFor(primitive.name)) {
      primitive.params.emplace_back(kCallParameter, ir::Literal());
      primitive.infer = [&probe, rule, original](ops::Call& call) {
        return (probe.*rule)(*original, call);
      };
    }
    registry.Add(std::move(primitive));
  }
  if (registry.Find(kBatchPrimitive) == nullptr) {
    registry.Add({.name = kBatchPrimitive, .infer = [&probe](ops::Call& call) {
                    return call.lattice().Size(probe.batch());
                  }});
  }
  return registry;
}

}  // namespace

ir::Type WithSizes(const ir::Type& type, absl::FunctionRef<void(std::vector<ir::Dim>&)> change) {
  if (type.kind() == ir::TypeKind::kTuple) {
    std::vector<ir::Type> items = type.items();
    for (ir::Type& item : items) item = WithSizes(item, change);
    return ir::Type::Tuple(std::move(items));
  }
  if (type.kind() != ir::TypeKind::kTensor || type.shape().dims().empty()) return type;
  std::vector<ir::Dim> sizes = type.shape().dims();
  change(sizes);
  return ir::Type::Tensor(type.dtype(), ir::Shape(std::move(sizes)));
}

void SetBatch(ir::Module& module, ir::GraphId entry, const ir::Dim& size) {
  for (const ir::NodeId id : module.graphs[entry].parameters) {
    ir::Type& type = module.nodes[id].annotation.type;
    type = WithSizes(type, [&](std::vector<ir::Dim>& sizes) { sizes[0] = size; });
  }
}

Probed ProbeBatch(const ir::Module& module, ir::GraphId entry, const ops::Registry& registry,
                  int64_t old_batch, const ir::Dim& new_batch, const std::set<Fill>& fills) {
  Probe probe(old_batch, new_batch);
  ir::Builder builder(module);
  SetBatch(builder.module(), entry, probe.batch());
  // The place of each node is its number, so that an error says which node failed.
  auto source = std::make_shared<ir::Source>();
  for (ir::NodeId id = 0; id < std::ssize(module.nodes); ++id) {
    ir::Node& node = builder.module().nodes[id];
    node.location = {static_cast<uint32_t>(id)};
    source->nodes.push_back(absl::StrCat(id));
    if (OperatorOf(module, node).empty() ||
        ProbingRuleFor(module.primitives[node.callee.index]) == nullptr)
      continue;
    node.arguments.push_back(builder.AddLiteral(ir::Literal::Int(id)));
    node.keywords.emplace_back(kCallParameter);
  }
  for (ir::Graph& graph : builder.module().graphs) graph.location = graph.result_location = {};
  for (ir::Weight& weight : builder.module().weights) weight.location = {};
  builder.module().source = source;
  RewriteFills(builder, fills, old_batch,
               [&](ir::GraphId graph) { return builder.Call(graph, kBatchPrimitive, {}); });

  const absl::Status status = Analyze(std::make_shared<ir::Module>(std::move(builder).Finish()),
                                      ProbingRegistry(registry, probe), {.entry = entry})
                                  .status();
  for (const ir::Diagnostic& error :
       status.ok() ? std::vector<ir::Diagnostic>() : ir::DiagnosticsOf(status)) {
    ir::NodeId id = 0;
    if (error.severity == ir::Diagnostic::Severity::kError &&
        absl::SimpleAtoi(error.place.node, &id)) {
      probe.result().failures.insert(id);
    }
  }
  return std::move(probe.result());
}

}  // namespace hypha::pipeline
