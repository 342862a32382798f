// Primitives that choose, order and group values.

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/registry.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

using ir::DType;
using ir::Parameter;

bool HasOneElement(Call& call, Value value) {
  return value.is_numeric() && std::ranges::all_of(value.shape().dims(), [&](const ir::Dim& size) {
           return call.RequireEqual(size, 1);
         });
}

Value JoinOrFail(Call& call, Value a, Value b, std::string_view what, std::vector<int> blamed) {
  if (const Value joined = call.lattice().Join(a, b)) return joined;
  const abstract::Conflict conflict = call.lattice().FindConflict(a, b);
  return call.Fail(
      absl::StrCat(what, " have different types", conflict.path.empty() ? "" : " at ",
                   conflict.path, ": ", conflict.left.Brief(), " and ", conflict.right.Brief()),
      std::move(blamed), "give them one dtype and one structure");
}

// The position that argument `index` gives among `count` items, when it is a known scalar.
std::optional<int64_t> KnownPosition(Call& call, int index, std::optional<int64_t> count) {
  const Value value = call[index];
  if (!HasOneElement(call, value) || !ir::IsInteger(value.dtype())) {
    call.FailArgument(index, "one integer");
    return std::nullopt;
  }
  if (count == 0) call.Fail("the tuple is empty");
  if (!count || !value.Is(Kind::kScalar) || !value.constant()) return std::nullopt;
  const int64_t position = IndexIn(*value.constant());
  if (position < -*count || position >= *count) {
    call.Fail(absl::StrCat("index ", position, " is out of range for ", *count, " items"));
    return std::nullopt;
  }
  return position < 0 ? position + *count : position;
}

Value PickItem(Call& call, int tuple, int index) {
  if (const auto position = KnownPosition(call, index, call[tuple].item_count())) {
    return call[tuple].item(*position);
  }
  if (const Value all = call.lattice().JoinItems(call[tuple]); all && !call.failed()) return all;
  // The items conflict, and joining them one by one finds where.
  const std::vector<Value>& items = call[tuple].items();
  Value joined = call.lattice().Of(call.failed() ? Kind::kPoison : Kind::kBottom);
  for (size_t i = 0; i < items.size() && !call.failed(); ++i) {
    joined = JoinOrFail(call, joined, items[i], "the index is unknown, and the items", {tuple});
  }
  return joined;
}

Value InferSwitch(Call& call) {
  const Value condition = call[0];
  if (!HasOneElement(call, condition)) {
    return call.FailArgument(0, "a scalar or a tensor of one element");
  }
  if (condition.Is(Kind::kScalar) && condition.constant()) {
    return call[condition.constant()->AsBool() ? 1 : 2];
  }
  return JoinOrFail(call, call[1], call[2], "its two values", {1, 2});
}

void SwitchGradient(GradientBuilder& g) {
  for (const int side : {1, 2}) {
    if (!g.wants(side)) continue;
    const Term zeros = g.Call("ZerosLike", {g.x(side)});
    g.Pass(side,
           g.Call("Switch", {g.x(0), side == 1 ? g.dy() : zeros, side == 1 ? zeros : g.dy()}));
  }
}

Value InferSwitchLayer(Call& call) {
  const auto is_callable = [](Value item) {
    return item.Is(Kind::kFunction) || item.Is(Kind::kUndetermined);
  };
  if (!call[1].Is(Kind::kTuple) || !std::ranges::all_of(call[1].items(), is_callable)) {
    return call.FailArgument(1, "a tuple of functions");
  }
  return PickItem(call, 1, 0);
}

Value InferTupleGetItem(Call& call) {
  if (call[0].Is(Kind::kTuple)) return PickItem(call, 0, 1);
  if (!call[0].Is(Kind::kIntTuple)) return call.FailArgument(0, "a tuple");
  KnownPosition(call, 1, std::nullopt);
  return call.lattice().Scalar(DType::kI64);
}

