#include "tools/cli/random.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/status_macros.h"

namespace hypha::cli {
namespace {

absl::Status CannotFill(const ir::Type& type, std::string_view reason) {
  return absl::InvalidArgumentError(
      absl::StrCat("--random cannot fill ", type.ToShortString(), ": ", reason));
}

}  // namespace

RandomValues::RandomValues(uint64_t seed, ir::SizeBindings sizes, int64_t max_memory)
    : engine_(seed), sizes_(std::move(sizes)), bytes_left_(max_memory) {}

// The standard fixes what the engine gives, but not what its distributions do.
double RandomValues::Next(ir::DType dtype) {
  if (!ir::IsFloat(dtype)) return static_cast<double>(engine_() >> 63);
  return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1;
}

absl::StatusOr<ir::Literal> RandomValues::Make(const ir::Type& type, bool is_weight) {
  switch (type.kind()) {
    case ir::TypeKind::kScalar:
      return ir::Literal::Float(Next(type.dtype()), type.dtype());
    case ir::TypeKind::kTensor:
      return MakeTensor(type, is_weight);
    case ir::TypeKind::kTuple: {
      std::vector<ir::Literal> items;
      for (const ir::Type& item : type.items()) {
        HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), Make(item, is_weight));
      }
      return ir::Literal::Tuple(std::move(items));
    }
    default:
      return CannotFill(type, "give it a value");
  }
}

absl::StatusOr<ir::Literal> RandomValues::MakeTensor(const ir::Type& type, bool is_weight) {
  std::vector<ir::Dim> dims;
  for (const ir::Dim& size : type.shape().dims()) dims.push_back(size.Substitute(sizes_));
  const ir::Shape shape(std::move(dims));
  if (!type.shape().has_rank() || !shape.is_static()) {
    return CannotFill(type, "give it a value, or a type whose sizes are numbers");
  }
  const ir::DType dtype = type.dtype();
  const std::optional<int64_t> count = ir::CheckedElementCount(shape.Sizes());
  if (!count) return CannotFill(type, "no tensor has these sizes");
  bytes_left_ -= *count * ir::ByteSize(dtype);
  if (bytes_left_ < 0) return CannotFill(type, "it needs more memory than --max_memory allows");

  double scale = 1;
  if (is_weight && ir::IsFloat(dtype) && shape.rank() > 1 && *count > 0) {
    scale = std::sqrt(static_cast<double>(shape[0].value()) / static_cast<double>(*count));
  }
  std::string bytes;
  bytes.reserve(*count * ir::ByteSize(dtype));
  // A block at a time, since all the doubles would take up to eight times the tensor's memory.
  constexpr int64_t kBlockSize = 4096;
  std::vector<double> block;
  for (int64_t left = *count; left > 0; left -= kBlockSize) {
    block.resize(std::min(left, kBlockSize));
    for (double& element : block) element = scale * Next(dtype);
    const auto converted = ir::Tensor::FromDoubles(dtype, {std::ssize(block)}, block);
    bytes.append(reinterpret_cast<const char*>(converted.bytes().data()), converted.bytes().size());
  }
  return ir::Literal::OfTensor(ir::Tensor(dtype, shape.Sizes(), std::move(bytes)));
}

}  // namespace hypha::cli
