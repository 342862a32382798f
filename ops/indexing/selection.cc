#include "ops/indexing/selection.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/shapes.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Shape;

bool MayBroadcastTo(Call& call, const Shape& shape, const Shape& target) {
  if (!shape.has_rank() || !target.has_rank()) return true;
  const int added = target.rank() - shape.rank();
  for (int axis = 0; added >= 0 && axis < shape.rank(); ++axis) {
    const Dim& size = shape[axis];
    const Dim& wanted = target[added + axis];
    if (MayBeOne(size) && wanted != 1) {
      if (size != 1 && size != wanted) call.LeaveToRunTime();
    } else if (!call.RequireEqual(size, wanted)) {
      return false;
    }
  }
  return added >= 0;
}

}  // namespace

Shape GatheredShape(const Shape& shape, const Shape& indices, std::optional<int> axis) {
  if (!shape.has_rank() || !indices.has_rank()) return Shape::UnknownRank();
  if (!axis) return Shape::UnknownSizes(std::max(shape.rank() - 1, 0) + indices.rank());
  std::vector<Dim> sizes = shape.dims();
  sizes.insert(sizes.erase(sizes.begin() + *axis), indices.dims().begin(), indices.dims().end());
  return Shape(std::move(sizes));
}

void ReadUpdates(Call& call, int index, const Shape& part) {
  const Value updates = ReadScalarOrTensor(call, index);
  if (call.failed()) return;
  const ir::DType dtype = call[0].dtype();
  const ir::DType written =
      updates.Is(Kind::kScalar) ? ir::PromoteBesideTensor(dtype, updates.dtype()) : updates.dtype();
  if (written != dtype) {
    call.Fail(absl::StrCat("cannot write ", updates.Brief(), " into ", call[0].Brief()), {0, index},
              "Cast one of them");
  }
  if (!MayBroadcastTo(call, updates.shape(), part)) {
    call.FailArgument(index, absl::StrCat("of a shape that broadcasts to ", part.ToString()));
  }
}

Term ZerosToScatterInto(const Term& x, const Term& updates) {
  GradientBuilder& g = *updates.builder();
  // A backend can defer these zeros, and need not write them.
  if (x.type().dtype() == updates.type().dtype()) return g.Call("ZerosLike", {x});
  return g.Call("Fill", {updates.type().dtype(), g.ShapeOf(x), 0});
}

}  // namespace hypha::ops
