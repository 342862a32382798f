// Some builds of GCC warn that moving an empty InlinedVector copies bytes that were never set.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

// Defines the methods of Lattice that combine values. intern.cc has those that make them.

#include "abstract/lattice.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "abstract/elements.h"
#include "abstract/store.h"

namespace hypha::abstract {
namespace {

using ir::TypeKind;

bool IsTupleOfI64(Value value) {
  return value.Is(Kind::kIntTuple) ||
         (value.Is(Kind::kTuple) && std::ranges::all_of(value.items(), [](Value item) {
            return item.Is(Kind::kScalar) && item.dtype() == ir::DType::kI64;
          }));
}

bool IsContainer(Value value) {
  return value.Is(Kind::kTuple) || value.Is(Kind::kDict) || value.Is(Kind::kTagged);
}

bool AreAlikeContainers(Value a, Value b) {
  return IsContainer(a) && a.kind() == b.kind() && a.items().size() == b.items().size() &&
         a.parts().names == b.parts().names;
}

bool ReadsAsTensor(Value value) { return value.Is(Kind::kTensor) || value.Is(Kind::kRef); }

// Returns a container of the same kind as `like`, with each item made from its position. Returns
// null if any item is null.
template <typename MakeItem>
Value Rebuild(Lattice& lattice, Value like, MakeItem make_item) {
  Parts parts{.kind = like.kind(), .names = like.parts().names};
  parts.items.reserve(like.items().size());
  for (size_t i = 0; i < like.items().size(); ++i) {
    parts.items.push_back(make_item(i));
    if (!parts.items.back()) return {};
  }
  return lattice.Intern(std::move(parts));
}

template <typename Key, typename Compute>
Value Remembered(absl::flat_hash_map<Key, Value>& memo, const Key& key, Compute compute) {
  if (const auto found = memo.find(key); found != memo.end()) return found->second;
  const Value result = compute();
  memo.emplace(key, result);
  return result;
}

ir::Shape JoinShapes(const ir::Shape& a, const ir::Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return ir::Shape::UnknownRank();
  std::vector<ir::Dim> dims(a.rank());
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] == b[axis]) dims[axis] = a[axis];
  }
  return ir::Shape(std::move(dims));
}

std::optional<ir::Shape> MeetShapes(const ir::Shape& inferred, const ir::Shape& declared) {
  if (!declared.has_rank()) return inferred;
  if (!inferred.has_rank()) return declared;
  if (inferred.rank() != declared.rank()) return std::nullopt;
  std::vector<ir::Dim> dims = inferred.dims();
  for (int axis = 0; axis < inferred.rank(); ++axis) {
    const ir::SizeCondition same{.left = dims[axis], .right = declared[axis]};
    if (!same.Decide().value_or(true)) return std::nullopt;
    if (dims[axis].is_unknown() || declared[axis].is_constant()) dims[axis] = declared[axis];
  }
  return ir::Shape(std::move(dims));
}

int32_t JoinIdentities(Value a, Value b) {
  return a.identity() == b.identity() ? a.identity() : kUnknownIdentity;
}

Value JoinTensors(Lattice& lattice, Value a, Value b) {
  if (a.dtype() != b.dtype()) return {};
  if (a.Is(Kind::kRef) && b.Is(Kind::kRef)) {
    const Value origin = lattice.Join(a.items()[1], b.items()[1]);
    return lattice.Ref(JoinIdentities(a, b), lattice.Join(a.inner(), b.inner()),
                       origin ? origin : lattice.Of(Kind::kUndetermined),
                       a.is_sparse() && b.is_sparse(), a.parts().detached || b.parts().detached);
  }
  if (auto left = KnownElements(a); left && a.shape() == b.shape()) {
    if (const auto right = KnownElements(b)) {
      for (size_t i = 0; i < left->size(); ++i) {
        if ((*left)[i] != (*right)[i]) (*left)[i] = ir::Dim::Unknown();
      }
      return WithElements(lattice, a, *left);
    }
  }
  return lattice.Intern({.kind = Kind::kTensor,
                         .dtype = a.dtype(),
                         .may_be_reference = a.parts().holds_reference || b.parts().holds_reference,
                         .shape = JoinShapes(a.shape(), b.shape())});
}

