// The model is analyzed once with a name for its batch size, under a rule for Reshape that follows
// the batch into each constant target and records how that must change. The rewritten model is then
// analyzed at another batch size, which finds whatever else holds the old one.

#include "pipeline/rebatch/rebatch.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/binding.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "pipeline/rebatch/batch_axis.h"

namespace hypha::pipeline {
namespace {

using Sizes = std::vector<int64_t>;

constexpr std::string_view kReshape = "Reshape";
constexpr std::string_view kProbeName = "batch";
constexpr int64_t kOpen = -1;  // The size that Reshape works out.

// The batch while it is followed. It is not 1, so that no rule takes it for a size that broadcasts
// or is squeezed away.
constexpr int64_t kLeastProbedBatch = 2;
ir::Dim ProbedBatch() { return ir::Dim::Named(kProbeName) + kLeastProbedBatch; }

bool HoldsBatch(const ir::Dim& size) { return std::ranges::count(size.Names(), kProbeName) > 0; }

std::string Spell(const Sizes& sizes) { return ir::Literal::Ints(sizes).ToString(); }

using SizesChange = absl::FunctionRef<void(std::vector<ir::Dim>&)>;

// Applies `change` to each tensor of rank 1 or more.
ir::Type WithSizes(const ir::Type& type, SizesChange change) {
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

// Follows the batch through each Reshape, as analysis reaches it.
class Probe {
 public:
  // For each call, the pairs of old and new target that it was seen with.
  using Targets = std::map<ir::NodeId, std::set<std::pair<Sizes, Sizes>>>;

  Probe(const ops::Primitive& reshape, int64_t old_batch, ir::Dim new_batch)
      : reshape_(reshape), old_batch_(old_batch), new_batch_(std::move(new_batch)) {}

  // The third argument says which call this is.
  ops::Value Infer(ops::Call& call) {
    const std::optional<ops::Integers> given = ops::AsIntegers(call[1]);
    const std::optional<Sizes> target = given ? given->Constants() : std::nullopt;
    if (!target || !call[0].Is(ops::Kind::kTensor) || !call[2].AsDim().is_constant()) {
      return reshape_.infer(call);
    }
    auto& seen = targets_[static_cast<ir::NodeId>(call[2].AsDim().value())];
    const std::optional<int> axis = FindBatch(call, *target);
    if (call.failed()) return ops::UnlessFailed(call, call[0]);
    if (!axis || (*target)[*axis] == kOpen) {
      seen.emplace(*target, *target);
      return reshape_.infer(call);
    }
    const ir::Shape shape = ResultShape(call[0].shape(), *target, *axis);
    seen.emplace(*target, NewTarget(call, *target, *axis, shape));
    return ops::TensorResult(call, call[0].dtype(), shape);
  }

  const Targets& targets() const { return targets_; }
  bool has_refused() const { return has_refused_; }

 private:
  ir::Dim AsExported(const ir::Dim& size) const {
    return size.Substitute({{std::string(kProbeName), old_batch_ - kLeastProbedBatch}});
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
    if (starts_with_batch && sizes[0] == ProbedBatch()) return 0;

    const std::optional<std::vector<int>> axes =
        CandidateAxes(call[0].shape(), holder - sizes.begin(), target);
    if (axes && axes->size() == 1) return axes->front();
    const auto is_open = [&](int axis) { return target[axis] == kOpen; };
    if (axes && std::ranges::any_of(*axes, is_open)) return std::nullopt;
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
    has_refused_ = true;
    const ir::Type input = WithSizes(call[0].type(), [&](std::vector<ir::Dim>& sizes) {
      for (ir::Dim& size : sizes) size = AsExported(size);
    });
    call.Fail(
        absl::StrCat("cannot tell where the batch of ", old_batch_, " goes when ",
                     input.ToShortString(), " is given the shape ", Spell(target), ": ", reason),
        {}, "write the program out as text, and put -1 where the batch is");
    return std::nullopt;
  }

  ir::Shape ResultShape(const ir::Shape& input, const Sizes& target, int axis) const {
    std::vector<ir::Dim> sizes(target.begin(), target.end());
    sizes[axis] = ProbedBatch() * (target[axis] / old_batch_);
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
        has_refused_ = true;
        call.Fail(
            absl::StrCat("the shape ", Spell(target), " would need a second -1 for the batch"), {},
            "make the new batch size a number");
      }
      *open = worked_out.value();
    }
    target[axis] = size.is_constant() ? size.value() : kOpen;
    return target;
  }

