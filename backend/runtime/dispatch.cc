#include "backend/runtime/dispatch.h"

#include "glog/logging.h"
#include "ir/dtype.h"

namespace hypha::backend {

void DieOfDType(ir::DType dtype) {
  LOG(FATAL) << "this code does not handle the dtype " << ir::DTypeName(dtype);
}

}  // namespace hypha::backend
