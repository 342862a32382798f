#include "ir/mindir/attributes.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/mindir/decode.h"

namespace hypha::ir::mindir {
namespace {

// clang-format off
// These tell MindSpore where and how to run an operator, not what it computes.
constexpr std::string_view kBookkeeping[] = {
    "input_names", "output_names", "cust_aicpu", "inputNums", "is_load", "primitive_target",
    "side_effect_mem", "side_effect_io", "side_effect_hidden", "side_effect_propagate",
    "side_effect_backprop_mem", "variable_length_inputs", "output_is_dynamic_shape",
    "input_is_dynamic_shape", "is_dynamic_shape", "dyn_input_sizes", "recompute",
    "recompute_comm_op", "slice_activation", "in_strategy", "out_strategy", "gen_strategy",
    "in_layout", "out_layout", "skip_redistribution", "stage", "random_cache",
    "bprop_return_sparse", "input_real_tuple", "output_real_tuple", "grad_scale",
};

// For a parameter, the name that older releases, or some operators, give its attribute.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"format", "data_format"}, {"kernel_size", "ksize"}, {"pad_mode", "padding"},
    {"dst_type", "DstT"}, {"dtype", "dst_type"}, {"group", "groups"},
    {"transpose_a", "transpose_x1"}, {"transpose_b", "transpose_x2"},
    {"transpose_a", "adj_x1"}, {"transpose_b", "adj_x2"}, {"output_num", "num_split"},
    {"stride", "strides"}, {"dilation", "dilations"}, {"reduce", "reduction"},
};

struct Harmless {
  std::string_view prefix;  // Of the names of the operators that it is harmless on.
  std::string_view attribute;
  std::optional<double> only_value;  // When no other value is harmless.
};

constexpr Harmless kHarmless[] = {
    // These repeat what the types of the inputs say.
    {"", "T"}, {"Cast", "SrcT"}, {"AddN", "n"}, {"Concat", "N"}, {"Stack", "N"}, {"Stack", "num"},
    {"Unstack", "num"}, {"Split", "size_splits"}, {"Conv", "out_channel"}, {"Conv", "kernel_size"},
    {"TensorShape", "dtype"}, {"ShapeCalc", "only_depend_shape"},
    {"Fmax", "ignore_nan", 1}, {"Conv3D", "in_channel"}, {"Conv3D", "input_size"},
    {"Conv3D", "filter_size"},
    // An index that is out of range is always an error.
    {"IndexAdd", "check_index_bound"},
    // A run has one writer, so there is nothing to lock.
    {"", "use_locking"}, {"", "use_lock"},
    // These have no effect at the value that MindSpore always gives them.
    {"Conv", "mode", 1}, {"Conv", "offset_a", 0}, {"Conv", "offset_x", 0}, {"Log", "base", -1},
    {"Log", "scale", 1}, {"Log", "shift", 0}, {"Exp", "base", -1}, {"Exp", "scale", 1},
    {"Exp", "shift", 0}, {"ApplyMomentum", "gradient_scale", 1}, {"LSTMGrad", "proj_size", 0},
    {"SparseSoftmaxCrossEntropyWithLogits", "sens", 1},
};
// clang-format on

bool IsNameOf(std::string_view attribute, std::string_view parameter) {
  return attribute == parameter ||
         std::ranges::count(kOtherNames, std::pair(parameter, attribute)) != 0;
}

bool IsHarmless(std::string_view op, std::string_view name, const absl::StatusOr<Literal>& value) {
  return std::ranges::any_of(kHarmless, [&](const Harmless& entry) {
    if (entry.attribute != name || !op.starts_with(entry.prefix)) return false;
    return !entry.only_value || (value.ok() && value->kind() == LiteralKind::kScalar &&
                                 value->AsDouble() == *entry.only_value);
  });
}

}  // namespace

Attributes TakeAttributes(google::protobuf::RepeatedPtrField<proto::Attribute>& attributes,
                          bool on_node) {
  Attributes taken;
  for (proto::Attribute& attribute : attributes) {
    if (on_node && IsStoredType(attribute)) continue;
    if (std::ranges::count(kBookkeeping, attribute.name()) != 0) continue;
    taken.emplace(attribute.name(), TakeValue(attribute));
  }
  return taken;
}

const absl::StatusOr<Literal>* FindAttribute(const Attributes& attributes,
                                             std::string_view parameter) {
  auto found = attributes.find(parameter);
  for (const auto& [usual, other] : kOtherNames) {
    if (found == attributes.end() && usual == parameter) found = attributes.find(other);
  }
  return found == attributes.end() ? nullptr : &found->second;
}

absl::Status CheckAllRead(std::string_view op, const Attributes& attributes,
                          std::span<const Parameter> parameters) {
  constexpr int kElementsShown = 8;
  for (const auto& [name, value] : attributes) {
    const auto reads = [&](const Parameter& parameter) { return IsNameOf(name, parameter.name); };
    if (std::ranges::any_of(parameters, reads) || IsHarmless(op, name, value)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "its attribute ", name, value.ok() ? "=" + value->ToString(kElementsShown) : "",
        " is not supported, and may change the result"));
  }
  return absl::OkStatus();
}

}  // namespace hypha::ir::mindir
