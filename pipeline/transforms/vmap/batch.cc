#include "pipeline/transforms/vmap/batch.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace hypha::pipeline {

using ssa::Kind;
using ssa::Operand;
using ssa::Type;

bool CanBatch(Type sample) {
  if (sample.Is(Kind::kTuple)) return std::ranges::all_of(sample.items(), CanBatch);
  if (!sample.is_numeric()) return sample.constant().has_value();
  return sample.shape().has_rank() && !sample.parts().holds_reference;
}

Type BatchedType(abstract::Lattice& lattice, const ir::Dim& count, Type sample) {
  if (sample.Is(Kind::kTuple)) {
    std::vector<Type> items;
    for (const Type item : sample.items()) items.push_back(BatchedType(lattice, count, item));
    return lattice.Tuple(std::move(items));
  }
  if (!sample.is_numeric()) return sample;
  if (!sample.shape().has_rank()) return lattice.Tensor(sample.dtype(), sample.shape());
  std::vector<ir::Dim> sizes = sample.shape().dims();
  sizes.insert(sizes.begin(), count);
  return lattice.Tensor(sample.dtype(), ir::Shape(std::move(sizes)));
}

std::vector<Operand> Batch::SizesOf(Operand tensor, int first) const {
  std::vector<Operand> sizes;
  for (int axis = first; axis < tensor.type.shape().rank(); ++axis) {
    const ir::Dim& size = tensor.type.shape()[axis];
    sizes.push_back(size.is_constant() ? builder_.Int(size.value())
                                       : builder_.Item(builder_.Call("Shape", {tensor}), axis));
  }
  return sizes;
}

Operand Batch::Stretch(const MaybeBatched& item) const {
  if (item.is_batched) return item.value;
  const Operand value = builder_.Read(item.value);
  if (value.type.Is(Kind::kTuple)) {
    std::vector<Operand> items;
    for (int64_t i = 0; i < std::ssize(value.type.items()); ++i) {
      items.push_back(Stretch({builder_.Item(value, i), value.type.items()[i]}));
    }
    return builder_.Tuple(items);
  }
  if (!value.type.is_numeric()) return value;
  std::vector<Operand> sizes = SizesOf(value);
  sizes.insert(sizes.begin(), count_);
  const Operand shape = builder_.Tuple(sizes);
  return builder_.Guard(
      value.type.Is(Kind::kScalar)
          ? builder_.Call("Fill", {builder_.DType(value.type.dtype()), shape, value})
          : builder_.Call("BroadcastTo", {value, shape}),
      TypeFor(value.type));
}

Operand Batch::Sample(const MaybeBatched& item, Operand index) const {
  if (!item.is_batched) return item.value;
  if (item.sample.Is(Kind::kTuple)) {
    std::vector<Operand> items;
    for (int64_t i = 0; i < std::ssize(item.sample.items()); ++i) {
      items.push_back(Sample({builder_.Item(item.value, i), item.sample.items()[i], true}, index));
    }
    return builder_.Tuple(items);
  }
  if (!item.sample.is_numeric()) return item.value;
  const Operand row = builder_.Call("Gather", {item.value, index});
  return item.sample.Is(Kind::kScalar) ? builder_.Call("TensorToScalar", {row}) : row;
}

}  // namespace hypha::pipeline
