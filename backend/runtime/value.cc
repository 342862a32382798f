#include "backend/runtime/value.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "backend/kernels/math/loops.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/limits.h"
#include "ir/type.h"

namespace hypha::backend {
namespace {

template <typename T>
T ElementAs(const Value& value, int64_t index) {
  if (value.dtype() == DTypeOf<T>()) return value.data<T>()[index];
  T element;
  CastLoop(value.dtype(), DTypeOf<T>())(
      &element, 1, value.data() + index * ir::ByteSize(value.dtype()), nullptr, nullptr);
  return element;
}

ir::Type TypeAtDepth(const Value& value, int depth) {
  using ir::Type;
  using ir::TypeKind;
  if (depth > ir::kMaxNesting) return {};
  switch (value.kind()) {
    case Kind::kScalar:
      return Type::Scalar(value.dtype());
    case Kind::kRankZero:
    case Kind::kTensor:
      return Type::Tensor(value.dtype(), ir::Shape::Of(value.sizes()));
    case Kind::kTuple: {
      std::vector<Type> items;
      for (const Value& item : value.items()) items.push_back(TypeAtDepth(item, depth + 1));
      return Type::Tuple(std::move(items));
    }
    case Kind::kNone:
      return Type::Of(TypeKind::kNone);
    case Kind::kMonad:
      return Type::Of(TypeKind::kMonad);
    case Kind::kDType:
      return Type::Of(TypeKind::kDType);
    case Kind::kString:
      return Type::Of(TypeKind::kString);
    case Kind::kDict:
      return Type::Of(TypeKind::kDict);
    case Kind::kEnv:
      return Type::Of(TypeKind::kEnv);
    case Kind::kRefKey:
      return Type::Of(TypeKind::kRefKey);
    case Kind::kKey:
    case Kind::kSparseKey:
      return Type::Of(TypeKind::kKey);
    case Kind::kGraph:
    case Kind::kPrimitive:
    case Kind::kPartial:
    case Kind::kClosure:
      return Type::Of(TypeKind::kFunction);
    case Kind::kWeight:
    case Kind::kReference:
      break;
  }
  return {};
}

}  // namespace

int64_t Value::AsInt(int64_t index) const {
  return ir::ElementToIndex(AsWrappedInt(index), dtype());
}

int64_t Value::AsWrappedInt(int64_t index) const { return ElementAs<int64_t>(*this, index); }
double Value::AsDouble(int64_t index) const { return ElementAs<double>(*this, index); }
bool Value::AsBool(int64_t index) const { return ElementAs<bool>(*this, index); }

std::vector<int64_t> Value::AsInts() const {
  std::vector<int64_t> numbers(is_tuple() ? items().size() : element_count());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = is_tuple() ? items()[i].AsInt() : AsInt(i);
  }
  return numbers;
}

ir::Type Value::type() const { return TypeAtDepth(*this, 0); }

}  // namespace hypha::backend
