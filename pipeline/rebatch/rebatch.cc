// The batch is changed in three steps.
//
// 1. A probe follows the batch through the model, and finds the Reshapes and slices that hold it.
// 2. Where a call still fails, the fills that it is computed from are tried one by one.
// 3. The rewritten model is analyzed at the new size. A failure there is a refusal, and a constant
//    that may still hold the old size is a warning.
//
// An ONNX model for one sample that is refused in this way is mapped over the samples instead.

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

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/type.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "pipeline/rebatch/arguments.h"
#include "pipeline/rebatch/each_sample.h"
#include "pipeline/rebatch/fills.h"
#include "pipeline/rebatch/onnx_sizes.h"
#include "pipeline/rebatch/probe.h"
#include "pipeline/rebatch/stale_constants.h"

namespace hypha::pipeline {
namespace {

// Each fill that is tried costs an analysis of the model.
constexpr size_t kMaxFillsTriedForOneCall = 64;
constexpr int kMaxProbes = 2000;
constexpr int kElementsShown = 8;

class Rebatcher {
 public:
  Rebatcher(const ir::Module& module, ir::GraphId entry, const ops::Registry& registry,
            ir::Dim size)
      : builder_(module), entry_(entry), registry_(registry), size_(std::move(size)) {}

  absl::StatusOr<Rebatched> Run() && {
    HYPHA_ASSIGN_OR_RETURN(const std::optional<int64_t> old_batch, FindOldBatch());
    if (old_batch && size_ != *old_batch) {
      old_batch_ = *old_batch;
      before_ = Analyze(std::make_shared<ir::Module>(module_), registry_, {.entry = entry_});
      if (const absl::Status refusal = Rewrite(); !refusal.ok()) return MapOrRefuse(refusal);
    }
    SetBatch(module_, entry_, size_);
    return Rebatched{.module = std::move(builder_).Finish(), .warnings = std::move(warnings_)};
  }

 private:
  absl::Status Rewrite() {
    RestateOnnxSizes(builder_, [&](ir::NodeId id) {
      const std::vector<ir::Type> types = ExportedTypes(id);
      return types.size() == 1 ? types.front() : ir::Type();
    });
    exported_ = module_;
    RelaxAnnotations(old_batch_);
    const Probed probed = FollowBatch();
    if (const std::optional<Refusal>& refusal = probed.refusal) {
      return FailAt(refusal->node, refusal->message, refusal->hint);
    }
    HYPHA_RETURN_IF_ERROR(ApplyFills());
    for (const auto& [id, edits] : probed.edits) HYPHA_RETURN_IF_ERROR(ApplyEdit(id, edits));
    // A named batch is tried as a number, because analysis would accept a size that still holds the
    // old batch as a condition on the name, or as a broadcast.
    return TryBatch(size_.is_constant() ? size_.value() : old_batch_ + 1);
  }

  // A model that draws random numbers is not mapped, since every sample would draw the same ones.
  absl::StatusOr<Rebatched> MapOrRefuse(const absl::Status& refusal) {
    if (old_batch_ != 1 || !before_.ok() || !IsFromOnnx(before_->module()) ||
        std::ranges::count(module_.primitives, "onnx.RandomUniform.key") != 0) {
      return refusal;
    }
    std::optional<ir::Module> mapped = MapOverSamples(*before_, size_);
    if (!mapped) return refusal;
    const ir::Diagnostic reason = ir::DiagnosticsOf(refusal).front();
    const ir::Diagnostic warning = {
        .place = reason.place,
        .message = "the model now computes each sample on its own: " + reason.message,
        .severity = ir::Diagnostic::Severity::kWarning};
    return Rebatched{.module = *std::move(mapped), .warnings = {warning}};
  }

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

  Probed Probe(const std::set<Fill>& fills) {
    ++probe_count_;
    return ProbeBatch(module_, entry_, registry_, old_batch_, size_, fills);
  }

  // The node and all that it is computed from in its graph, nearest first.
  std::vector<ir::NodeId> Ancestry(ir::NodeId id) const {
    std::vector<ir::NodeId> nodes = {id};
    std::set<ir::NodeId> seen;
    for (size_t next = 0; next < nodes.size(); ++next) {
      for (const ir::Operand argument : module_.nodes[nodes[next]].arguments) {
        if (argument.kind == ir::OperandKind::kNode && seen.insert(argument.index).second) {
          nodes.push_back(argument.index);
        }
      }
    }
    return nodes;
  }

