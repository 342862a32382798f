// Defines the methods of Lattice that make values. lattice.cc has those that combine them.

#include <algorithm>
#include <memory>
#include <mutex>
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
// WithItem copies a tuple that is shorter than this.
constexpr size_t kLongTuple = 32;
// The number of values in a block of the store.
constexpr size_t kSmallestBlock = 8;
constexpr size_t kLargestBlock = 4096;

// The kinds of type that have no parts.
constexpr std::pair<Kind, TypeKind> kSimpleKinds[] = {
    {Kind::kIntTuple, TypeKind::kIntTuple}, {Kind::kDict, TypeKind::kDict},
    {Kind::kFunction, TypeKind::kFunction}, {Kind::kEnv, TypeKind::kEnv},
    {Kind::kKey, TypeKind::kKey},           {Kind::kRefKey, TypeKind::kRefKey},
    {Kind::kNone, TypeKind::kNone},         {Kind::kString, TypeKind::kString},
    {Kind::kDType, TypeKind::kDType},       {Kind::kMonad, TypeKind::kMonad}};

Tally TallyOf(std::span<const Value> items) {
  Tally tally;
  for (size_t i = 0; i < items.size(); ++i) tally.Add(i, items[i], 1);
  return tally;
}

bool IsContainer(const Parts& parts) {
  return parts.kind == Kind::kTuple || parts.kind == Kind::kDict || parts.kind == Kind::kTagged;
}

bool IsKeptAsChanges(const Parts& parts) {
  return parts.deferred != nullptr && parts.deferred->base;
}

