#include "ir/mindir/container.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/files/model_files.h"
#include "ir/mindir/decode.h"
#include "ir/status_macros.h"

namespace hypha::ir::mindir {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kNewestVersion = 3;
constexpr int kHeadBytes = 32;
constexpr std::string_view kSplitSuffix = "_graph.mindir";

absl::Status Refuse(std::string_view reason) { return absl::InvalidArgumentError(reason); }

absl::Status CheckHead(std::string_view head, uintmax_t size) {
  HYPHA_RETURN_IF_ERROR(CheckModelHead(head, size));
  for (const std::string_view magic :
       {"\xD8\x5E\x3A\x7F", "\xD9\x5E\x3A\x7F", "\xDA\x5E\x3A\x7F"}) {
    if (head.starts_with(magic)) {
      return Refuse("the model is encrypted; export it again without `enc_key`");
    }
  }
  if (head.starts_with('\x08')) {
    return Refuse("this is an ONNX file, as MindSpore 1.0 also wrote; end its name in .onnx");
  }
  return absl::OkStatus();
}

absl::Status CheckMessage(bool parsed, const proto::Model& model) {
  if (!parsed || !model.has_graph()) {
    return Refuse("this is not a MindIR model, or it is cut short or damaged");
  }
  if (model.mind_ir_version() < 0 || model.mind_ir_version() > kNewestVersion) {
    return Refuse(absl::StrCat("the format's version is ", model.mind_ir_version(),
                               ", and the newest that Hypha reads is ", kNewestVersion));
  }
  if (model.has_little_endian() && !model.little_endian()) {
    return Refuse("the model is big-endian; export it on a little-endian machine");
  }
  if (!model.graph().map_parameter().empty()) {
    return Refuse("weights that are hash tables (MapParameter) are not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> SizeOf(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (!error) return static_cast<int64_t>(size);
  return absl::NotFoundError(absl::StrCat("cannot read ", path.string(), ": ", error.message()));
}

absl::StatusOr<std::ifstream> Open(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (file) return file;
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path.string()));
}

// Weights from 1.6 on, each a range of a file. All are checked before the first is read.
absl::Status LoadExternalData(const fs::path& path, proto::Graph& graph) {
  std::vector<std::pair<proto::Tensor*, fs::path>> reads;
  std::map<fs::path, int64_t> claimed;
  for (proto::Tensor& weight : *graph.mutable_parameter()) {
    if (!weight.has_external_data()) continue;
    const proto::Tensor::ExternalData& data = weight.external_data();
    HYPHA_ASSIGN_OR_RETURN(const int64_t bytes, ExpectedBytes(weight));
    HYPHA_ASSIGN_OR_RETURN(fs::path file, LocateBesideModel(path, data.location()));
    HYPHA_ASSIGN_OR_RETURN(const int64_t size, SizeOf(file));
    // Counting what is claimed keeps weights that overlap from multiplying a file in memory.
    if (data.length() != bytes || data.offset() < 0 || data.offset() > size - bytes ||
        (claimed[file] += bytes) > size) {
      return Refuse(absl::StrCat("the weight ", weight.name(), " needs ", bytes,
                                 " bytes of its own at offset ", data.offset(), ", which ",
                                 data.location(), " does not hold"));
    }
    reads.emplace_back(&weight, std::move(file));
  }
  for (const auto& [weight, file] : reads) {
    HYPHA_ASSIGN_OR_RETURN(std::ifstream stream, Open(file));
    std::string& bytes = *weight->mutable_raw_data();
    bytes.resize(weight->external_data().length());
    if (!stream.seekg(weight->external_data().offset()).read(bytes.data(), std::ssize(bytes))) {
      return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", file.string()));
    }
  }
  return absl::OkStatus();
}

// Weights before 1.6: each file of NAME_variables is a graph that holds some of them.
absl::Status LoadVariablesFolder(const fs::path& path, proto::Graph& graph) {
  const std::string name = path.filename().string();
  if (!graph.parameter().empty() || !absl::EndsWithIgnoreCase(name, kSplitSuffix)) {
    return absl::OkStatus();
  }
  const std::string folder = name.substr(0, name.size() - kSplitSuffix.size()) + "_variables/";
  std::vector<std::string> locations;
  std::error_code error;
  for (fs::directory_iterator entry(path.parent_path() / folder, error), end; entry != end;
       entry.increment(error)) {
    locations.push_back(folder + entry->path().filename().string());
  }
  std::ranges::sort(locations);
  for (const std::string& location : locations) {
    HYPHA_ASSIGN_OR_RETURN(const fs::path file, LocateBesideModel(path, location));
    HYPHA_RETURN_IF_ERROR(SizeOf(file).status());
    HYPHA_ASSIGN_OR_RETURN(std::ifstream stream, Open(file));
    proto::Graph part;
    if (!part.ParseFromIstream(&stream)) return Refuse(location + " does not hold weights");
    for (proto::Tensor& weight : *part.mutable_parameter())
      *graph.add_parameter() = std::move(weight);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadMessage(const std::string& path, proto::Model& model) {
  HYPHA_ASSIGN_OR_RETURN(const int64_t size, SizeOf(path));
  HYPHA_ASSIGN_OR_RETURN(std::ifstream stream, Open(path));
  std::string head(std::min<int64_t>(size, kHeadBytes), '\0');
  stream.read(head.data(), std::ssize(head)).seekg(0);
  HYPHA_RETURN_IF_ERROR(CheckHead(head, size));
  HYPHA_RETURN_IF_ERROR(CheckMessage(model.ParseFromIstream(&stream), model));
  HYPHA_RETURN_IF_ERROR(LoadVariablesFolder(path, *model.mutable_graph()));
  return LoadExternalData(path, *model.mutable_graph());
}

absl::Status ParseMessage(std::string_view bytes, proto::Model& model) {
  HYPHA_RETURN_IF_ERROR(CheckHead(bytes, bytes.size()));
  HYPHA_RETURN_IF_ERROR(CheckMessage(model.ParseFromString(bytes), model));
  if (std::ranges::any_of(model.graph().parameter(), &proto::Tensor::has_external_data)) {
    return Refuse("the model's weights are in other files, so it must be read from its folder");
  }
  return absl::OkStatus();
}

}  // namespace hypha::ir::mindir
