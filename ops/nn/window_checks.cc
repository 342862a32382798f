#include "ops/nn/window_checks.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/operands.h"
#include "ops/nn/window.h"

namespace hypha::ops {

bool RequireWithinLimits(Call& call, const ir::Dim& size, int64_t least) {
  return call.RequireAtLeast(size, least) &&
         (!size.is_constant() || size.value() <= kMaxWindowOption);
}

ir::DType ReadConvolutionDType(Call& call) {
  ReadFloatTensor(call, 0);
  return ReadTensorLike(call, 1, 0).dtype();
}

ir::Dim ReadGroups(Call& call, int index) {
  ir::Dim groups = ReadIntegerAtLeast(call, index, 1);
  if (!RequireWithinLimits(call, groups, 1)) {
    call.FailArgument(index, absl::StrCat("at most ", kMaxWindowOption));
  }
  return groups;
}

void CheckChannels(Call& call, const Operand& image, const Operand& filter, const ir::Dim& groups) {
  const ir::Dim& outputs = filter.shape[0];
  if (!call.RequireEqual(image.shape[1], filter.shape[1] * groups)) {
    call.Fail(absl::StrCat("the image ", image.shape.ToString(), " has ", image.shape[1].ToString(),
                           " channels, but the filter ", filter.shape.ToString(), " takes ",
                           filter.shape[1].ToString(),
                           groups == 1 ? "" : " in each of " + groups.ToString() + " groups"),
              {image.source, filter.source});
  } else if (!call.RequireEqual(FloorDiv(outputs, groups) * groups, outputs)) {
    call.Fail(
        absl::StrCat("the ", outputs.ToString(), " output channels of the filter ",
                     filter.shape.ToString(), " do not divide into ", groups.ToString(), " groups"),
        {filter.source});
  }
}

}  // namespace hypha::ops
