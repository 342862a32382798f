#include "ops/composite/composites.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/binding.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ops/composite/questions.h"

namespace hypha::ops {
namespace {

// A value of a composite: an operand, or a graph or primitive that is yet to be called.
struct Item {
  Expansion::Operand operand;
  const Composite* graph = nullptr;
  std::string_view word;
};

using Items = std::vector<Item>;
using Keywords = std::span<const std::string>;

std::vector<Value> TypesOf(std::span<const Item> items) {
  std::vector<Value> types;
  types.reserve(items.size());
  for (const Item& item : items) types.push_back(item.operand.type);
  return types;
}

}  // namespace

// After a failure every method gives poison and adds no step.
class Composites::Evaluator final : public InferenceHost {
 public:
  Evaluator(Composites& owner, const Composite& composite)
      : owner_(owner), lattice_(owner.lattice_), composite_(composite) {}

  Expansion Run(std::span<const Value> types, Keywords keywords) && {
    Items arguments;
    for (const Value type : types) arguments.push_back({{.slot = argument_count_++, .type = type}});
    expansion_.result = AsOperand(Inline(composite_, arguments, keywords));
    return std::move(expansion_);
  }

  std::span<const ir::Weight> weights() const override { return owner_.weights_; }
  // Only the solver can follow a call of a function, so nothing is known here of what one gives.
  Value Wrap(Wrapper, std::span<const Value>) override { return Undetermined(); }
  std::optional<int32_t> KeyOfArgument() override { return std::nullopt; }
  int32_t NumberedKey(int64_t) override { return abstract::kUnknownIdentity; }

 private:
  // One inlined graph, with the value of each of its nodes that has been needed.
  struct Frame {
    const Composite& composite;
    Items values;
  };

  bool failed() const { return expansion_.failure.has_value(); }
  Value Undetermined() const { return lattice_.Of(Kind::kUndetermined); }
  Item Poison() const { return {{.type = lattice_.Of(Kind::kPoison)}}; }
  Item Constant(const ir::Literal& literal) const { return {{.type = lattice_.Constant(literal)}}; }

  Item Fail(Failure failure) {
    const std::string& name = composite_.graph().name;
    if (!failure.message.starts_with(name + ":") && !failure.message.starts_with(name + " ")) {
      failure.message = absl::StrCat(name, ": ", failure.message);
    }
    if (!failed()) expansion_.failure = std::move(failure);
    return Poison();
  }

  // One item for each parameter, followed by those that a `*` parameter takes.
  std::optional<Items> Bind(std::string_view callee, std::span<const ir::Parameter> parameters,
                            const Items& arguments, Keywords keywords) {
    if (keywords.empty() && arguments.size() == parameters.size()) return arguments;
    const absl::StatusOr<ir::Binding> binding =
        ir::BindArguments(callee, parameters, static_cast<int>(arguments.size()), keywords);
    if (!binding.ok()) {
      Fail({std::string(binding.status().message())});
      return std::nullopt;
    }
    Items bound;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const int source = binding->sources[i];
      if (source >= 0) bound.push_back(arguments[source]);
      if (source == ir::Binding::kDefault) bound.push_back(Constant(*parameters[i].default_value));
    }
    for (const int position : binding->rest) bound.push_back(arguments[position]);
    return bound;
  }

  // A composite reaches itself only to walk a type, so this recursion is as shallow as types are.
  Item Inline(const Composite& callee, const Items& arguments, Keywords keywords = {}) {
    const ir::Graph& graph = callee.graph();
    std::optional<Items> bound = Bind(graph.name, graph.signature, arguments, keywords);
    if (!bound) return Poison();
    if (!graph.signature.empty() && graph.signature.back().kind == ir::ParameterKind::kRest) {
      const auto rest = bound->begin() + std::ssize(graph.signature) - 1;
      const Item tuple = CallWord("MakeTuple", {rest, bound->end()});
      bound->erase(rest, bound->end());
      bound->push_back(tuple);
    }
    Frame frame{callee, Items(callee.module.nodes.size())};
    for (size_t i = 0; i < bound->size(); ++i) frame.values[graph.parameters[i]] = (*bound)[i];
    for (const ir::NodeId id : callee.statements) Evaluate(ir::Operand::OfNode(id), frame);
    return Evaluate(*graph.result, frame);
  }

