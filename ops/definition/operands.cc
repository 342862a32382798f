#include "ops/definition/operands.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/shapes.h"
#include "ops/definition/size_math.h"

namespace hypha::ops {

Value ReadTensorLike(Call& call, int index, int model) {
  const Value tensor = ReadTensor(call, index);
  if (!call.failed() && tensor.dtype() != call[model].dtype()) {
    call.Fail(absl::StrCat(ParameterName(call, model), " and ", ParameterName(call, index),
                           " must have one dtype, but are ", call[model].Brief(), " and ",
                           tensor.Brief()),
              {model, index}, "Cast one of them");
  }
  return tensor;
}

ir::Shape ReadShapeOfLeastRank(Call& call, int index, int least) {
  const ir::Shape& shape = ReadTensor(call, index).shape();
  if (!shape.has_rank() || shape.rank() >= least) return shape;
  call.FailArgument(index, absl::StrCat("a tensor of rank ", least, " or more"));
  return ir::Shape::UnknownRank();
}

ir::Shape ReadExpectedShape(Call& call, int index, const ir::Shape& expected,
                            std::string_view reason, int model) {
  const Value tensor = ReadTensor(call, index);
  if (std::optional<ir::Shape> shape = UnifyShapes(call, expected, tensor.shape())) {
    return *std::move(shape);
  }
  call.Fail(absl::StrCat(ParameterName(call, index), " must be ",
                         ir::Type::Tensor(tensor.dtype(), expected).ToShortString(), " ", reason,
                         ", but is ", tensor.Brief(), " where ", ParameterName(call, model), " is ",
                         call[model].Brief()),
            {model, index});
  return expected;
}

std::optional<int> ReadI32IndexedAxis(Call& call, int index) {
  const Value x = ReadTensor(call, 0);
  const std::optional<int> axis = ReadAxis(call, index, x.shape());
  if (axis && IsAtLeast(INT32_MAX, x.shape()[*axis]) == false) {
    call.Fail(absl::StrCat("an i32 cannot index axis ", *axis, " of ", x.Brief()), {0});
  }
  return axis;
}

ir::Dim SizeOrUnknown(const ir::Shape& shape, int axis) {
  return shape.has_rank() ? shape[axis < 0 ? shape.rank() + axis : axis] : ir::Dim::Unknown();
}

}  // namespace hypha::ops