// The compiler itself handles a known index.
void TupleGetItemGradient(GradientBuilder& g) {
  const int count = static_cast<int>(g.x(0).type().items().size());
  // Looked up as the item was, so that an index out of range fails even if the item is not used.
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  const Term position = g.Call("TupleGetItem", {ir::Literal::Ints(positions), g.x(1)});
  std::vector<Term> items;
  for (int i = 0; i < count; ++i) {
    const Term zeros = g.Call("ZerosLike", {g.Item(g.x(0), i)});
    items.push_back(g.Call("Switch", {g.Call("Equal", {position, i}), g.dy(), zeros}));
  }
  g.Pass(0, g.Tuple(items));
}

Value InferTupleSetItem(Call& call) {
  if (call[0].Is(Kind::kIntTuple)) {
    KnownPosition(call, 1, std::nullopt);
    const bool is_i64 = call[2].Is(Kind::kScalar) && call[2].dtype() == DType::kI64;
    return is_i64 ? call[0] : call.FailArgument(2, "an i64, as the tuple's length is unknown");
  }
  if (!call[0].Is(Kind::kTuple)) return call.FailArgument(0, "a tuple");
  if (const auto position = KnownPosition(call, 1, call[0].item_count())) {
    return call.lattice().WithItem(call[0], *position, call[2]);
  }
  if (const Value joined = call.lattice().JoinEachItem(call[0], call[2])) return joined;
  for (const Value item : call[0].items()) {
    JoinOrFail(call, item, call[2], "the index is unknown, and an item and x", {0, 2});
  }
  return call.lattice().Of(Kind::kPoison);
}

Value InferTupleLen(Call& call) {
  if (call[0].Is(Kind::kIntTuple)) return call.lattice().Scalar(DType::kI64);
  if (!call[0].Is(Kind::kTuple)) return call.FailArgument(0, "a tuple");
  return call.lattice().Size(static_cast<int64_t>(call[0].item_count()));
}

bool IsKnownString(Value value) { return value.Is(Kind::kString) && value.constant(); }

Value InferDictGetItem(Call& call) {
  if (!call[0].Is(Kind::kDict)) return call.FailArgument(0, "a dictionary");
  if (!IsKnownString(call[1])) return call.FailArgument(1, "a constant string");
  const std::vector<std::string>& names = call[0].parts().names;
  const std::string& name = call[1].constant()->text();
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return call[0].items()[found - names.begin()];
  return call.Fail(absl::StrCat("there is no item \"", name, "\"; the dictionary has ",
                                names.empty() ? "none" : absl::StrJoin(names, ", ")));
}

Value InferMakeDict(Call& call) {
  if (!call[0].Is(Kind::kTuple) || !std::ranges::all_of(call[0].items(), IsKnownString)) {
    return call.FailArgument(0, "a tuple of constant strings");
  }
  if (!call[1].Is(Kind::kTuple) || call[1].items().size() != call[0].items().size()) {
    return call.FailArgument(1, "a tuple with an item for each name");
  }
  std::vector<std::string> names;
  for (const Value name : call[0].items()) names.push_back(name.constant()->text());
  return call.lattice().Dict(std::move(names), call[1].items());
}

// Checks one level. The solver then calls a graph that it generates for that level.
Value InferHyperMap(Call& call) {
  if (!call[0].Is(Kind::kFunction)) return call.FailArgument(0, "a function");
  if (call.size() < 2) return call.Fail("there is no tree to map over");
  const auto width = [&](int tree) {
    return call[tree].Is(Kind::kTuple) ? static_cast<int64_t>(call[tree].items().size()) : -1;
  };
  for (int tree = 1; tree < call.size(); ++tree) {
    if (call[tree].Is(Kind::kIntTuple)) return call.FailArgument(tree, "of known length");
    if (width(tree) != width(1)) {
      return call.Fail(absl::StrCat("the trees are not nested alike: ", call[1].Brief(), " and ",
                                    call[tree].Brief()),
                       {1, tree});
    }
  }
  return call.lattice().Of(Kind::kUndetermined);
}