size_t HashOf(const Parts& parts) {
  // WithItem must be able to work out the hash of a long tuple from that of another.
  if (parts.kind == Kind::kTuple) {
    return parts.items.size() < kLongTuple ? absl::HashOf(parts.items) : TallyOf(parts.items).hash;
  }
  return absl::HashOf(parts.kind, parts.dtype, parts.identity, parts.shape.Hash(),
                      parts.size.Hash(), parts.constant ? parts.constant->Hash() : 0, parts.items,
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

void DeriveTypeAndConstant(const Parts& parts) {
  if (parts.kind == Kind::kTuple) parts.constant = ConstantOfItems(parts.items);
  parts.type = TypeOf(parts);
}

void DeriveFromTally(const Tally& tally, Parts& parts) {
  parts.depth = tally.depth;
  parts.leaves = std::max<int64_t>(tally.leaves, 1);
  parts.holds_reference = tally.references > 0 && parts.kind == Kind::kTuple;
  parts.holds_function = tally.functions > 0;
  parts.holds_undetermined = tally.undetermined > 0;
  parts.holds_unknown_size = tally.unknown_sizes > 0;
}

void Derive(Parts& parts) {
  if (IsContainer(parts)) return DeriveFromTally(TallyOf(parts.items), parts);
  parts.depth = 0;
  parts.leaves = 1;
  parts.holds_reference = parts.kind == Kind::kRef || parts.may_be_reference;
  parts.holds_function = parts.kind == Kind::kFunction;
  parts.holds_undetermined = parts.kind == Kind::kUndetermined;
  parts.holds_unknown_size = parts.kind == Kind::kIntTuple || !parts.shape.has_rank() ||
                             std::ranges::any_of(parts.shape.dims(), &ir::Dim::is_unknown);
}

bool HaveEqualItems(const Parts& a, const Parts& b) {
  if (!IsKeptAsChanges(a) && !IsKeptAsChanges(b)) return a.items == b.items;
  const Value left(&a);
  const Value right(&b);
  if (left.item_count() != right.item_count()) return false;
  bool are_equal = true;
  const auto compare = [&](size_t position, Value = {}) {
    are_equal &= left.item(position) == right.item(position);
  };
  const auto base_of = [](const Parts& parts) {
    return IsKeptAsChanges(parts) ? parts.deferred->base : Value(&parts);
  };
  if (base_of(a) != base_of(b)) {
    for (size_t position = 0; position < left.item_count(); ++position) compare(position);
    return are_equal;
  }
  for (const Parts* parts : {&a, &b}) {
    if (IsKeptAsChanges(*parts)) parts->deferred->changes.ForEach(compare);
  }
  return are_equal;
}

}  // namespace

bool Lattice::Store::Entry::operator==(const Entry& other) const {
  if (hash != other.hash) return false;
  const Parts* a = parts;
  const Parts* b = other.parts;
  return a->kind == b->kind && a->dtype == b->dtype && a->may_be_reference == b->may_be_reference &&
         a->detached == b->detached && a->sparse == b->sparse && a->identity == b->identity &&
         a->shape == b->shape && a->size == b->size && HaveEqualItems(*a, *b) &&
         a->names == b->names && a->functions == b->functions && a->signature == b->signature &&
         (a->kind == Kind::kTuple || a->constant == b->constant);
}

Lattice::Store::Entry Lattice::Store::Add(Parts parts) {
  if (blocks.empty() || blocks.back().size() == blocks.back().capacity()) {
    blocks.emplace_back().reserve(
        std::clamp(static_cast<size_t>(parts.id), kSmallestBlock, kLargestBlock));
  }
  const Parts& added = blocks.back().emplace_back(std::move(parts));
  return {added.hash, &added};
}

void Tally::Add(size_t position, Value item, int sign) {
  const Parts& parts = item.parts();
  hash += static_cast<size_t>(sign) * absl::HashOf(position, item);
  leaves = std::min(leaves + sign * parts.leaves, kLeavesCeiling);
  if (parts.depth >= depth) {
    depth = parts.depth + 1;
    deepest_items = 0;
  }
  if (parts.depth + 1 == depth) deepest_items += sign;
  references += parts.holds_reference ? sign : 0;
  functions += parts.holds_function ? sign : 0;
  undetermined += parts.holds_undetermined ? sign : 0;
  unknown_sizes += parts.holds_unknown_size ? sign : 0;
}

size_t Value::item_count() const {
  return (IsKeptAsChanges(*parts_) ? parts_->deferred->base.parts() : *parts_).items.size();
}

Value Value::item(size_t position) const {
  if (!IsKeptAsChanges(*parts_)) return parts_->items[position];
  const Value* changed = parts_->deferred->changes.Find(position);
  return changed != nullptr ? *changed : parts_->deferred->base.item(position);
}

void Value::FillDeferredParts() const {
  Deferred& deferred = *parts_->deferred;
  std::call_once(deferred.is_filled, [&] {
    if (deferred.base) {
      parts_->items = deferred.base.parts().items;
      deferred.changes.ForEach(
          [&](size_t position, Value item) { parts_->items[position] = item; });
    }
    DeriveTypeAndConstant(*parts_);
  });
}

Lattice::Lattice() : store_(std::make_unique<Store>()) {
  for (const auto& [kind, type_kind] : kSimpleKinds) {
    store_->simple_types[static_cast<int>(kind)] = ir::Type::Of(type_kind);
  }
}

Lattice::Lattice(Lattice&&) noexcept = default;
Lattice& Lattice::operator=(Lattice&&) noexcept = default;
Lattice::~Lattice() = default;

int32_t Lattice::size() const { return static_cast<int32_t>(store_->interned.size()); }

Value Lattice::Intern(Parts parts) {
  parts.id = size();
  parts.deferred = nullptr;
  parts.hash = HashOf(parts);
  const auto entry =
      store_->interned.lazy_emplace({parts.hash, &parts}, [&](const auto& construct) {
        Derive(parts);
        const auto is_deferred = [](Value item) { return item.parts().deferred != nullptr; };
        if (IsContainer(parts) && std::ranges::any_of(parts.items, is_deferred)) {
          parts.deferred = &store_->deferred.emplace_back();
        } else if (const ir::Type& shared = store_->simple_types[static_cast<int>(parts.kind)];
                   shared.kind() != TypeKind::kUndetermined &&
                   parts.signature.kind() != TypeKind::kSignature) {
          parts.type = shared;
        } else if (parts.kind == Kind::kScalar && store_->scalars[static_cast<int>(parts.dtype)]) {
          parts.type = store_->scalars[static_cast<int>(parts.dtype)].type();
        } else {
          DeriveTypeAndConstant(parts);
        }
        construct(store_->Add(std::move(parts)));
      });
  return Value(entry->parts);
}

Value Lattice::Of(Kind kind) {
  Value& value = store_->simple[static_cast<int>(kind)];
  if (value) return value;
  if (kind == Kind::kNone) return value = Intern({.kind = kind, .constant = ir::Literal()});
  if (kind == Kind::kMonad) return value = Intern({.kind = kind, .constant = ir::Literal::Monad()});
  if (kind == Kind::kKey) return value = Intern({.kind = kind, .items = {Of(Kind::kUndetermined)}});
  return value = Intern({.kind = kind});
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

Value Lattice::WithItem(Value tuple, size_t position, Value item) {
  if (tuple.item(position) == item) return tuple;
  const auto copy = [&] {
    std::vector<Value> items = tuple.items();
    items[position] = item;
    return Tuple(std::move(items));
  };
  if (tuple.item_count() < kLongTuple) return copy();
  Value& result = store_->with_items[{tuple, position, item}];
  if (result) return result;

  const Deferred* earlier = IsKeptAsChanges(tuple.parts()) ? tuple.parts().deferred : nullptr;
  if (earlier == nullptr && !store_->tallies.contains(tuple)) {
    store_->tallies[tuple] = TallyOf(tuple.parts().items);
  }
  Tally tally = earlier != nullptr ? earlier->tally : store_->tallies[tuple];
  if (tally.leaves == kLeavesCeiling) return result = copy();
  tally.Add(position, item, 1);
  tally.Add(position, tuple.item(position), -1);
  if (tally.deepest_items == 0) return result = copy();

  Deferred& deferred = store_->deferred.emplace_back();
  deferred.base = earlier != nullptr ? earlier->base : tuple;
  deferred.changes =
      (earlier != nullptr ? earlier->changes : PersistentMap<Value>()).With(position, item);
  deferred.tally = tally;
  Parts parts{.kind = Kind::kTuple, .id = size(), .hash = tally.hash, .deferred = &deferred};
  DeriveFromTally(tally, parts);
  const Parts* interned =
      store_->interned
          .lazy_emplace({parts.hash, &parts},
                        [&](const auto& construct) { construct(store_->Add(std::move(parts))); })
          ->parts;
  if (interned->deferred != &deferred) store_->deferred.pop_back();
  return result = Value(interned);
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
