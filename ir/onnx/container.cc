#include "ir/onnx/container.h"

#include <functional>
#include <optional>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"

namespace hypha::ir::onnx {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

bool LiesIn(std::string_view part, std::string_view whole) {
  return std::less_equal()(whole.data(), part.data()) &&
         std::less_equal()(part.data() + part.size(), whole.data() + whole.size());
}

struct ExternalRange {
  std::string location;
  int64_t offset = 0;
  int64_t length = 0;
};

// A checksum is of the whole file. It is not verified, since that would read every page.
absl::StatusOr<ExternalRange> RangeOf(const proto::Tensor& tensor, int64_t size) {
  ExternalRange range = {.length = size};
  for (const proto::Entry& entry : tensor.external_data()) {
    if (entry.key() == "location") {
      range.location = entry.value();
    } else if (entry.key() == "offset" || entry.key() == "length") {
      int64_t& number = entry.key() == "offset" ? range.offset : range.length;
      if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
        return Invalid("its ", entry.key(), " is ", QuoteString(entry.value()),
                       ", which is no count of bytes");
      }
    } else if (entry.key() != "checksum" && entry.key() != "basepath") {
      return Invalid("its external data has the unknown key ", QuoteString(entry.key()));
    }
  }
  if (range.location.empty()) return Invalid("its external data has no location");
  return range;
}

}  // namespace

absl::Status Container::Load(const std::string& path) {
  path_ = path;
  HYPHA_ASSIGN_OR_RETURN(own_file_.mapped, MappedFile::Open(path_));
  return Parse(own_file_.mapped->bytes());
}

absl::Status Container::Parse(std::string_view bytes) {
  HYPHA_RETURN_IF_ERROR(CheckModelHead(bytes, bytes.size()));
  // From a cord, the parser points at each tensor's data and neither copies nor reads it.
  if (!model_.ParseFromString(absl::MakeCordFromExternal(bytes, [] {})) || !model_.has_graph()) {
    return Invalid(
        "this is not an ONNX model, or it is cut short, damaged, or has subgraphs nested more than "
        "31 deep");
  }
  return absl::OkStatus();
}

absl::StatusOr<SharedBytes> Container::File::Share(std::string_view part, size_t alignment) {
  if (reinterpret_cast<uintptr_t>(part.data()) % alignment == 0) return SharedBytes{part, mapped};
  std::shared_ptr<const std::string>& copy = copies[{part.data(), part.size()}];
  if (copy == nullptr) {
    if ((copied_bytes += part.size()) > mapped->bytes().size()) {
      return Invalid("its data overlaps that of other tensors");
    }
    copy = std::make_shared<const std::string>(mapped->Extract(part));
  }
  return SharedBytes{*copy, copy};
}

absl::StatusOr<SharedBytes> Container::ExternalDataOf(const proto::Tensor& tensor, int64_t size,
                                                      size_t alignment) {
  if (path_.empty()) {
    return Invalid("its data is in another file, so the model must be read from its folder");
  }
  HYPHA_ASSIGN_OR_RETURN(const ExternalRange range, RangeOf(tensor, size));
  HYPHA_ASSIGN_OR_RETURN(const auto path, LocateBesideModel(path_, range.location));
  File& file = data_files_[path];
  if (file.mapped == nullptr) {
    HYPHA_ASSIGN_OR_RETURN(file.mapped, MappedFile::Open(path));
  }
  if (range.length != size) return Invalid("it needs ", size, " bytes, but has ", range.length);
  const std::string_view whole = file.mapped->bytes();
  if (range.offset > std::ssize(whole) - size) {
    return Invalid("it needs ", size, " bytes at offset ", range.offset, ", but ",
                   QuoteString(range.location), " has only ", whole.size());
  }
  return file.Share(whole.substr(range.offset, size), alignment);
}

absl::StatusOr<SharedBytes> Container::DataOf(const proto::Tensor& tensor, int64_t size,
                                              size_t alignment) {
  if (tensor.data_location() == proto::Tensor::EXTERNAL) {
    return ExternalDataOf(tensor, size, alignment);
  }
  const absl::Cord& data = tensor.raw_data();
  if (data.size() != size) return Invalid("it needs ", size, " bytes, but has ", data.size());
  // The parser copies short data.
  const std::optional<std::string_view> flat = data.TryFlat();
  if (flat && own_file_.mapped != nullptr && LiesIn(*flat, own_file_.mapped->bytes())) {
    return own_file_.Share(*flat, alignment);
  }
  const auto copy = std::make_shared<const std::string>(data);
  return SharedBytes{*copy, copy};
}

}  // namespace hypha::ir::onnx
