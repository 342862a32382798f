// Primitives that make or stop sensitivities, and the envs that carry them.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/text/parser.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/registry.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

using abstract::kUnknownIdentity;
using abstract::Lattice;
using ir::DType;

Value InferRefToEmbed(Call& call) {
  const Value ref = call[0];
  if (!ref.Is(Kind::kRef)) return call.FailArgument(0, "a reference");
  if (ref.identity() == kUnknownIdentity) {
    return call.lattice().Key(kUnknownIdentity, ref.items()[1], ref.is_sparse());
  }
  const ir::Weight& weight = call.host().weights()[ref.identity()];
  return call.lattice().Key(ref.identity(), call.lattice().FromType(weight.type), ref.is_sparse());
}

Value InferEmbed(Call& call) {
  if (const std::optional<int32_t> identity = call.host().KeyOfArgument()) {
    return call.lattice().Key(*identity, call.lattice().Sensitivity(call[0]), /*sparse=*/false);
  }
  if (call[0].Is(Kind::kRef)) return InferRefToEmbed(call);
  return call.Fail("x must be a named value or a weight", {},
                   "name it first, as in `%x = ...`, and write Embed(%x)");
}

Value InferMakeKey(Call& call) {
  if (!call[0].AsDim().is_constant()) return call.FailArgument(0, "a constant integer");
  if (!call[1].Is(Kind::kString) || !call[1].constant()) return call.FailArgument(1, "a string");
  if (!call[2].Is(Kind::kScalar) || !call[2].constant()) return call.FailArgument(2, "a constant");
  const absl::StatusOr<ir::Type> type = ir::ParseType(call[1].constant()->text());
  const bool sparse = call[2].constant()->AsBool();
  if (!type.ok() || (sparse && type->kind() != ir::TypeKind::kTensor)) {
    return call.FailArgument(1, sparse ? "the text of a tensor type" : "the text of a type");
  }
  Lattice& lattice = call.lattice();
  return lattice.Key(call.host().NumberedKey(call[0].constant()->AsInt()),
                     lattice.Sensitivity(lattice.FromType(*type)), sparse);
}

bool CheckEnvAndKey(Call& call) {
  if (!call[0].Is(Kind::kEnv)) call.FailArgument(0, "an env");
  if (!call[1].Is(Kind::kKey)) call.FailArgument(1, "a key, from Embed or RefToEmbed");
  return !call.failed();
}

// The key's type joined with that of argument 2.
Value JoinWithKey(Call& call, Value carried) {
  if (const Value joined = call.lattice().Join(carried, call[2])) return joined;
  return call.Fail(absl::StrCat("the key is for ", carried.Brief(), ", but ",
                                call.primitive().params[2].name, " is ", call[2].Brief()),
                   {2});
}

bool HoldsRows(Value key) { return key.is_sparse() && key.inner().Is(Kind::kTensor); }

Value InferEnvGetItem(Call& call) {
  if (!CheckEnvAndKey(call)) return call.lattice().Of(Kind::kPoison);
  const Value key = call[1];
  if (HoldsRows(key)) {
    const Value rows = call.lattice().SparseRows(key.inner());
    JoinWithKey(call, call[2].Is(Kind::kTuple) ? rows : key.inner());
    return rows;
  }
  if (key.identity() == kUnknownIdentity) return call.lattice().DropConstants(call[2]);
  return JoinWithKey(call, key.inner());
}

Value InferEnvSetItem(Call& call) {
  if (!CheckEnvAndKey(call)) return call.lattice().Of(Kind::kPoison);
  const Value key = call[1];
  if (key.identity() == kUnknownIdentity) {
    return call.Fail("the key must be known at compile time", {1});
  }
  const bool takes_rows = HoldsRows(key) && call[2].Is(Kind::kTuple);
  JoinWithKey(call, takes_rows ? call.lattice().SparseRows(key.inner()) : key.inner());
  return call[0];
}

// Rows may repeat and come in any order, so a sensitivity of them has no place in a table.
constexpr char kSparseEntry[] = "a row-sparse entry of an env has no gradient";

void EnvOfGradient(GradientBuilder& g) {
  if (g.x(0).type().is_sparse()) return g.Refuse(kSparseEntry);
  g.Pass(1, g.Call("EnvGetItem", {g.dy(), g.x(0), g.Call("ZerosLike", {g.x(1)})}));
}

void EnvGetItemGradient(GradientBuilder& g) {
  if (g.x(1).type().is_sparse()) return g.Refuse(kSparseEntry);
  g.Pass(0, g.Call("EnvOf", {g.x(1), g.dy()}));
  if (!g.wants(2)) return;
  const Term found = g.Call("EnvHas", {g.x(0), g.x(1)});
  g.Pass(2, g.Call("Switch", {found, g.Call("ZerosLike", {g.x(2)}), g.dy()}));
}

