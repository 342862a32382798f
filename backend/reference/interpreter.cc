#include "backend/reference/interpreter.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/type_check.h"
#include "backend/runtime/value.h"
#include "ir/binding.h"
#include "ir/diagnostic.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "ops/definition/registry.h"

namespace hypha::backend {
namespace {

// What a frame is counted as against the limit on memory.
constexpr int64_t kFrameBytes = 256;

// A graph that is running or, with no graph, one level of a HyperMap.
struct Frame {
  ir::GraphId graph = ir::kNoGraph;
  size_t next = 0;  // The statement, or the position in the trees.
  bool is_tail = false;
  absl::flat_hash_map<ir::NodeId, Value> values;
  // Of a HyperMap: itself, its arguments, and last the tuple of results.
  std::vector<Value> mapping;
};

std::vector<bool> WeightsInUse(const ir::Module& module) {
  std::vector<bool> in_use(module.weights.size());
  const auto mark = [&](ir::Operand operand) {
    if (operand.kind == ir::OperandKind::kWeight) in_use[operand.index] = true;
  };
  for (const ir::Node& node : module.nodes) std::ranges::for_each(node.arguments, mark);
  for (const ir::Graph& graph : module.graphs) {
    if (graph.result.has_value()) mark(*graph.result);
  }
  if (std::ranges::count(module.primitives, "MakeRefKey") == 0) return in_use;
  // MakeRefKey names a weight by a string.
  for (const ir::Literal& literal : module.literals) {
    if (literal.kind() != ir::LiteralKind::kString) continue;
    const auto named = std::ranges::find(module.weights, literal.text(), &ir::Weight::name);
    if (named != module.weights.end()) in_use[named - module.weights.begin()] = true;
  }
  return in_use;
}

TypedName DeclarationOf(const ir::Node& node) {
  return {node.name.empty() ? "this value" : absl::StrCat("%", node.name),
          node.annotation.is_binding() ? node.annotation.type : ir::Type(), node.location};
}

EntrySignature SignatureOf(const ir::Module& module, const ir::Graph& entry) {
  EntrySignature signature = {entry.name, entry.location, {}, WeightsInUse(module)};
  for (const ir::NodeId id : entry.parameters) {
    signature.inputs.push_back(DeclarationOf(module.nodes[id]));
  }
  return signature;
}

class Interpreter {
 public:
  Interpreter(const ir::Module& module, Context& context, GroupRunner& runner,
              const InterpreterOptions& options)
      : context_(context),
        module_(module),
        runner_(runner),
        options_(options),
        captures_(ir::CapturedValues(module_)) {}

  absl::StatusOr<Value> Run(ir::GraphId entry, std::span<const Value> inputs) {
    HYPHA_RETURN_IF_ERROR(types_.CheckStart(SignatureOf(module_, module_.graphs[entry]), inputs));
    location_ = module_.graphs[entry].location;
    HYPHA_RETURN_IF_ERROR(Enter(entry, {}, {inputs.begin(), inputs.end()}, /*is_tail=*/true));
    while (!frames_.empty()) {
      HYPHA_RETURN_IF_ERROR(Here(context_.CheckLimits()));
      HYPHA_RETURN_IF_ERROR(returned_.has_value() ? Receive() : Advance());
    }
    return context_.ReadAll(*returned_);
  }

 private:
  absl::Status Here(const absl::Status& status) const {
    return status.ok() ? status : Placed(status, *module_.source, location_);
  }
  template <typename T>
  absl::StatusOr<T> Here(absl::StatusOr<T> result) const {
    if (!result.ok()) return Here(result.status());
    return result;
  }
  absl::Status Fail(std::string message) const {
    return ir::ErrorAt(*module_.source, location_, std::move(message));
  }

  bool IsChecked(const ir::Annotation& annotation) const {
    return annotation.role == ir::TypeRole::kDeclared ||
           (annotation.role == ir::TypeRole::kProven && options_.check_proven_types);
  }

  absl::Status Define(ir::NodeId node, Value value) {
    if (IsChecked(module_.nodes[node].annotation)) {
      HYPHA_RETURN_IF_ERROR(types_.Check(DeclarationOf(module_.nodes[node]), value));
    }
    if (options_.observe) HYPHA_RETURN_IF_ERROR(options_.observe(node, value));
    frames_.back().values[node] = std::move(value);
    return absl::OkStatus();
  }

  absl::StatusOr<Value> Evaluate(ir::Operand operand) {
    switch (operand.kind) {
      case ir::OperandKind::kNode:
        return frames_.back().values.at(operand.index);
      case ir::OperandKind::kLiteral:
        return Here(FromLiteral(module_.literals[operand.index], context_.heap()));
      case ir::OperandKind::kWeight:
        return Value::Of(Kind::kWeight, operand.index);
      case ir::OperandKind::kPrimitive:
        return Value::Of(Kind::kPrimitive, operand.index);
      case ir::OperandKind::kGraph:
        break;
    }
    std::vector<Value> closure = {Value::Of(Kind::kGraph, operand.index)};
    for (const ir::NodeId node : captures_[operand.index]) {
      closure.push_back(frames_.back().values.at(node));
    }
    return Pack(context_.heap(), Kind::kClosure, closure);
  }

