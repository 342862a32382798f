// Values that hold one item for each sample of a batch.
//
// A batched scalar or tensor is a tensor with one more axis in front. A batched tuple is a tuple of
// batched items. A value that is the same for every sample is called shared, and keeps its type.

#ifndef HYPHA_PIPELINE_TRANSFORMS_VMAP_BATCH_H_
#define HYPHA_PIPELINE_TRANSFORMS_VMAP_BATCH_H_

#include <vector>

#include "ir/dim.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

struct MaybeBatched {
  ssa::Operand value;
  ssa::Type sample;  // The type that one sample sees.
  bool is_batched = false;
};

// Whether values of this type can be batched with every rank known.
bool CanBatch(ssa::Type sample);
ssa::Type BatchedType(abstract::Lattice& lattice, const ir::Dim& count, ssa::Type sample);

// Writes code for a batch of `count` samples.
class Batch {
 public:
  Batch(ssa::Builder& builder, ssa::Operand count) : builder_(builder), count_(count) {}

  ssa::Builder& builder() const { return builder_; }
  ssa::Operand count() const { return count_; }
  ssa::Type TypeFor(ssa::Type sample) const {
    return BatchedType(builder_.lattice(), count_.type.AsDim(), sample);
  }

  // The sizes of a tensor of known rank, from axis `first` on.
  std::vector<ssa::Operand> SizesOf(ssa::Operand tensor, int first = 0) const;
  // A batched form of the value, which repeats it if it is shared.
  ssa::Operand Stretch(const MaybeBatched& item) const;
  // The value that one sample sees.
  ssa::Operand Sample(const MaybeBatched& item, ssa::Operand index) const;

 private:
  ssa::Builder& builder_;
  ssa::Operand count_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_VMAP_BATCH_H_
