// An ONNX file, and the files of external data beside it.

#ifndef HYPHA_IR_ONNX_CONTAINER_H_
#define HYPHA_IR_ONNX_CONTAINER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/files/model_files.h"
#include "ir/onnx/onnx.pb.h"

namespace hypha::ir::onnx {

// Bytes that stay valid while their owner lives.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

class Container {
 public:
  // Each of these is called once, on a new container. Parse has no folder for external data.
  absl::Status Load(const std::string& path);
  absl::Status Parse(std::string_view bytes);

  const proto::Model& model() const { return model_; }

  // The raw or external data of a tensor of model(), which must have `size` bytes. They stay in the
  // mapped file, unless they start at no multiple of `alignment` there.
  absl::StatusOr<SharedBytes> DataOf(const proto::Tensor& tensor, int64_t size, size_t alignment);

 private:
  struct File {
    std::shared_ptr<const MappedFile> mapped;
    // By start and size, since tied weights may name one range. Other overlaps are refused, or they
    // could multiply a file in memory.
    std::map<std::pair<const char*, size_t>, std::shared_ptr<const std::string>> copies;
    size_t copied_bytes = 0;

    absl::StatusOr<SharedBytes> Share(std::string_view part, size_t alignment);
  };

  absl::StatusOr<SharedBytes> ExternalDataOf(const proto::Tensor& tensor, int64_t size,
                                             size_t alignment);

  std::filesystem::path path_;
  File own_file_;
  std::map<std::filesystem::path, File> data_files_;
  proto::Model model_;
};

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_CONTAINER_H_