  // Starts the top frame's next call, or ends the frame.
  absl::Status Advance() {
    Frame& frame = frames_.back();
    if (frame.graph == ir::kNoGraph) return AdvanceMapping();
    const ir::Graph& graph = module_.graphs[frame.graph];
    if (frame.next == graph.statements.size()) {
      location_ = graph.result_location;
      HYPHA_ASSIGN_OR_RETURN(returned_, Evaluate(*graph.result));
      if (IsChecked(graph.result_annotation)) {
        HYPHA_RETURN_IF_ERROR(types_.Check(
            {absl::StrCat("the result of @", graph.name), graph.result_annotation.type, location_},
            *returned_));
      }
      Pop();
      return absl::OkStatus();
    }
    const ir::NodeId id = graph.statements[frame.next];
    const ir::Node& node = module_.nodes[id];
    location_ = node.location;
    if (IsEmbedOfNamedValue(node)) {
      returned_ = Value::Of(Kind::kKey, std::ssize(module_.weights) + node.arguments[0].index);
      return absl::OkStatus();
    }
    HYPHA_ASSIGN_OR_RETURN(Value function, Evaluate(node.callee));
    std::vector<Value> arguments(node.arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      HYPHA_ASSIGN_OR_RETURN(arguments[i], Evaluate(node.arguments[i]));
    }
    bool is_tail = id == graph.statements.back() && graph.result == ir::Operand::OfNode(id);
    // A frame stays through its tail call only to check what comes back.
    if (is_tail && !IsChecked(node.annotation) && !IsChecked(graph.result_annotation) &&
        !options_.observe) {
      is_tail = frame.is_tail;
      Pop();
    }
    return Call(std::move(function), std::move(arguments), node.keywords, is_tail);
  }

  bool IsEmbedOfNamedValue(const ir::Node& node) const {
    return node.callee.kind == ir::OperandKind::kPrimitive &&
           module_.primitives[node.callee.index] == "Embed" && node.arguments.size() == 1 &&
           node.arguments[0].kind == ir::OperandKind::kNode;
  }

  absl::Status AdvanceMapping() {
    Frame& frame = frames_.back();
    std::vector<Value>& mapping = frame.mapping;
    if (frame.next == mapping.back().items().size()) {
      returned_ = std::move(mapping.back());
      Pop();
      return absl::OkStatus();
    }
    std::vector<Value> arguments = {mapping[1]};
    for (size_t i = 2; i + 1 < mapping.size(); ++i) {
      arguments.push_back(mapping[i].items()[frame.next]);
    }
    return Call(mapping[0], std::move(arguments), {}, /*is_tail=*/false);
  }

  // Gives the top frame the result of its call.
  absl::Status Receive() {
    Value value = *std::exchange(returned_, std::nullopt);
    Frame& frame = frames_.back();
    if (frame.graph != ir::kNoGraph) {
      return Define(module_.graphs[frame.graph].statements[frame.next++], std::move(value));
    }
    frame.mapping.back().mutable_items()[frame.next++] = std::move(value);
    return absl::OkStatus();
  }

  // Pushes a frame, or sets returned_.
  absl::Status Call(Value function, std::vector<Value> arguments,
                    std::span<const std::string> keywords, bool is_tail) {
    while (function.Is(Kind::kPartial) || IsHyperMap(function)) {
      if (function.Is(Kind::kPartial)) {
        arguments.insert(arguments.begin(), function.items().begin() + 1, function.items().end());
        function = function.items()[0];
      } else if (arguments.size() < 2) {
        return Fail("HyperMap: there is no tree to map over");
      } else if (std::any_of(arguments.begin() + 1, arguments.end(),
                             [](const Value& tree) { return tree.is_tuple(); })) {
        return StartMapping(std::move(function), std::move(arguments));
      } else {
        function = std::move(arguments.front());
        arguments.erase(arguments.begin());
      }
    }
    if (function.Is(Kind::kClosure)) {
      const auto graph = static_cast<ir::GraphId>(function.items()[0].id());
      HYPHA_ASSIGN_OR_RETURN(arguments, Bind(module_.graphs[graph], arguments, keywords));
      return Enter(graph, function.items().subspan(1), std::move(arguments), is_tail);
    }
    if (!function.Is(Kind::kPrimitive)) {
      return Fail(absl::StrCat(context_.TypeOf(function).ToShortString(), " cannot be called"));
    }
    const std::string& name = module_.primitives[function.id()];
    const ops::Primitive* primitive = runner_.primitives().Find(name);
    if (primitive == nullptr) return Here(Attributed(NoKernel(), name));
    if (primitive->id == ops::PrimitiveId::kRequires) return Require(arguments);
    HYPHA_ASSIGN_OR_RETURN(
        returned_, Here(CallPrimitive(*primitive, {context_, runner_, arguments}, keywords)));
    return absl::OkStatus();
  }