// The entry stands for the table that its rows add up to, so each row gets the sensitivity of its
// place in that table. That is zero unless the caller seeded it, since reading the entry refuses.
void SetRowsGradient(GradientBuilder& g) {
  const Term indices = g.Item(g.x(2), 0);
  const Term shape = g.Item(g.x(2), 2);
  const Term nothing = ir::Literal::OfTensor(ir::Tensor::FromInts(DType::kI64, {0}, {}));
  const Term no_rows = g.Tuple({nothing, g.Call("Gather", {g.Item(g.x(2), 1), nothing}), shape});
  if (g.wants(0)) g.Pass(0, g.Call("EnvSetItem", {g.dy(), g.x(1), no_rows}));

  const Term entry = g.Call("EnvGetItem", {g.dy(), g.x(1), no_rows});
  // A weight of rank 0 is a table of one row.
  const Term count = shape.type().item_count() == 0 ? Term(1) : g.Item(shape, 0);
  const Term table = g.Call("UnsortedSegmentSum", {g.Item(entry, 1), g.Item(entry, 0), count});
  g.Pass(2, g.Tuple({g.Call("ZerosLike", {indices}), g.Call("Gather", {table, indices}),
                     g.Call("ZerosLike", {shape})}));
}

void EnvSetItemGradient(GradientBuilder& g) {
  if (g.x(1).type().is_sparse()) {
    const Value entry = g.x(2).type();
    if (entry.Is(Kind::kTuple) && entry.item(2).Is(Kind::kTuple)) return SetRowsGradient(g);
    // Reading the entry is what refuses; the env's other entries are unaffected.
    g.Pass(0, g.dy());
    g.Pass(2, g.Call("NoGradient", {kSparseEntry, g.x(2)}));
    return;
  }
  const Term zeros = g.Call("ZerosLike", {g.x(2)});
  if (g.wants(0)) g.Pass(0, g.Call("EnvSetItem", {g.dy(), g.x(1), zeros}));
  g.Pass(2, g.Call("EnvGetItem", {g.dy(), g.x(1), zeros}));
}

Value InferEnvAdd(Call& call) {
  for (const int side : {0, 1}) {
    if (!call[side].Is(Kind::kEnv)) return call.FailArgument(side, "an env");
  }
  return call[0];
}

// A sensitivity of `value` whose scalars are `number`.
Value Filled(Lattice& lattice, Value value, int number) {
  if (value.Is(Kind::kScalar)) return lattice.Constant(ir::Literal::Int(number, value.dtype()));
  if (!value.Is(Kind::kTuple)) return lattice.Sensitivity(value);
  std::vector<Value> items;
  for (const Value item : value.items()) items.push_back(Filled(lattice, item, number));
  return lattice.Tuple(std::move(items));
}

Value InferBroadcastGradientArgs(Call& call) {
  Lattice& lattice = call.lattice();
  const Value open = lattice.Tuple({lattice.Of(Kind::kIntTuple), lattice.Of(Kind::kIntTuple)});
  const ir::Shape x_shape = ReadShape(call, 0);
  const ir::Shape y_shape = ReadShape(call, 1);
  if (!x_shape.has_rank() || !y_shape.has_rank()) return UnlessFailed(call, open);
  std::vector<ir::Dim> x = x_shape.dims();
  std::vector<ir::Dim> y = y_shape.dims();
  if (x == y && std::ranges::none_of(x, &ir::Dim::is_unknown)) {
    return lattice.Tuple({lattice.Tuple({}), lattice.Tuple({})});
  }
  const size_t rank = std::max(x.size(), y.size());
  x.insert(x.begin(), rank - x.size(), 1);
  y.insert(y.begin(), rank - y.size(), 1);
  std::vector<ir::Dim> x_axes;
  std::vector<ir::Dim> y_axes;
  bool is_open = false;
  for (size_t axis = 0; axis < rank; ++axis) {
    const ir::Dim& a = x[axis];
    const ir::Dim& b = y[axis];
    is_open |= !a.is_constant() || !b.is_constant();
    if (a == 1) x_axes.emplace_back(static_cast<int64_t>(axis));
    if (b == 1) y_axes.emplace_back(static_cast<int64_t>(axis));
    if (a.is_constant() && b.is_constant() && a != b && a != 1 && b != 1) {
      return call.Fail(absl::StrCat("the shapes do not broadcast: sizes ", a.ToString(), " and ",
                                    b.ToString(), " meet on axis ", axis),
                       {0, 1});
    }
  }
  return is_open ? open : lattice.Tuple({lattice.Sizes(x_axes), lattice.Sizes(y_axes)});
}

