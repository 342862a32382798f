// Turns a finished ONNX graph into the contents of its files.

#ifndef HYPHA_IR_ONNX_WRITER_H_
#define HYPHA_IR_ONNX_WRITER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace hypha::ir::onnx {

namespace proto {
class Graph;
}  // namespace proto

// The most that protobuf can read as one message.
inline constexpr int64_t kMaxModelBytes = INT32_MAX;

struct ModelFiles {
  std::string model;
  std::string data;  // The external data. It is empty when the model holds its own tensors.
};

// A model that would pass `max_bytes` keeps its large tensors in a file beside it, called
// `data_name`. It is an error if that name is empty.
absl::StatusOr<ModelFiles> WriteModel(proto::Graph graph, const std::string& data_name,
                                      int64_t max_bytes = kMaxModelBytes);

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_WRITER_H_