  const ops::Primitive& reshape_;
  int64_t old_batch_;
  ir::Dim new_batch_;
  Targets targets_;
  bool has_refused_ = false;
};

class Rebatcher {
 public:
  Rebatcher(ir::Module module, ir::GraphId entry, const ops::Registry& registry)
      : module_(std::move(module)), entry_(entry), registry_(registry) {}

  absl::StatusOr<Rebatched> Run(const ir::Dim& size) && {
    HYPHA_ASSIGN_OR_RETURN(const std::optional<int64_t> old_batch, FindOldBatch());
    if (old_batch && size != *old_batch) {
      RelaxAnnotations(*old_batch);
      HYPHA_RETURN_IF_ERROR(RewriteReshapes(*old_batch, size));
      // With a name, a size that still pins the batch may pass for a condition or a broadcast.
      HYPHA_RETURN_IF_ERROR(
          TryBatch(size.is_constant() ? size.value() : *old_batch + 1, *old_batch));
    }
    SetBatch(module_, size);
    return Rebatched{.module = std::move(module_), .rewrites = std::move(rewrites_)};
  }

 private:
  absl::Status FailAt(ir::NodeId node, std::string message, std::string hint = "") const {
    return ir::ErrorAt(*module_.source, module_.nodes[node].location, std::move(message),
                       std::move(hint));
  }

  // Nothing when no input has a number for its first size.
  absl::StatusOr<std::optional<int64_t>> FindOldBatch() const {
    bool has_tensor = false;
    std::set<int64_t> batches;
    for (const ir::NodeId id : module_.graphs[entry_].parameters) {
      WithSizes(module_.nodes[id].annotation.type, [&](std::vector<ir::Dim>& sizes) {
        has_tensor = true;
        if (sizes[0].is_constant()) batches.insert(sizes[0].value());
      });
      if (batches.size() > 1) {
        return FailAt(id,
                      absl::StrCat("cannot tell the batch size: the inputs start with both ",
                                   *batches.begin(), " and ", *batches.rbegin()),
                      "give each input its type instead, as in x='f32[8,3]'");
      }
      if (batches.contains(0)) return FailAt(id, "cannot follow a batch of size 0");
    }
    if (!has_tensor) {
      return ir::ErrorAt(
          *module_.source, module_.graphs[entry_].location,
          "there is no batch to change: no input is declared a tensor of rank 1 or more");
    }
    return batches.empty() ? std::nullopt : std::optional(*batches.begin());
  }

  void SetBatch(ir::Module& module, const ir::Dim& size) const {
    for (const ir::NodeId id : module.graphs[entry_].parameters) {
      ir::Type& type = module.nodes[id].annotation.type;
      type = WithSizes(type, [&](std::vector<ir::Dim>& sizes) { sizes[0] = size; });
    }
  }

  // An annotation would pin any size that may hold the batch.
  void RelaxAnnotations(int64_t old_batch) {
    const auto relax = [&](ir::Annotation& annotation) {
      if (!annotation.is_binding()) return;
      annotation.role = ir::TypeRole::kDeclared;
      annotation.type = WithSizes(annotation.type, [&](std::vector<ir::Dim>& sizes) {
        for (ir::Dim& size : sizes) {
          if (size.is_constant() && size.value() % old_batch == 0) size = ir::Dim::Unknown();
        }
      });
    };
    for (ir::Node& node : module_.nodes) {
      if (!node.is_parameter || node.graph != entry_) relax(node.annotation);
    }
    for (ir::Graph& graph : module_.graphs) relax(graph.result_annotation);
  }

