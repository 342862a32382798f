// Gets the message of a saved model, with all its weights, out of a file or a file and a folder.

#ifndef HYPHA_IR_MINDIR_CONTAINER_H_
#define HYPHA_IR_MINDIR_CONTAINER_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "ir/mindir/mindir.pb.h"

namespace hypha::ir::mindir {

// Errors have no place. They tell the other kinds of file that people pass for a model.
absl::Status LoadMessage(const std::string& path, proto::Model& model);
absl::Status ParseMessage(std::string_view bytes, proto::Model& model);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_CONTAINER_H_