  // Lists the sets of fills to try. Each fill comes alone first, and then with all others of its
  // call on the same axis, since the two states of an LSTM must change together.
  std::vector<std::vector<Fill>> Candidates(const std::vector<ir::NodeId>& nodes) {
    std::vector<std::vector<Fill>> candidates;
    for (const ir::NodeId id : nodes) {
      if (candidates.size() >= kMaxFillsTriedForOneCall) break;
      std::map<int, std::vector<Fill>> by_axis;
      for (const Fill& fill : FindFills(module_, id, old_batch_, names_)) {
        if (fills_.contains(fill)) continue;
        candidates.push_back({fill});
        by_axis[fill.axis].push_back(fill);
      }
      for (const auto& [axis, fills] : by_axis) {
        if (fills.size() > 1) candidates.push_back(fills);
      }
    }
    return candidates;
  }

  // A fill is shown to hold the batch when a call fails without its rewrite, and passes with it.
  std::optional<Probed> Mend(ir::NodeId failure) {
    const std::vector<ir::NodeId> nodes = Ancestry(failure);
    for (const std::vector<Fill>& candidate : Candidates(nodes)) {
      if (probe_count_ >= kMaxProbes) break;
      std::set<Fill> fills = fills_;
      fills.insert(candidate.begin(), candidate.end());
      Probed probed = Probe(fills);
      if (std::ranges::none_of(nodes,
                               [&](ir::NodeId id) { return probed.failures.contains(id); })) {
        fills_ = std::move(fills);
        return probed;
      }
    }
    return std::nullopt;
  }

  // A failure that no fill mends is left to TryBatch, whose message shows numbers instead of a
  // name.
  Probed FollowBatch() {
    Probed probed = Probe(fills_);
    while (!probed.refusal && !probed.failures.empty()) {
      std::optional<Probed> mended = Mend(*probed.failures.begin());
      if (!mended) break;
      probed = *std::move(mended);
    }
    return probed;
  }

  void Report(ir::NodeId id, std::string message) {
    warnings_.push_back({.place = module_.source->Resolve(module_.nodes[id].location),
                         .message = std::move(message),
                         .severity = ir::Diagnostic::Severity::kWarning});
  }

  bool SeesEntry(ir::GraphId graph) const {
    while (graph != entry_ && graph != ir::kNoGraph) graph = module_.graphs[graph].parent;
    return graph == entry_;
  }

  absl::Status ApplyFills() {
    const std::vector<ir::NodeId>& inputs = module_.graphs[entry_].parameters;
    const auto input = std::ranges::find_if(inputs, [&](ir::NodeId id) {
      const ir::Type& type = module_.nodes[id].annotation.type;
      return type.kind() == ir::TypeKind::kTensor && !type.shape().dims().empty();
    });
    for (const Fill& fill : fills_) {
      const ir::Node& node = module_.nodes[fill.node];
      if (!size_.is_constant() && (input == inputs.end() || !SeesEntry(node.graph))) {
        return FailAt(fill.node, "this holds the batch size, and cannot see an input that has it",
                      "make the new batch size a number");
      }
      const ir::Operand argument = node.arguments[fill.argument];
      const ir::Literal* literal = LiteralOf(module_, argument);
      const std::string what =
          literal != nullptr ? "constant " + literal->ToString(kElementsShown)
                             : "weight " + ir::QuoteString(module_.weights[argument.index].name);
      Report(fill.node,
             absl::StrCat("size ", fill.axis, " of the ", what, " now follows the batch"));
    }
    RewriteFills(builder_, fills_, old_batch_, [&](ir::GraphId graph) {
      if (size_.is_constant()) return builder_.AddLiteral(ir::Literal::Int(size_.value()));
      const ir::Operand shape = builder_.Call(graph, "Shape", {ir::Operand::OfNode(*input)});
      return builder_.Call(graph, "TupleGetItem",
                           {shape, builder_.AddLiteral(ir::Literal::Int(0))});
    });
    return absl::OkStatus();
  }

  absl::Status ApplyEdit(ir::NodeId id, const std::vector<Edit>& edits) {
    if (std::ranges::all_of(edits, [](const Edit& edit) { return edit.before == edit.after; })) {
      return absl::OkStatus();
    }
    ir::Node& node = module_.nodes[id];
    const std::string_view op = OperatorOf(module_, node);
    if (edits.size() > 1) {
      return FailAt(id,
                    absl::StrCat("cannot rewrite this ", op, ": its calls need different shapes"),
                    "give it a shape with -1 where the batch is");
    }
    const auto& [parameter, before, after] = edits.front();
    const std::vector<std::string_view> names = names_.Of(module_, node);
    const auto position = std::ranges::find(names, parameter) - names.begin();
    if (position == std::ssize(names)) {
      node.arguments.emplace_back();
      node.keywords.push_back(parameter);
    }
    node.arguments[position] = builder_.AddLiteral(after);
    const std::string link = op == "Reshape" ? " to " : absl::StrCat(" with ", parameter, " ");
    Report(id, absl::StrCat(op, link, before.ToString(), " is now", link, after.ToString()));
    return absl::OkStatus();
  }

