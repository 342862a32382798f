// ONNX gives sizes and bounds as tensors, and to operators of its own. The batch is followed
// through tuples that are given to primitives, so these calls are first restated in that form.

#ifndef HYPHA_PIPELINE_REBATCH_ONNX_SIZES_H_
#define HYPHA_PIPELINE_REBATCH_ONNX_SIZES_H_

#include "absl/functional/function_ref.h"
#include "ir/builder.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::pipeline {

// Keeps what the module computes at the exported sizes, at which `exported_type` gives the type of
// each node. Sizes that come from an input's shape follow the batch already, and are left alone.
void RestateOnnxSizes(ir::Builder& builder, absl::FunctionRef<ir::Type(ir::NodeId)> exported_type);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_ONNX_SIZES_H_