Value JoinFunctions(Lattice& lattice, Value a, Value b) {
  if (a.functions().empty()) return b;
  if (b.functions().empty()) return a;
  Parts parts{.kind = Kind::kFunction};
  std::ranges::set_union(a.functions(), b.functions(), std::back_inserter(parts.functions));
  if (a.parts().signature == b.parts().signature) parts.signature = a.parts().signature;
  return lattice.Intern(std::move(parts));
}

Value JoinDistinct(Lattice& lattice, Value a, Value b) {
  if (AreAlikeContainers(a, b)) {
    return Rebuild(lattice, a, [&](size_t i) { return lattice.Join(a.items()[i], b.items()[i]); });
  }
  if (IsTupleOfI64(a) && IsTupleOfI64(b)) return lattice.Of(Kind::kIntTuple);
  if (ReadsAsTensor(a) && ReadsAsTensor(b)) return JoinTensors(lattice, a, b);
  if (a.kind() != b.kind() || IsContainer(a)) return {};
  switch (a.kind()) {
    case Kind::kScalar:
      return a.dtype() == b.dtype() ? lattice.Scalar(a.dtype()) : Value();
    case Kind::kFunction:
      return JoinFunctions(lattice, a, b);
    case Kind::kKey: {
      const Value carried = lattice.Join(a.inner(), b.inner());
      return lattice.Key(JoinIdentities(a, b), carried ? carried : lattice.Of(Kind::kUndetermined),
                         a.is_sparse() && b.is_sparse());
    }
    default:
      return lattice.Of(a.kind());
  }
}

Value RefineTensor(Lattice& lattice, Value value, const ir::Type& type) {
  if (!ReadsAsTensor(value) || value.dtype() != type.dtype()) return {};
  if (type.kind() == TypeKind::kRef && !value.Is(Kind::kRef)) return {};
  if (value.shape() == type.shape()) return value;
  std::optional<ir::Shape> shape = MeetShapes(value.shape(), type.shape());
  if (!shape) return {};
  if (*shape == value.shape()) return value;
  Parts parts = value.parts();
  if (value.Is(Kind::kRef)) parts.items.front() = lattice.Tensor(value.dtype(), *shape);
  parts.shape = *std::move(shape);
  return lattice.Intern(std::move(parts));
}

Value RefineTuple(Lattice& lattice, Value value, const ir::Type& type) {
  if (value.Is(Kind::kIntTuple)) {
    const Value declared = lattice.FromType(type);
    return IsTupleOfI64(declared) ? declared : Value();
  }
  if (!value.Is(Kind::kTuple) || value.items().size() != type.items().size()) return {};
  return Rebuild(lattice, value,
                 [&](size_t i) { return lattice.Refine(value.items()[i], type.items()[i]); });
}

}  // namespace

Value Lattice::Join(Value a, Value b) {
  if (a == b) return a;
  // Poison lies below real values: a rule that fails early may pass at the fixed point.
  for (const Kind least : {Kind::kBottom, Kind::kPoison}) {
    if (a.Is(least)) return b;
    if (b.Is(least)) return a;
  }
  if (a.Is(Kind::kUndetermined)) return a;
  if (b.Is(Kind::kUndetermined)) return b;
  if (!IsContainer(a)) return JoinDistinct(*this, a, b);
  return Remembered(store_->joins, std::pair(a, b), [&] { return JoinDistinct(*this, a, b); });
}

Value Lattice::JoinAll(std::span<const Value> values) {
  if (values.size() <= 1) return values.empty() ? Of(Kind::kBottom) : values.front();
  const Value left = JoinAll(values.first(values.size() / 2));
  const Value right = JoinAll(values.subspan(values.size() / 2));
  if (left && right) return Join(left, right);
  // An undetermined value lies above any two others, even two that conflict.
  const Value rest = left ? left : right;
  return rest && rest.Is(Kind::kUndetermined) ? rest : Value();
}