  absl::Status TryBatch(int64_t batch) {
    auto trial = std::make_shared<ir::Module>(module_);
    SetBatch(*trial, entry_, batch);
    const absl::StatusOr<Analysis> now = Analyze(std::move(trial), registry_, {.entry = entry_});
    if (now.ok()) {
      HYPHA_RETURN_IF_ERROR(CheckNoSampleIsPicked(*now));
      ReportStaleConstants(*now);
      return absl::OkStatus();
    }
    std::vector<ir::Diagnostic> errors = ir::DiagnosticsOf(now.status());
    errors[0].message = absl::StrCat("cannot change the batch from ", old_batch_, " to ", batch,
                                     " by rewriting shapes alone: ", errors[0].message);
    errors[0].hint = "write the program out as text, and change this call";
    return ir::ErrorStatus(errors);
  }

  // Exporters to ONNX fold the numbers of the samples into indices, which no longer reach them all.
  absl::Status CheckNoSampleIsPicked(const Analysis& now) const {
    // A Slice with constant bounds has been restated as a StridedSlice.
    constexpr std::string_view kPickers[] = {"CenterCropPad",  "Compress", "Gather",
                                             "GatherElements", "GatherND", "Resize",
                                             "SequenceAt",     "Slice",    "StridedSlice"};
    if (!IsFromOnnx(module_)) return absl::OkStatus();
    const auto follows_batch = [&](ir::Operand value) {
      if (value.kind != ir::OperandKind::kNode) return false;
      const std::vector<ir::Type> before = ExportedTypes(value.index);
      return before.empty() || before != now.TypesOf(value.index);
    };
    for (ir::NodeId id = 0; id < std::ssize(module_.nodes); ++id) {
      const ir::Node& node = module_.nodes[id];
      const std::string_view op = OperatorOf(module_, node);
      const bool writes = op.starts_with("Scatter");
      const bool reads = std::ranges::count(kPickers, op) != 0;
      if (!(writes || reads) || node.arguments.size() < 2) continue;
      if (follows_batch(node.arguments[0]) && !follows_batch(node.arguments[1]) &&
          (writes || !follows_batch(ir::Operand::OfNode(id)))) {
        return FailAt(id, absl::StrCat("this ", op, " reaches only the samples of the old batch"),
                      "export the model with its first size open");
      }
    }
    return absl::OkStatus();
  }

  std::vector<ir::Type> ExportedTypes(ir::NodeId id) const {
    const bool is_known = before_.ok() && id < std::ssize(before_->module().nodes);
    return is_known ? before_->TypesOf(id) : std::vector<ir::Type>();
  }

  void ReportStaleConstants(const Analysis& now) {
    const auto exported_type = [&](ir::NodeId id) {
      const std::vector<ir::Type> types = ExportedTypes(id);
      return types.empty() ? exported_.nodes[id].annotation.type : types.front();
    };
    for (ir::Diagnostic& warning : FindStaleConstants(exported_, exported_type, now, registry_)) {
      warnings_.push_back(std::move(warning));
    }
  }

  ir::Module exported_;
  absl::StatusOr<Analysis> before_;  // At the exported sizes.
  ir::Builder builder_;
  ir::Module& module_ = builder_.module();
  ir::GraphId entry_;
  const ops::Registry& registry_;
  ArgumentNames names_{registry_};
  ir::Dim size_;
  int64_t old_batch_ = 0;
  std::set<Fill> fills_;
  int probe_count_ = 0;
  std::vector<ir::Diagnostic> warnings_;
};

}  // namespace

absl::StatusOr<Rebatched> Rebatch(const ir::Module& module, ir::GraphId entry, const ir::Dim& size,
                                  const ops::Registry& registry) {
  if (size.is_constant() ? size.value() < 1 : !size.name()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a batch size is a positive number or a name, not ", size.ToString()));
  }
  return Rebatcher(module, entry, registry, size).Run();
}

}  // namespace hypha::pipeline
