// The half of Lattice that makes values.

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "abstract/lattice.h"
#include "abstract/store.h"

namespace hypha::abstract {
namespace {

using ir::TypeKind;

constexpr int64_t kLeavesCeiling = int64_t{1} << 40;

// The kinds of type that have no parts.
constexpr std::pair<Kind, TypeKind> kSimpleKinds[] = {
    {Kind::kIntTuple, TypeKind::kIntTuple}, {Kind::kDict, TypeKind::kDict},
    {Kind::kFunction, TypeKind::kFunction}, {Kind::kEnv, TypeKind::kEnv},
    {Kind::kKey, TypeKind::kKey},           {Kind::kRefKey, TypeKind::kRefKey},
    {Kind::kNone, TypeKind::kNone},         {Kind::kString, TypeKind::kString},
    {Kind::kDType, TypeKind::kDType},       {Kind::kMonad, TypeKind::kMonad}};

size_t HashOf(const Parts& parts) {
  const bool has_own_constant = parts.constant && parts.kind != Kind::kTuple;
  return absl::HashOf(parts.kind, parts.dtype, parts.identity, parts.shape.Hash(),
                      parts.size.Hash(), has_own_constant ? parts.constant->Hash() : 0, parts.items,
                      parts.names, parts.functions);
}

ir::Type TypeOf(const Parts& parts) {
  switch (parts.kind) {
    case Kind::kScalar:
      return ir::Type::Scalar(parts.dtype);
    case Kind::kTensor:
      return ir::Type::Tensor(parts.dtype, parts.shape);
    case Kind::kRef:
      return ir::Type::Ref(parts.dtype, parts.shape);
    case Kind::kTagged:
      return ir::Type::Tagged(parts.items.front().type());
    case Kind::kTuple: {
      std::vector<ir::Type> items;
      items.reserve(parts.items.size());
      for (const Value item : parts.items) items.push_back(item.type());
      return ir::Type::Tuple(std::move(items));
    }
    default:
      break;
  }
  if (parts.signature.kind() == TypeKind::kSignature) return parts.signature;
  for (const auto& [kind, type_kind] : kSimpleKinds) {
    if (kind == parts.kind) return ir::Type::Of(type_kind);
  }
  return {};
}

std::optional<ir::Literal> ConstantOfItems(const std::vector<Value>& items) {
  std::vector<ir::Literal> literals;
  for (const Value item : items) {
    if (!item.constant()) return std::nullopt;
    literals.push_back(*item.constant());
  }
  return ir::Literal::Tuple(std::move(literals));
}

void Derive(Parts& parts) {
  parts.depth = 0;
  parts.leaves = 1;
  parts.holds_reference = parts.kind == Kind::kRef || parts.may_be_reference;
  parts.holds_function = parts.kind == Kind::kFunction;
  parts.holds_undetermined = parts.kind == Kind::kUndetermined;
  if (parts.kind == Kind::kTuple || parts.kind == Kind::kDict || parts.kind == Kind::kTagged) {
    int64_t leaves = 0;
    for (const Value item : parts.items) {
      const Parts& inner = item.parts();
      parts.depth = std::max(parts.depth, inner.depth + 1);
      leaves = std::min(leaves + inner.leaves, kLeavesCeiling);
      parts.holds_reference |= inner.holds_reference && parts.kind == Kind::kTuple;
      parts.holds_function |= inner.holds_function;
      parts.holds_undetermined |= inner.holds_undetermined;
    }
    parts.leaves = std::max<int64_t>(leaves, 1);
  }
  if (parts.kind == Kind::kTuple) parts.constant = ConstantOfItems(parts.items);
  parts.type = TypeOf(parts);
}

}  // namespace

bool Lattice::Store::Equal::operator()(const Parts* a, const Parts* b) const {
  return a->kind == b->kind && a->dtype == b->dtype && a->may_be_reference == b->may_be_reference &&
         a->detached == b->detached && a->sparse == b->sparse && a->identity == b->identity &&
         a->shape == b->shape && a->size == b->size && a->items == b->items &&
         a->names == b->names && a->functions == b->functions && a->signature == b->signature &&
         (a->kind == Kind::kTuple || a->constant == b->constant);
}

Lattice::Lattice() : store_(std::make_unique<Store>()) {}
Lattice::Lattice(Lattice&&) noexcept = default;
Lattice& Lattice::operator=(Lattice&&) noexcept = default;
Lattice::~Lattice() = default;

int32_t Lattice::size() const { return static_cast<int32_t>(store_->values.size()); }

Value Lattice::Intern(Parts parts) {
  parts.hash = HashOf(parts);
  return Value(*store_->interned.lazy_emplace(&parts, [&](const auto& construct) {
    parts.id = size();
    Derive(parts);
    construct(&store_->values.emplace_back(std::move(parts)));
  }));
}

Value Lattice::Of(Kind kind) {
  Value& value = store_->simple[static_cast<int>(kind)];
  if (value) return value;
  Parts parts{.kind = kind};
  if (kind == Kind::kNone) parts.constant = ir::Literal();
  if (kind == Kind::kMonad) parts.constant = ir::Literal::Monad();
  if (kind == Kind::kKey) parts.items = {Of(Kind::kUndetermined)};
  return value = Intern(std::move(parts));
}

Value Lattice::Scalar(ir::DType dtype) {
  Value& value = store_->scalars[static_cast<int>(dtype)];
  if (!value) value = Intern({.kind = Kind::kScalar, .dtype = dtype});
  return value;
}

Value Lattice::Size(const ir::Dim& size) {
  if (size.is_constant()) return Constant(ir::Literal::Int(size.value()));
  return Intern({.kind = Kind::kScalar, .dtype = ir::DType::kI64, .size = size});
}

Value Lattice::Sizes(std::span<const ir::Dim> sizes) {
  std::vector<Value> items;
  items.reserve(sizes.size());
  for (const ir::Dim& size : sizes) items.push_back(Size(size));
  return Tuple(std::move(items));
}

Value Lattice::Tensor(ir::DType dtype, ir::Shape shape) {
  return Intern({.kind = Kind::kTensor, .dtype = dtype, .shape = std::move(shape)});
}

Value Lattice::Constant(const ir::Literal& literal) {
  switch (literal.kind()) {
    case ir::LiteralKind::kNone:
      return Of(Kind::kNone);
    case ir::LiteralKind::kMonad:
      return Of(Kind::kMonad);
    case ir::LiteralKind::kScalar:
      return Intern({.kind = Kind::kScalar, .dtype = literal.dtype(), .constant = literal});
    case ir::LiteralKind::kString:
      return Intern({.kind = Kind::kString, .constant = literal});
    case ir::LiteralKind::kDType:
      return Intern({.kind = Kind::kDType, .constant = literal});
    case ir::LiteralKind::kTensor:
      return Intern({.kind = Kind::kTensor,
                     .dtype = literal.dtype(),
                     .shape = ir::Shape::Of(literal.tensor().sizes()),
                     .constant = literal});
    case ir::LiteralKind::kTuple:
      break;
  }
  std::vector<Value> items;
  items.reserve(literal.items().size());
  for (const ir::Literal& item : literal.items()) items.push_back(Constant(item));
  return Tuple(std::move(items));
}

Value Lattice::Tuple(std::vector<Value> items) {
  return Intern({.kind = Kind::kTuple, .items = std::move(items)});
}

Value Lattice::Dict(std::vector<std::string> names, std::vector<Value> items) {
  return Intern({.kind = Kind::kDict, .items = std::move(items), .names = std::move(names)});
}

Value Lattice::Ref(int32_t weight, Value value, Value origin, bool sparse, bool detached) {
  return Intern({.kind = Kind::kRef,
                 .dtype = value.dtype(),
                 .detached = detached,
                 .sparse = sparse,
                 .identity = weight,
                 .shape = value.shape(),
                 .items = {DropConstants(value), DropConstants(origin)}});
}

Value Lattice::RefKey(int32_t weight) {
  return Intern({.kind = Kind::kRefKey, .identity = weight});
}

Value Lattice::Key(int32_t identity, Value sensitivity, bool sparse) {
  return Intern(
      {.kind = Kind::kKey, .sparse = sparse, .identity = identity, .items = {sensitivity}});
}

Value Lattice::Tagged(Value inner) { return Intern({.kind = Kind::kTagged, .items = {inner}}); }

Value Lattice::Function(CallableId function, ir::Type signature) {
  return Intern(
      {.kind = Kind::kFunction, .functions = {function}, .signature = std::move(signature)});
}

Value Lattice::FromType(const ir::Type& type) {
  switch (type.kind()) {
    case TypeKind::kScalar:
      return Scalar(type.dtype());
    case TypeKind::kTensor:
      return Tensor(type.dtype(), type.shape());
    case TypeKind::kRef: {
      const Value tensor = Tensor(type.dtype(), type.shape());
      return Ref(kUnknownIdentity, tensor, tensor, /*sparse=*/false);
    }
    case TypeKind::kTagged:
      return Tagged(FromType(type.inner()));
    case TypeKind::kSignature:
      return Of(Kind::kFunction);
    case TypeKind::kTuple: {
      std::vector<Value> items;
      items.reserve(type.items().size());
      for (const ir::Type& item : type.items()) items.push_back(FromType(item));
      return Tuple(std::move(items));
    }
    default:
      break;
  }
  for (const auto& [kind, type_kind] : kSimpleKinds) {
    if (type_kind == type.kind()) return Of(kind);
  }
  return Of(Kind::kUndetermined);
}

Value Lattice::SparseRows(Value table) {
  const ir::Shape& shape = table.shape();
  const Value indices = Tensor(ir::DType::kI64, ir::Shape::UnknownSizes(1));
  if (!shape.has_rank() || shape.rank() == 0) {
    return Tuple({indices, Tensor(table.dtype(), ir::Shape::UnknownRank()), Of(Kind::kIntTuple)});
  }
  std::vector<ir::Dim> dims = shape.dims();
  dims.front() = ir::Dim::Unknown();
  return Tuple({indices, Tensor(table.dtype(), ir::Shape(std::move(dims))), Sizes(shape.dims())});
}

}  // namespace hypha::abstract