  bool IsReshape(const ir::Node& node) const {
    return !node.is_parameter && node.callee.kind == ir::OperandKind::kPrimitive &&
           module_.primitives[node.callee.index] == kReshape;
  }

  static ir::Operand AddLiteral(ir::Module& module, ir::Literal literal) {
    module.literals.push_back(std::move(literal));
    return {.kind = ir::OperandKind::kLiteral,
            .index = static_cast<int32_t>(module.literals.size() - 1)};
  }

  absl::Status FollowBatch(Probe& probe) const {
    constexpr char kCallParameter[] = "call";
    ops::Registry registry;
    for (const ops::Primitive* original : registry_.All()) {
      ops::Primitive primitive = *original;
      if (primitive.name == kReshape) {
        primitive.params.emplace_back(kCallParameter, ir::Literal());
        primitive.infer = [&probe](ops::Call& call) { return probe.Infer(call); };
      }
      registry.Add(std::move(primitive));
    }
    auto probed = std::make_shared<ir::Module>(module_);
    SetBatch(*probed, ProbedBatch());
    for (ir::NodeId id = 0; id < std::ssize(probed->nodes); ++id) {
      if (!IsReshape(probed->nodes[id])) continue;
      probed->nodes[id].arguments.push_back(AddLiteral(*probed, ir::Literal::Int(id)));
      probed->nodes[id].keywords.emplace_back(kCallParameter);
    }
    return Analyze(std::move(probed), std::move(registry), {.entry = entry_}).status();
  }

  absl::Status RewriteReshapes(int64_t old_batch, const ir::Dim& size) {
    const ops::Primitive* reshape = registry_.Find(kReshape);
    if (reshape == nullptr) return absl::OkStatus();
    Probe probe(*reshape, old_batch, size);
    // Other failures are left to TryBatch, which words them in numbers.
    const absl::Status status = FollowBatch(probe);
    if (probe.has_refused()) HYPHA_RETURN_IF_ERROR(status);
    for (const auto& [id, targets] : probe.targets()) {
      const auto changed =
          std::ranges::find_if(targets, [](const auto& pair) { return pair.first != pair.second; });
      if (changed == targets.end()) continue;
      if (targets.size() > 1) {
        return FailAt(id, "cannot rewrite this Reshape: its calls need different shapes",
                      "give it a shape with -1 where the batch is");
      }
      ir::Node& node = module_.nodes[id];
      HYPHA_ASSIGN_OR_RETURN(
          const ir::Binding binding,
          ir::BindArguments(kReshape, reshape->params, std::ssize(node.arguments), node.keywords));
      node.arguments[binding.sources[1]] = AddLiteral(module_, ir::Literal::Ints(changed->second));
      rewrites_.push_back({.place = module_.source->Resolve(node.location),
                           .message = absl::StrCat("Reshape to ", Spell(changed->first),
                                                   " is now to ", Spell(changed->second))});
    }
    return absl::OkStatus();
  }

  absl::Status TryBatch(int64_t batch, int64_t old_batch) const {
    auto trial = std::make_shared<ir::Module>(module_);
    SetBatch(*trial, batch);
    const absl::Status status = Analyze(std::move(trial), registry_, {.entry = entry_}).status();
    if (status.ok()) return status;
    std::vector<ir::Diagnostic> errors = ir::DiagnosticsOf(status);
    errors[0].message = absl::StrCat("cannot change the batch from ", old_batch, " to ", batch,
                                     " by rewriting Reshape alone: ", errors[0].message);
    errors[0].hint = "write the program out as text, and change this call";
    return ir::ErrorStatus(errors);
  }

  ir::Module module_;
  ir::GraphId entry_;
  const ops::Registry& registry_;
  std::vector<ir::Note> rewrites_;
};

}  // namespace

absl::StatusOr<Rebatched> Rebatch(const ir::Module& module, ir::GraphId entry, const ir::Dim& size,
                                  const ops::Registry& registry) {
  if (size.is_constant() ? size.value() < 1 : !size.name()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a batch size is a positive number or a name, not ", size.ToString()));
  }
  return Rebatcher(module, entry, registry).Run(size);
}

}  // namespace hypha::pipeline
