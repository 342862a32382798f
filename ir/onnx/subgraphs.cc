// Defines the methods of Importer that check the nodes If, Loop and Scan, and read their subgraphs.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/limits.h"
#include "ir/onnx/importer.h"
#include "ir/spelling.h"

namespace hypha::ir::onnx {
namespace {

// The last opset in which Scan has an axis of samples.
constexpr int64_t kBatchedScanOpset = 8;

// Takes an attribute out, if it is there with this type. One of another type stays, and is refused.
std::optional<Attribute> Take(Attributes& attributes, std::string_view name, int32_t type) {
  const auto found = attributes.find(name);
  if (found == attributes.end() || found->second.value->type() != type) return std::nullopt;
  return attributes.extract(found).mapped();
}

// Gives `count` zeros for a list that is left out, and nothing for one of another length.
std::optional<std::vector<int64_t>> TakeList(Attributes& attributes, std::string_view name,
                                             int64_t count) {
  const std::optional<Attribute> list = Take(attributes, name, proto::Attribute::INTS);
  if (!list) return std::vector<int64_t>(count);
  if (list->value->ints_size() != count) return std::nullopt;
  return std::vector<int64_t>(list->value->ints().begin(), list->value->ints().end());
}

std::optional<std::vector<ScanAxis>> TakeAxes(Attributes& attributes, std::string_view axes_name,
                                              std::string_view directions_name, int64_t count) {
  const auto axes = TakeList(attributes, axes_name, count);
  const auto directions = TakeList(attributes, directions_name, count);
  if (!axes || !directions) return std::nullopt;
  std::vector<ScanAxis> taken;
  for (int64_t i = 0; i < count; ++i) {
    if ((*directions)[i] != 0 && (*directions)[i] != 1) return std::nullopt;
    taken.push_back({(*axes)[i], (*directions)[i] == 1});
  }
  return taken;
}

// A number is a tensor of rank 0, unless the body asks for a vector of one element.
Literal ShapeOfNumber(const proto::ValueInfo& input) {
  const bool is_vector = input.type().tensor_type().shape().dim_size() == 1;
  return Literal::Ints(std::vector<int64_t>(is_vector ? 1 : 0, 1));
}

}  // namespace

std::optional<Subgraph> Importer::ReadSubgraph(Call& call, std::string_view name,
                                               bool is_loop_body) {
  const std::optional<Attribute> attribute = Take(call.attributes, name, proto::Attribute::GRAPH);
  if (!attribute || depth_ >= kMaxNesting || inlined_parts_ > kMaxInlinedParts) {
    Fail(call, !attribute ? absl::StrCat("needs a graph as its attribute ", name)
                          : "lies in too many functions and subgraphs");
    return std::nullopt;
  }
  const proto::Graph& graph = attribute->value->g();
  if (!open_functions_.empty()) {
    inlined_parts_ += graph.input_size() + graph.output_size() + graph.initializer_size() +
                      graph.sparse_initializer_size();
  }
  const Site site = call.site.Nest(std::string(name));
  Scope scope = {.frame = attribute->scope->frame, .enclosing = attribute->scope};
  if (is_loop_body) loop_counters_.push_back(site.Parameter("trip"));
  ReadInitializers(graph, scope, site);
  int input_count = 0;
  for (const proto::ValueInfo& input : graph.input()) {
    // Old files list each initializer as an input too.
    if (scope.values.contains(input.name())) continue;
    Define(scope, input.name(), site.Parameter(input.name()), site.location());
    ++input_count;
  }
  ++depth_;
  ReadNodes(graph.node(), scope, site);
  --depth_;
  if (is_loop_body) loop_counters_.pop_back();
  site.Return(site.Tuple(ReadOutputs(graph, scope, site)));
  return Subgraph{site.AsCallee(), input_count, graph.output_size()};
}

Operands Importer::ReadIf(Call& call) {
  const std::optional<Subgraph> on_true = ReadSubgraph(call, "then_branch", false);
  const auto on_false = on_true ? ReadSubgraph(call, "else_branch", false) : std::nullopt;
  if (!on_true || !on_false) return Operands(call.node.output_size(), none_);
  if (call.inputs.size() != 1 || on_true->input_count + on_false->input_count != 0) {
    return Fail(call, "takes one input, and its branches take none");
  }
  if (on_true->output_count != on_false->output_count) {
    return Fail(call, absl::StrCat("has a branch with ", CountOf(on_true->output_count, "output"),
                                   " and one with ", on_false->output_count));
  }
  return WriteIf(call.site, call.inputs[0], *on_true, *on_false);
}

// The pair (dtype, shape). As in ONNX Runtime, a size that is not known is 0.
std::optional<Operand> Importer::DeclaredType(const proto::ValueInfo& value, const Site& site) {
  const absl::StatusOr<Type> type = DecodeType(value.type(), {});
  if (!type.ok() || !type->shape().has_rank() || !value.type().has_tensor_type()) {
    return std::nullopt;
  }
  Operands sizes;
  for (const proto::Shape::Dimension& size : value.type().tensor_type().shape().dim()) {
    const auto origin = size_origins_.find(size.dim_param());
    if (origin == size_origins_.end()) {
      sizes.push_back(site.Int(std::max<int64_t>(size.dim_value(), 0)));
      continue;
    }
    const auto [input, axis] = origin->second;
    sizes.push_back(site.Call("TupleGetItem", {site.Call("Shape", {input}), site.Int(axis)}));
  }
  return site.Tuple({site.Constant(Literal::OfDType(type->dtype())), site.Tuple(sizes)});
}

Operands Importer::ReadLoop(Call& call) {
  const auto attribute = call.attributes.find("body");
  const proto::Graph* graph =
      attribute == call.attributes.end() ? nullptr : &attribute->second.value->g();
  const std::optional<Subgraph> body = ReadSubgraph(call, "body", true);
  if (!body || graph == nullptr) return Operands(call.node.output_size(), none_);
  if (call.inputs.size() < 2) call.inputs.resize(2, none_);
  const int carried_count = static_cast<int>(call.inputs.size()) - 2;
  if (body->input_count != 2 + carried_count || body->output_count < 1 + carried_count) {
    return Fail(call, absl::StrCat("carries ", CountOf(carried_count, "value"),
                                   ", so its body must have ", 2 + carried_count,
                                   " inputs and at least ", CountOf(1 + carried_count, "output")));
  }
  LoopNode loop = {.limit = call.inputs[0],
                   .condition = call.inputs[1],
                   .initial = {call.inputs.begin() + 2, call.inputs.end()},
                   .is_appended = AppendedSequences(*graph, carried_count),
                   .body = *body,
                   .counter_shape = call.site.Constant(ShapeOfNumber(graph->input(0))),
                   .condition_shape = call.site.Constant(ShapeOfNumber(graph->input(1)))};
  for (int i = 1 + carried_count; i < body->output_count; ++i) {
    loop.scanned_types.push_back(DeclaredType(graph->output(i), call.site));
  }
  return WriteLoop(call.site, loop);
}

Operands Importer::ReadScan(Call& call) {
  const std::optional<Subgraph> body = ReadSubgraph(call, "body", true);
  if (!body) return Operands(call.node.output_size(), none_);
  const bool is_batched = call.opset <= kBatchedScanOpset;
  if (is_batched && !call.inputs.empty()) {
    if (call.inputs.front() != none_) {
      problems_.AddUnsupported(call.site.location(), "the input sequence_lens of Scan");
    }
    call.inputs.erase(call.inputs.begin());
  }
  const std::optional<Attribute> count =
      Take(call.attributes, "num_scan_inputs", proto::Attribute::INT);
  if (!count || count->value->i() < 1 || count->value->i() > std::ssize(call.inputs)) {
    return Fail(call, "needs a num_scan_inputs from 1 to the number of its inputs");
  }
  const int64_t carried_count = std::ssize(call.inputs) - count->value->i();
  if (body->input_count != std::ssize(call.inputs) || body->output_count < carried_count) {
    return Fail(call,
                "needs a body with an input for each of its own, and an output for each "
                "value that it carries");
  }
  auto input_axes =
      TakeAxes(call.attributes, "scan_input_axes",
               is_batched ? "directions" : "scan_input_directions", count->value->i());
  auto output_axes = TakeAxes(call.attributes, "scan_output_axes", "scan_output_directions",
                              body->output_count - carried_count);
  if (!input_axes || !output_axes) {
    return Fail(call, "needs an axis, and a direction of 0 or 1, for each value that it scans");
  }
  const ScanNode scan = {.initial = {call.inputs.begin(), call.inputs.begin() + carried_count},
                         .sequences = {call.inputs.begin() + carried_count, call.inputs.end()},
                         .body = *body,
                         .input_axes = *std::move(input_axes),
                         .output_axes = *std::move(output_axes)};
  return is_batched ? WriteBatchedScan(call.site, scan) : WriteScan(call.site, scan);
}

}  // namespace hypha::ir::onnx