Value InferPartial(Call& call) {
  if (!call[0].Is(Kind::kFunction)) return call.FailArgument(0, "a function");
  return call.host().Wrap(Wrapper::kPartial, call.arguments());
}

Value InferControlDepend(Call& call) {
  const auto is_many = [](Value value) {
    return value.Is(Kind::kTuple) && value.items().size() > 1;
  };
  if (is_many(call[0]) && is_many(call[1])) {
    return call.Fail("src and dst cannot both be tuples of more than one item");
  }
  return call.lattice().Scalar(DType::kBool);
}

void AddChoices(Registry& registry) {
  registry.Add({.name = "Identity",
                .params = {"x"},
                .summary = "`x` exactly, constants included",
                .infer = [](Call& call) { return call[0]; },
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "Switch",
                .params = {"cond", "on_true", "on_false"},
                .summary = "Picks a value, usually a graph to call",
                .infer = InferSwitch,
                .gradient = SwitchGradient,
                .keeps_references = 0b110});
  registry.Add({.name = "SwitchLayer",
                .params = {"index", "graphs"},
                .summary = "Picks from a tuple of functions; a negative index counts from the end",
                .infer = InferSwitchLayer,
                .flow = Flow::kStructural});
  registry.Add({.name = "Partial",
                .params = {"f", Parameter::Rest("args")},
                .summary = "`f` with its first arguments bound",
                .infer = InferPartial,
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "HyperMap",
                .params = {"f", Parameter::Rest("trees")},
                .summary = "`f` over the leaves of tuples nested alike",
                .infer = InferHyperMap,
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "Depend",
                .params = {"x", Parameter::Rest("after")},
                .summary = "`x` with its scalar and tensor constants forgotten",
                .infer = [](Call& call) { return call.lattice().DropConstants(call[0]); },
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "ControlDepend",
                .params = {"src", "dst"},
                .summary = "An unknown `bool`, true when run",
                .infer = InferControlDepend,
                .flow = Flow::kZero,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "Unreachable",
                .summary = "Stands where no run can get; fails if one does",
                .infer = [](Call& call) { return call.lattice().Of(Kind::kUndetermined); },
                .flow = Flow::kZero,
                .is_helper = true});
}

void AddContainers(Registry& registry) {
  registry.Add({.name = "MakeTuple",
                .params = {Parameter::Rest("items")},
                .summary = "A tuple of its arguments",
                .infer =
                    [](Call& call) {
                      return call.lattice().Tuple(
                          {call.arguments().begin(), call.arguments().end()});
                    },
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "TupleGetItem",
                .params = {"t", "index"},
                .summary = "One item; an unknown index needs items that join",
                .infer = InferTupleGetItem,
                .gradient = TupleGetItemGradient,
                .keeps_references = 0b01});
  registry.Add({.name = "TupleSetItem",
                .params = {"t", "index", "x"},
                .summary = "A copy of `t` with one item replaced",
                .infer = InferTupleSetItem,
                .flow = Flow::kStructural,
                .keeps_references = 0b101});
  registry.Add({.name = "TupleLen",
                .params = {"t"},
                .summary = "The number of items",
                .infer = InferTupleLen,
                .flow = Flow::kZero,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "DictGetItem",
                .params = {"d", "name"},
                .summary = "One of the keywords that a `**` parameter took",
                .infer = InferDictGetItem,
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "MakeDict",
                .params = {"names", "items"},
                .summary = "A dictionary, from a tuple of names and one of items",
                .infer = InferMakeDict,
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument,
                .is_helper = true});
}

}  // namespace

void AddControl(Registry& registry) {
  AddChoices(registry);
  AddContainers(registry);
}

}  // namespace hypha::ops
