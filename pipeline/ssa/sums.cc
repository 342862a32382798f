#include "pipeline/ssa/sums.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace hypha::ssa {
namespace {

// The shape of `count` rows of a table of known rank.
Operand ShapeOfRows(Builder& builder, Operand table, Operand count) {
  const Operand shape = builder.Call("Shape", {table});
  std::vector<Operand> sizes = {count};
  for (int axis = 1; axis < table.type.shape().rank(); ++axis) {
    sizes.push_back(builder.Item(shape, axis));
  }
  return builder.Tuple(sizes);
}

Operand NoIndices(Builder& builder) {
  return builder.Constant(ir::Literal::OfTensor(ir::Tensor(ir::DType::kI64, {0}, "")));
}

}  // namespace

bool IsDifferentiable(Type type) {
  switch (type.kind()) {
    case Kind::kScalar:
    case Kind::kTensor:
    case Kind::kRef:
      return type.dtype() != ir::DType::kBool;
    case Kind::kTuple:
      return std::ranges::any_of(type.items(), IsDifferentiable);
    default:
      return type.Is(Kind::kFunction) || type.Is(Kind::kEnv);
  }
}

bool HasTangent(Type type) {
  if (type.Is(Kind::kTuple)) return std::ranges::any_of(type.items(), HasTangent);
  if (type.is_numeric() || type.Is(Kind::kRef)) return ir::IsFloat(type.dtype());
  return type.Is(Kind::kFunction) || type.Is(Kind::kEnv);
}

bool HasRows(Type type) { return type.Is(Kind::kRef) && type.is_sparse(); }

bool HasFixedSizes(Type type) {
  if (type.Is(Kind::kTuple)) return std::ranges::all_of(type.items(), HasFixedSizes);
  return !type.Is(Kind::kIntTuple) && type.shape().has_rank() &&
         std::ranges::none_of(type.shape().dims(), &ir::Dim::is_unknown);
}

std::vector<Type> SensitivityTypes(abstract::Lattice& lattice, std::span<const Type> types) {
  std::vector<Type> sensitivities;
  for (const Type type : types) {
    if (!IsDifferentiable(type)) continue;
    sensitivities.push_back(HasRows(type) ? lattice.SparseRows(type) : lattice.Sensitivity(type));
  }
  return sensitivities;
}

Operand KeyOf(abstract::Lattice& lattice, const Capture& capture) {
  return {lattice.Key(capture.key, lattice.Sensitivity(capture.type), HasRows(capture.type))};
}

Operand Sum(Builder& builder, Operand a, Operand b) {
  if (a.type.Is(Kind::kEnv)) return builder.Call("EnvAdd", {a, b});
  if (a.type.Is(Kind::kTuple)) {
    std::vector<Operand> items;
    for (int64_t i = 0; i < std::ssize(a.type.items()); ++i) {
      items.push_back(Sum(builder, builder.Item(a, i), builder.Item(b, i)));
    }
    return builder.Tuple(items);
  }
  if (!a.type.is_numeric()) return a;
  abstract::Lattice& lattice = builder.lattice();
  return builder.AddInferringAgain(
      {.is_sum = true, .primitive = builder.Find(PrimitiveId::kAdd), .operands = {a, b}},
      lattice.DropConstants(lattice.Widen(a.type, b.type)));
}

Operand Zero(Builder& builder, Operand primal, Type type) {
  return HasRows(type) ? NoRows(builder, primal) : builder.Call("ZerosLike", {primal});
}

Operand CheckSensitivity(Builder& builder, Operand given, Operand primal) {
  const Type type = builder.lattice().Sensitivity(primal.type);
  if (!type.Is(Kind::kTensor) || HasFixedSizes(type)) return builder.Check(given, type);
  const Instruction* ones = builder.DefinitionBy(PrimitiveId::kOnesLike, given);
  if (ones != nullptr && ones->operands.front() == primal) return given;
  // AddN takes only equal shapes.
  const Operand terms =
      builder.Tuple({{builder.Check(given, type), builder.Call("ZerosLike", {primal})}});
  return builder.AddInferringAgain(
      {.may_fail = true, .primitive = builder.module().registry.Find("AddN"), .operands = {terms}},
      type);
}

Operand Missing(Builder& builder, Operand primal, std::string reason) {
  return builder.Call("NoGradient",
                      {builder.Constant(ir::Literal::String(std::move(reason))), primal});
}

Operand SomeRows(Builder& builder, Operand table, Operand indices, Operand rows) {
  if (!table.type.shape().has_rank()) {
    const Operand zeros = builder.Call("ZerosLike", {table});
    return AllRows(builder, builder.Call("AddRows", {zeros, indices, rows}));
  }
  const Operand wide = builder.DType(ir::DType::kI64);
  if (indices.type.Is(Kind::kScalar)) indices = builder.Call("ScalarToTensor", {indices, wide});
  if (indices.type.dtype() != ir::DType::kI64) indices = builder.Call("Cast", {indices, wide});
  if (indices.type.shape().rank() != 1) {
    const Operand count = builder.Call("Size", {indices});
    indices = builder.Call("Reshape", {indices, count});
    rows = builder.Call("Reshape", {rows, ShapeOfRows(builder, table, count)});
  }
  return builder.Tuple({{indices, rows, builder.Call("Shape", {table})}});
}

Operand AllRows(Builder& builder, Operand dense) {
  const Operand shape = builder.Call("Shape", {dense});
  // A weight of rank 0 is a table of one row.
  const bool has_no_axis = dense.type.shape() == ir::Shape();
  const Operand count = has_no_axis ? builder.Int(1) : builder.Item(shape, 0);
  return builder.Tuple({{builder.Call("Range", {builder.Int(0), count, builder.Int(1)}),
                         has_no_axis ? builder.Call("Reshape", {dense, count}) : dense, shape}});
}

Operand NoRows(Builder& builder, Operand table) {
  const Operand values =
      table.type.shape().has_rank()
          ? builder.Call("Fill", {builder.DType(table.type.dtype()),
                                  ShapeOfRows(builder, table, builder.Int(0)), builder.Int(0)})
          : builder.Call("Gather", {builder.Call("ZerosLike", {table}), NoIndices(builder)});
  return builder.Tuple({{NoIndices(builder), values, builder.Call("Shape", {table})}});
}

Operand JoinRows(Builder& builder, std::span<const Operand> terms) {
  std::vector<Operand> filled;
  for (const Operand& term : terms) {
    if (builder.Item(term, 0) != NoIndices(builder)) filled.push_back(term);
  }
  if (filled.size() <= 1) return filled.empty() ? terms.front() : filled.front();
  const auto concatenate = [&](int part) {
    std::vector<Operand> parts;
    for (const Operand& term : filled) parts.push_back(builder.Item(term, part));
    return builder.Call("Concat", {builder.Tuple(parts)});
  };
  return builder.Tuple({{concatenate(0), concatenate(1), builder.Item(terms.front(), 2)}});
}

Operand DenseFromRows(Builder& builder, Operand table, Operand rows) {
  if (table.type.shape() == ir::Shape()) return builder.Call("ReduceSum", {builder.Item(rows, 1)});
  return builder.Call("AddRows", {builder.Call("ZerosLike", {table}), builder.Item(rows, 0),
                                  builder.Item(rows, 1)});
}

}  // namespace hypha::ssa