  Item Evaluate(ir::Operand operand, Frame& frame) {
    if (failed()) return Poison();
    const ir::Module& module = frame.composite.module;
    if (operand.kind == ir::OperandKind::kLiteral) return Constant(module.literals[operand.index]);
    if (operand.kind == ir::OperandKind::kNode) {
      Item& value = frame.values[operand.index];
      if (!value.operand.type) value = EvaluateCall(module.nodes[operand.index], frame);
      return value;
    }
    Item function = {{.type = lattice_.Of(Kind::kFunction)}};
    if (operand.kind == ir::OperandKind::kPrimitive) {
      function.word = module.primitives[operand.index];
      return function;
    }
    const std::string& name = module.graphs[operand.index].name;
    function.graph = owner_.library_.Find(frame.composite.folder, name);
    CHECK(function.graph != nullptr) << "there is no composite @" << name;
    return function;
  }

  Item EvaluateCall(const ir::Node& call, Frame& frame) {
    const Item callee = Evaluate(call.callee, frame);
    if (callee.word == "If") {
      const Value condition = Evaluate(call.arguments[0], frame).operand.type;
      if (!condition.Is(Kind::kScalar) || !condition.constant()) return FailForConstant();
      return Evaluate(call.arguments[condition.constant()->AsBool() ? 1 : 2], frame);
    }
    Items arguments;
    arguments.reserve(call.arguments.size());
    for (const ir::Operand argument : call.arguments) {
      arguments.push_back(Evaluate(argument, frame));
    }
    if (failed()) return Poison();
    if (callee.graph != nullptr) return Inline(*callee.graph, arguments, call.keywords);
    if (!callee.word.empty()) return CallWord(callee.word, std::move(arguments), call.keywords);
    arguments.insert(arguments.begin(), callee);
    return Append({.type = Undetermined()}, arguments);
  }

  Item FailForConstant() { return Fail({"its options must be constants"}); }

  Item CallWord(std::string_view word, Items arguments, Keywords keywords = {}) {
    if (failed()) return Poison();
    if (const Question question = FindQuestion(word)) {
      const std::optional<ir::Literal> answer = question(TypesOf(arguments));
      return answer ? Constant(*answer) : FailForConstant();
    }
    if (word == "Refuse") return Refuse(arguments);
    if (word == "Like") {
      arguments[0].operand.type = lattice_.DropConstants(arguments[1].operand.type);
      return arguments[0];
    }
    if (word == "Map" || word == "Iterate") return Repeat(word == "Map", std::move(arguments));
    if (absl::StrContains(word, '.')) {
      return Append({.foreign = word, .keywords = keywords, .type = Undetermined()}, arguments);
    }
    const Primitive* primitive = FindPrimitive(word);
    if (primitive == nullptr) return Poison();
    const std::optional<Items> bound = Bind(word, primitive->params, arguments, keywords);
    return bound ? CallPrimitive(*primitive, *bound) : Poison();
  }

  const Primitive* FindPrimitive(std::string_view name) {
    const Primitive* primitive = owner_.registry_.FindStandard(name);
    if (primitive == nullptr) Fail({absl::StrCat("there is no primitive named ", name)});
    return primitive;
  }

  Item Refuse(const Items& parts) {
    std::string reason;
    for (const Value part : TypesOf(parts)) {
      const std::optional<ir::Literal>& constant = part.constant();
      if (!constant || part.Is(Kind::kTensor)) {
        reason += part.Brief();
      } else {
        reason += part.Is(Kind::kString) ? constant->text() : constant->ToString();
      }
    }
    return Fail({std::move(reason)});
  }