void AddDenseSensitivities(Registry& registry) {
  registry.Add({.name = "StopGradient",
                .params = {"x"},
                .summary = "`x`, passing no sensitivity",
                .infer = [](Call& call) { return call[0]; },
                .flow = Flow::kZero,
                .fails_on = FailsOn::kSizes});
  registry.Add({.name = "ZerosLike",
                .params = {"x"},
                .summary = "Zeros shaped like a scalar, tensor or tuple",
                .infer = [](Call& call) { return Filled(call.lattice(), call[0], 0); },
                .flow = Flow::kZero,
                .fails_on = FailsOn::kSizes});
  registry.Add({.name = "OnesLike",
                .params = {"x"},
                .summary = "Ones shaped like a scalar, tensor or tuple",
                .infer = [](Call& call) { return Filled(call.lattice(), call[0], 1); },
                .flow = Flow::kZero,
                .fails_on = FailsOn::kSizes});
  registry.Add({.name = "BroadcastGradientArgs",
                .params = {"x_shape", "y_shape"},
                .summary = "The axes to sum for each operand of a broadcast",
                .infer = InferBroadcastGradientArgs,
                .flow = Flow::kZero});
  registry.Add({.name = "NoGradient",
                .params = {"message", "like"},
                .summary = "Stands for a gradient that does not exist; fails when run",
                .infer =
                    [](Call& call) {
                      return call[0].Is(Kind::kString) ? call.lattice().Sensitivity(call[1])
                                                       : call.FailArgument(0, "a string");
                    },
                .gradient = [](GradientBuilder& g) { g.Pass(1, g.y()); },
                .is_helper = true});
  registry.Add({.name = "WithoutGradient",
                .params = {"y", "x", "name"},
                .summary = "`y`, which the operator `name` made from `x` and which has no gradient",
                .infer =
                    [](Call& call) {
                      return call[2].Is(Kind::kString) && call[2].constant()
                                 ? call[0]
                                 : call.FailArgument(2, "a constant string");
                    },
                .gradient =
                    [](GradientBuilder& g) {
                      const std::string message =
                          absl::StrCat("cannot differentiate ", g.x(2).type().constant()->text(),
                                       ": its result is quantized");
                      g.Pass(1, g.Call("NoGradient", {ir::Literal::String(message), g.x(1)}));
                    },
                .is_helper = true,
                .fails_on = FailsOn::kSizes});
}

void AddEnvs(Registry& registry) {
  registry.Add({.name = "Embed",
                .params = {"x"},
                .summary = "The constant `key` of a named value",
                .infer = InferEmbed,
                .flow = Flow::kZero,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "RefToEmbed",
                .params = {"ref"},
                .summary = "The `key` of a weight",
                .infer = InferRefToEmbed,
                .flow = Flow::kZero,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "MakeKey",
                .params = {"number", "type", {"sparse", ir::Literal::Bool(false)}},
                .summary = "A numbered `key` for a sensitivity of the given type",
                .infer = InferMakeKey,
                .flow = Flow::kZero,
                .is_helper = true});
  registry.Add({.name = "NewEnv",
                .summary = "The empty `env`",
                .infer = [](Call& call) { return call.lattice().Of(Kind::kEnv); },
                .flow = Flow::kZero});
  registry.Add({.name = "EnvSetItem",
                .params = {"env", "key", "value"},
                .summary = "A copy of `env` with one entry set",
                .infer = InferEnvSetItem,
                .gradient = EnvSetItemGradient});
  registry.Add({.name = "EnvGetItem",
                .params = {"env", "key", "default"},
                .summary = "An entry, or `default`; for a `sparse_grad` weight, its touched rows",
                .infer = InferEnvGetItem,
                .gradient = EnvGetItemGradient});
  registry.Add({.name = "EnvOf",
                .params = {"key", "value"},
                .summary = "An `env` of one entry, whose key may be known only at run time",
                .infer =
                    [](Call& call) {
                      return call[0].Is(Kind::kKey) ? call.lattice().Of(Kind::kEnv)
                                                    : call.FailArgument(0, "a key");
                    },
                .gradient = EnvOfGradient,
                .is_helper = true});
  registry.Add({.name = "EnvHas",
                .params = {"env", "key"},
                .summary = "Whether `env` has an entry for `key`",
                .infer =
                    [](Call& call) {
                      CheckEnvAndKey(call);
                      return call.lattice().Scalar(DType::kBool);
                    },
                .flow = Flow::kZero,
                .is_helper = true});
  registry.Add({.name = "EnvAdd",
                .params = {"a", "b"},
                .summary = "The sum of two envs, by key",
                .infer = InferEnvAdd,
                .gradient = [](GradientBuilder& g) {
                  g.Pass(0, g.dy());
                  g.Pass(1, g.dy());
                }});
}

}  // namespace

void AddSensitivities(Registry& registry) {
  AddDenseSensitivities(registry);
  AddEnvs(registry);
}

}  // namespace hypha::ops
