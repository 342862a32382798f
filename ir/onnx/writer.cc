#include "ir/onnx/writer.h"

#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "ir/onnx/onnx.pb.h"

namespace hypha::ir::onnx {
namespace {

// The rules in ops/composite/export/onnx are written for this opset, which came with this version.
constexpr int64_t kOpset = 18;
constexpr int64_t kIrVersion = 8;

// Smaller tensors stay in the model, where shape inference can read them.
constexpr size_t kLeastExternalBytes = 2048;
// A runtime can map a tensor that starts on a page.
constexpr size_t kPageBytes = 4096;

size_t RoundedToPages(size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

std::string MoveTensorsOut(proto::Graph& graph, const std::string& data_name) {
  size_t most = 0;
  for (const proto::Tensor& tensor : graph.initializer()) {
    most += RoundedToPages(tensor.raw_data().size());
  }
  std::string data;
  data.reserve(most);
  for (proto::Tensor& tensor : *graph.mutable_initializer()) {
    if (tensor.raw_data().size() < kLeastExternalBytes) continue;
    data.resize(RoundedToPages(data.size()));
    for (const auto& [key, value] :
         {std::pair("location", data_name), std::pair("offset", absl::StrCat(data.size())),
          std::pair("length", absl::StrCat(tensor.raw_data().size()))}) {
      proto::Entry& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    absl::AppendCordToString(tensor.raw_data(), &data);
    tensor.clear_raw_data();
    tensor.set_data_location(proto::Tensor::EXTERNAL);
  }
  return data;
}

}  // namespace

absl::StatusOr<ModelFiles> WriteModel(proto::Graph graph, const std::string& data_name,
                                      int64_t max_bytes) {
  proto::Model model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("Hypha");
  model.add_opset_import()->set_version(kOpset);
  *model.mutable_graph() = std::move(graph);
  ModelFiles files;
  const auto is_too_large = [&] { return std::cmp_greater(model.ByteSizeLong(), max_bytes); };
  if (is_too_large() && !data_name.empty()) {
    files.data = MoveTensorsOut(*model.mutable_graph(), data_name);
  }
  if (is_too_large()) {
    return absl::OutOfRangeError(absl::StrCat(
        "an ONNX file holds at most ", max_bytes, " bytes",
        data_name.empty() ? ", so this model needs SaveModule, which writes two" : ""));
  }
  files.model = model.SerializeAsString();
  return files;
}

}  // namespace hypha::ir::onnx