  absl::Status Require(std::span<const Value> arguments) {
    if (arguments.size() != 1 || !arguments[0].Is(Kind::kString)) {
      return Fail("Requires takes one string");
    }
    HYPHA_ASSIGN_OR_RETURN(const auto condition, ir::ParseCondition(arguments[0].text()));
    returned_ = Value();
    return types_.Require(condition, location_);
  }

  bool IsHyperMap(const Value& function) const {
    return function.Is(Kind::kPrimitive) && module_.primitives[function.id()] == "HyperMap";
  }

  absl::Status StartMapping(Value hyper_map, std::vector<Value> arguments) {
    for (const Value& tree : std::span(arguments).subspan(1)) {
      if (!tree.is_tuple() || tree.items().size() != arguments[1].items().size()) {
        return Fail("HyperMap: the trees are not nested alike");
      }
    }
    arguments.push_back(context_.heap().Aggregate(Kind::kTuple, arguments[1].items().size()));
    arguments.insert(arguments.begin(), std::move(hyper_map));
    Push({.is_tail = true, .mapping = std::move(arguments)});
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Value>> Bind(const ir::Graph& graph, std::span<const Value> arguments,
                                          std::span<const std::string> keywords) {
    HYPHA_ASSIGN_OR_RETURN(const ir::Binding binding,
                           Here(ir::BindArguments(absl::StrCat("@", graph.name), graph.signature,
                                                  arguments.size(), keywords)));
    Heap& heap = context_.heap();
    const auto tuple_of = [&](const std::vector<int>& positions, auto item) {
      Value tuple = heap.Aggregate(Kind::kTuple, positions.size());
      std::ranges::transform(positions, tuple.mutable_items().begin(), item);
      return tuple;
    };
    const auto argument = [&](int position) { return arguments[position]; };
    const auto keyword = [&](int position) {
      return Value::String(keywords[position + keywords.size() - arguments.size()]);
    };
    std::vector<Value> bound(binding.sources.size());
    for (size_t i = 0; i < bound.size(); ++i) {
      if (binding.sources[i] == ir::Binding::kDefault) {
        HYPHA_ASSIGN_OR_RETURN(bound[i],
                               Here(FromLiteral(*graph.signature[i].default_value, heap)));
      } else if (binding.sources[i] == ir::Binding::kRest) {
        bound[i] = tuple_of(binding.rest, argument);
      } else if (binding.sources[i] == ir::Binding::kKeywords) {
        Value parts[] = {tuple_of(binding.keywords, keyword), tuple_of(binding.keywords, argument)};
        bound[i] = Pack(heap, Kind::kDict, parts);
      } else {
        bound[i] = argument(binding.sources[i]);
      }
    }
    return bound;
  }

  absl::Status Enter(ir::GraphId id, std::span<const Value> captured, std::vector<Value> arguments,
                     bool is_tail) {
    const ir::Graph& graph = module_.graphs[id];
    if (!graph.result.has_value()) return Here(NoBody(graph.name));
    if (!is_tail && depth_ >= options_.run.max_call_depth)
      return Here(context_.TooDeep(graph.name));
    Push({.graph = id, .is_tail = is_tail});
    for (size_t i = 0; i < captured.size(); ++i)
      frames_.back().values[captures_[id][i]] = captured[i];
    for (size_t i = 0; i < arguments.size(); ++i) {
      HYPHA_RETURN_IF_ERROR(Define(graph.parameters[i], std::move(arguments[i])));
    }
    return absl::OkStatus();
  }

  void Push(Frame frame) {
    depth_ += frame.is_tail ? 0 : 1;
    context_.heap().Charge(kFrameBytes);
    frames_.push_back(std::move(frame));
  }

  void Pop() {
    depth_ -= frames_.back().is_tail ? 0 : 1;
    context_.heap().Charge(-kFrameBytes);
    frames_.pop_back();
  }

  Context& context_;
  const ir::Module& module_;
  GroupRunner& runner_;
  const InterpreterOptions& options_;
  const std::vector<std::vector<ir::NodeId>> captures_;
  TypeCheck types_{context_, *module_.source};
  std::deque<Frame> frames_;
  std::optional<Value> returned_;  // On its way to the top frame.
  int64_t depth_ = 0;
  ir::Location location_;
};

}  // namespace

absl::StatusOr<Value> Interpret(const ir::Module& module, const ops::Registry& primitives,
                                const KernelRegistry& kernels, std::span<const Value> inputs,
                                std::span<Value> weights, const InterpreterOptions& options) {
  ir::GraphId entry = options.entry;
  if (entry == ir::kNoGraph) {
    HYPHA_ASSIGN_OR_RETURN(entry, ir::FindEntry(module));
  }
  Heap heap;
  Context context(module.weights, weights, options.run, heap);
  GroupRunner runner(primitives, kernels);
  HYPHA_ASSIGN_OR_RETURN(Value result,
                         Interpreter(module, context, runner, options).Run(entry, inputs));
  heap.Release(result);
  return result;
}

}  // namespace hypha::backend