  // Map(@f, n, more...) is the tuple of @f(i, more...) for each i below n, and Iterate(@f, n, x,
  // more...) sets x to @f(i, x, more...) for each i in turn.
  Item Repeat(bool is_map, Items arguments) {
    const Composite& body = *arguments.front().graph;
    arguments.erase(arguments.begin());
    const ir::Dim count = arguments.front().operand.type.AsDim();
    if (!count.is_constant()) return Fail({"the rank or length of an operand must be known"});
    if (count.value() > ir::kMaxRank) {
      if (count.value() > owner_.parts_left_) {
        return Fail({absl::StrCat("its ", count.value(), " parts pass the limit of ",
                                  kMaxCompositeParts, " for one program")});
      }
      owner_.parts_left_ -= count.value();
    }
    Items items;
    for (int64_t i = 0; i < count.value() && !failed(); ++i) {
      arguments.front() = Constant(ir::Literal::Int(i));
      const Item item = Inline(body, arguments);
      (is_map ? items.emplace_back() : arguments[1]) = item;
    }
    return is_map ? CallWord("MakeTuple", std::move(items)) : arguments[1];
  }

  // A call on an argument stays a step even when its value is known, since a gradient may pass it.
  Item CallPrimitive(const Primitive& primitive, const Items& arguments) {
    const Value type = Infer(primitive, arguments);
    const bool has_only_constants = std::ranges::all_of(
        arguments, [](const Item& argument) { return argument.operand.slot < 0; });
    if (has_only_constants && type.constant() && primitive.effect == Effect::kNone) {
      return {{.type = type}};
    }
    return Append({.primitive = &primitive, .type = type}, arguments);
  }

  Value Infer(const Primitive& primitive, const Items& arguments) {
    std::vector<Value> types = TypesOf(arguments);
    for (int i = 0; i < std::ssize(types); ++i) {
      const bool is_kept = primitive.KeepsReference(i);
      const bool is_undetermined =
          is_kept ? types[i].Is(Kind::kUndetermined) : types[i].parts().holds_undetermined;
      if (is_undetermined && primitive.name != "MakeTuple") return Undetermined();
      if (!is_kept) types[i] = lattice_.Read(types[i]);
    }
    Call call(primitive, types, lattice_, this);
    const Value type = primitive.infer(call);
    if (!call.failed()) return type;
    Failure failure = {.message = call.failure()->message, .hint = call.failure()->hint};
    for (const int blamed : call.failure()->blamed) {
      const int32_t slot = blamed < std::ssize(arguments) ? arguments[blamed].operand.slot : -1;
      if (slot >= 0 && slot < argument_count_) failure.blamed.push_back(slot);
    }
    return Fail(std::move(failure)).operand.type;
  }

  Expansion::Operand AsOperand(const Item& item) {
    CHECK(item.graph == nullptr) << "only a composite can take a graph as an argument";
    if (item.word.empty()) return item.operand;
    return {.type = item.operand.type, .primitive = FindPrimitive(item.word)};
  }

  Item Append(Expansion::Step step, const Items& operands) {
    step.operands.reserve(operands.size());
    for (const Item& operand : operands) step.operands.push_back(AsOperand(operand));
    if (failed()) return Poison();
    const Item result = {{.slot = argument_count_ + static_cast<int32_t>(expansion_.steps.size()),
                          .type = step.type}};
    expansion_.steps.push_back(std::move(step));
    return result;
  }

  Composites& owner_;
  abstract::Lattice& lattice_;
  const Composite& composite_;
  int32_t argument_count_ = 0;
  Expansion expansion_;
};

Composites::Composites(const Registry& registry, abstract::Lattice& lattice,
                       std::span<const ir::Weight> weights, CompositeLibrary library)
    : registry_(registry), lattice_(lattice), weights_(weights), library_(std::move(library)) {}

Expansion Composites::Expand(const Composite& composite, std::span<const Value> arguments,
                             std::span<const std::string> keywords) {
  return Evaluator(*this, composite).Run(arguments, keywords);
}

}  // namespace hypha::ops