Value Lattice::JoinItems(Value tuple) {
  return Remembered(store_->joined_items, tuple, [&] { return JoinAll(tuple.items()); });
}

Value Lattice::JoinEachItem(Value tuple, Value value) {
  return Remembered(store_->joins_of_each_item, std::pair(tuple, value), [&] {
    return Rebuild(*this, tuple, [&](size_t i) { return Join(tuple.items()[i], value); });
  });
}

Conflict Lattice::FindConflict(Value a, Value b) {
  for (size_t i = 0; AreAlikeContainers(a, b) && i < a.items().size(); ++i) {
    if (Join(a.items()[i], b.items()[i])) continue;
    Conflict conflict = FindConflict(a.items()[i], b.items()[i]);
    conflict.path.insert(0, absl::StrCat("[", i, "]"));
    return conflict;
  }
  return {.left = a, .right = b};
}

Value Lattice::DropConstants(Value value) {
  if (value.Is(Kind::kScalar)) return Scalar(value.dtype());
  if ((value.Is(Kind::kTensor) && value.constant()) || IsKnownInPart(value)) {
    return Tensor(value.dtype(), value.shape());
  }
  if (!IsContainer(value)) return value;
  return Remembered(store_->without_constants, value, [&] {
    return Rebuild(*this, value, [&](size_t i) { return DropConstants(value.items()[i]); });
  });
}

Value Lattice::Widen(Value earlier, Value later) {
  if (const Value joined = Join(earlier, later)) return joined;
  if (!AreAlikeContainers(earlier, later)) return later;
  return Rebuild(*this, later,
                 [&](size_t i) { return Widen(earlier.items()[i], later.items()[i]); });
}

Value Lattice::Refine(Value value, const ir::Type& type) {
  if (value.Is(Kind::kBottom) || value.Is(Kind::kPoison)) return value;
  if (value.Is(Kind::kUndetermined)) return FromType(type);
  switch (type.kind()) {
    case TypeKind::kUndetermined:
      return value;
    case TypeKind::kTensor:
    case TypeKind::kRef:
      return RefineTensor(*this, value, type);
    case TypeKind::kTuple:
      return RefineTuple(*this, value, type);
    case TypeKind::kIntTuple:
      return IsTupleOfI64(value) ? value : Value();
    case TypeKind::kFunction:
    case TypeKind::kSignature:
      return value.Is(Kind::kFunction) ? value : Value();
    case TypeKind::kTagged:
      if (!value.Is(Kind::kTagged)) return {};
      return Rebuild(*this, value, [&](size_t) { return Refine(value.inner(), type.inner()); });
    default:
      return value.type() == type ? value : Value();
  }
}

Value Lattice::Read(Value value) {
  if (!value.parts().holds_reference) return value;
  if (value.Is(Kind::kRef)) return value.inner();
  if (value.Is(Kind::kTensor)) return Tensor(value.dtype(), value.shape());
  return Remembered(store_->read, value, [&] {
    return Rebuild(*this, value, [&](size_t i) { return Read(value.items()[i]); });
  });
}

Value Lattice::Sensitivity(Value value) {
  switch (value.kind()) {
    case Kind::kScalar:
    case Kind::kTensor:
    case Kind::kRef:
      return DropConstants(Read(value));
    case Kind::kTuple:
    case Kind::kDict:
      return Remembered(store_->sensitivities, value, [&] {
        std::vector<Value> items;
        for (const Value item : value.items()) items.push_back(Sensitivity(item));
        return Tuple(std::move(items));
      });
    case Kind::kTagged:
      return Sensitivity(value.inner());
    case Kind::kFunction:
      return Of(Kind::kEnv);
    case Kind::kBottom:
    case Kind::kPoison:
    case Kind::kUndetermined:
    case Kind::kIntTuple:
    case Kind::kEnv:
      return value;
    default:
      return Of(Kind::kNone);
  }
}

}  // namespace hypha::abstract
