#include "pipeline/rebatch/stale_constants.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "pipeline/rebatch/arguments.h"

namespace hypha::pipeline {
namespace {

using Sizes = std::vector<int64_t>;

constexpr int kElementsShown = 8;

// A tensor that has another shape than it was exported with.
struct Change {
  Sizes sizes;            // As exported, with -1 for one that was open.
  std::vector<int> axes;  // Those that differ now.

  int rank() const { return static_cast<int>(sizes.size()); }
  bool Has(int64_t axis) const {
    return std::ranges::count(axes, axis < 0 ? axis + rank() : axis) != 0;
  }
  int64_t SizeOf(int64_t axis) const { return sizes[axis < 0 ? axis + rank() : axis]; }
};

std::optional<Change> Compare(const ir::Type& before, const ir::Type& now) {
  if (before.kind() != ir::TypeKind::kTensor || now.kind() != ir::TypeKind::kTensor ||
      before.shape().dims().size() != now.shape().dims().size()) {
    return std::nullopt;
  }
  Change change;
  for (const ir::Dim& size : before.shape().dims()) {
    if (size.is_constant() && size != now.shape()[change.rank()])
      change.axes.push_back(change.rank());
    change.sizes.push_back(size.is_constant() ? size.value() : -1);
  }
  return change.axes.empty() ? std::nullopt : std::optional(change);
}

// Zero when a size is open, or the product is too large.
int64_t Product(std::span<const int64_t> sizes) {
  return ir::CheckedElementCount(sizes).value_or(0);
}

// The integers of a scalar, a tuple or a small tensor.
Sizes IntegersOf(const ir::Literal* literal) {
  constexpr int64_t kMostElements = 1 << 16;
  Sizes integers;
  if (literal == nullptr) return integers;
  if (literal->kind() == ir::LiteralKind::kTuple) {
    for (const ir::Literal& item : literal->items()) {
      const bool is_integer =
          item.kind() == ir::LiteralKind::kScalar && ir::IsInteger(item.dtype());
      if (is_integer) integers.push_back(item.AsInt());
    }
  } else if (literal->kind() == ir::LiteralKind::kScalar && ir::IsInteger(literal->dtype())) {
    integers.push_back(literal->AsInt());
  } else if (literal->kind() == ir::LiteralKind::kTensor) {
    const ir::Tensor& tensor = literal->tensor();
    if (!ir::IsInteger(tensor.dtype()) || tensor.element_count() > kMostElements) return integers;
    for (int64_t i = 0; i < tensor.element_count(); ++i) integers.push_back(tensor.IntAt(i));
  }
  return integers;
}

// The number that a scalar is, or that fills a tensor.
std::optional<double> UniformValue(const ir::Literal& literal) {
  if (literal.kind() == ir::LiteralKind::kScalar) return literal.AsDouble();
  if (literal.kind() != ir::LiteralKind::kTensor || literal.tensor().element_count() == 0) {
    return std::nullopt;
  }
  const ir::Tensor& tensor = literal.tensor();
  for (int64_t i = 1; i < tensor.element_count() && !tensor.is_splat(); ++i) {
    if (tensor.DoubleAt(i) != tensor.DoubleAt(0)) return std::nullopt;
  }
  return tensor.DoubleAt(0);
}

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}

// A Reshape follows a size only if its -1 covers all of that axis.
bool FollowsChange(const Change& input, const Sizes& target) {
  const auto open = std::ranges::find(target, -1);
  if (open == target.end()) return false;
  const int64_t before_open = Product({target.begin(), open});
  const int64_t after_open = Product({open + 1, target.end()});
  return std::ranges::all_of(input.axes, [&](int axis) {
    const std::span sizes(input.sizes);
    // A 1 in front of the -1 may itself be the old size.
    if (sizes[axis] == 1 && open != target.begin() && *(open - 1) == 1) return false;
    return before_open != 0 && after_open != 0 && Product(sizes.first(axis)) % before_open == 0 &&
           Product(sizes.subspan(axis + 1)) % after_open == 0;
  });
}

// One call, with its literal arguments by name.
struct Site {
  std::string_view op;
  std::map<std::string_view, const ir::Literal*> literals;
  std::optional<Change> input;  // The first argument that changed.

  Sizes Integers(std::string_view name) const {
    const auto found = literals.find(name);
    return found == literals.end() ? Sizes() : IntegersOf(found->second);
  }
  int64_t Option(std::string_view name) const {
    const Sizes integers = Integers(name);
    return integers.empty() ? 0 : integers[0];
  }
};

// Whether the bounds of a StridedSlice stop at the old end of an axis, or one short of it.
bool StopsAtOldEnd(const Site& site, const Sizes& ends) {
  const bool is_by_axis = site.Option("ellipsis_mask") == 0 && site.Option("new_axis_mask") == 0;
  for (int i = 0; i < std::min<int64_t>(std::ssize(ends), ir::kMaxRank); ++i) {
    if ((site.Option("end_mask") >> i & 1) != 0) continue;
    for (const int axis : site.input->axes) {
      const int64_t size = site.input->sizes[axis];
      if ((axis == i || !is_by_axis) && (ends[i] == size || (ends[i] == size - 1 && size > 2)))
        return true;
    }
  }
  return false;
}

// Whether an argument picks or splits by the old size of an axis of the call's input.
bool CutsAtOldSize(const Site& site, std::string_view name, const Sizes& values) {
  const Change& input = *site.input;
  if (site.op == "Reshape") return name == "shape" && !FollowsChange(input, values);
  if (site.op == "StridedSlice") return name == "end" && StopsAtOldEnd(site, values);
  if (site.op == "Slice") {
    const Sizes begin = site.Integers("begin");
    return name == "size" && std::ranges::any_of(input.axes, [&](int axis) {
             return axis < std::ssize(values) && axis < std::ssize(begin) && values[axis] >= 0 &&
                    begin[axis] == input.sizes[axis] - values[axis];
           });
  }
  if (IsOneOf(name, {"kernel_size", "size", "output_size", "x_shape"}) &&
      !site.literals.contains("axis")) {
    // These line up with the last axes. A transposed convolution takes its batch from its input.
    for (int64_t axis = -std::min<int64_t>(std::ssize(values), input.rank() - 1); axis < 0;
         ++axis) {
      const int64_t value = values.end()[axis];
      if (!input.Has(axis) || input.SizeOf(axis) == 0 || value <= 1) continue;
      if (name == "x_shape" ||
          (name == "kernel_size" ? value == input.SizeOf(axis) : value % input.SizeOf(axis) == 0))
        return true;
    }
    return false;
  }
  const int64_t axis = site.Option("axis");
  if (values.empty() || !input.Has(axis)) return false;
  const int64_t size = input.SizeOf(axis);
  if (IsOneOf(name, {"index", "indices"})) return std::ranges::max(values) == size - 1;
  if (name == "end") return values[0] == size;
  if (name == "length") return site.Option("start") == size - values[0];
  return name == "sizes" || (name == "output_num" && values[0] > 1);
}

class Finder {
 public:
  Finder(const ir::Module& exported, const Analysis& analysis, const ops::Registry& registry)
      : exported_(exported), analysis_(analysis), names_(registry) {}

  std::vector<ir::Diagnostic> Run(absl::FunctionRef<ir::Type(ir::NodeId)> exported_type) && {
    const std::vector<ir::Type> inputs = analysis_.input_types();
    const std::vector<ir::NodeId>& parameters = exported_.graphs[analysis_.entry()].parameters;
    for (size_t i = 0; i < std::min(inputs.size(), parameters.size()); ++i) {
      AddInput(exported_type(parameters[i]), inputs[i]);
    }
    if (old_sizes_.empty()) return {};
    changes_.resize(exported_.nodes.size());
    for (ir::NodeId id = 0; id < std::ssize(exported_.nodes); ++id) {
      const ir::Type before = exported_type(id);
      for (const ir::Type& now : analysis_.TypesOf(id)) {
        if (!changes_[id]) changes_[id] = Compare(before, now);
      }
      if (changes_[id]) AddCounts(*changes_[id]);
    }
    for (ir::NodeId id = 0; id < std::ssize(exported_.nodes); ++id) Check(id);
    if (!warnings_.empty()) {
      warnings_.back().hint =
          "export the model with its sizes open: in MindSpore, from an input such as "
          "Tensor(shape=[None, 3], dtype=float32), and in PyTorch with dynamic_shapes";
    }
    return std::move(warnings_);
  }

 private:
  void AddInput(const ir::Type& before, const ir::Type& now) {
    if (before.kind() == ir::TypeKind::kTuple && now.kind() == ir::TypeKind::kTuple) {
      for (size_t i = 0; i < std::min(before.items().size(), now.items().size()); ++i) {
        AddInput(before.items()[i], now.items()[i]);
      }
    } else if (const std::optional<Change> change = Compare(before, now)) {
      for (const int axis : change->axes) old_sizes_.insert(change->sizes[axis]);
    }
  }

  // A mean may be over neighbouring axes, or over all but one.
  void AddCounts(const Change& change) {
    const std::span sizes(change.sizes);
    for (const int axis : change.axes) {
      for (int first = 0; first <= axis; ++first) {
        for (int last = axis; last < change.rank(); ++last) {
          counts_.insert(Product(sizes.subspan(first, last - first + 1)));
        }
      }
      for (int kept = 0; kept < change.rank(); ++kept) {
        if (kept != axis && sizes[kept] > 0) counts_.insert(Product(sizes) / sizes[kept]);
      }
    }
  }

  // Whether the number is a count, the count less one that a variance takes, or a reciprocal.
  bool ScalesByCount(double factor) const {
    constexpr double kRounding = 1e-6;
    const double count = std::max(std::abs(factor), 1 / std::abs(factor));
    if (!(count > 1.5 && count < static_cast<double>(ir::kMaxElements))) return false;
    const int64_t nearest = std::llround(count);
    return std::abs(count - static_cast<double>(nearest)) <= count * kRounding &&
           (counts_.contains(nearest) || counts_.contains(nearest + 1));
  }

  bool HasOldSize(const Sizes& sizes) const {
    return std::ranges::any_of(sizes,
                               [&](int64_t size) { return size > 1 && old_sizes_.contains(size); });
  }

  bool MayBeStale(const Site& site, std::string_view name, const ir::Literal& literal) const {
    const std::optional<double> value = UniformValue(literal);
    if (value && IsOneOf(site.op, {"Mul", "Div", "RealDiv", "FloorDiv", "DivMod", "ScalarMul"}) &&
        ScalesByCount(*value)) {
      return true;
    }
    if (value && literal.kind() == ir::LiteralKind::kTensor &&
        HasOldSize(literal.tensor().sizes())) {
      return true;
    }
    const Sizes integers = IntegersOf(&literal);
    if (site.input && CutsAtOldSize(site, name, integers)) return true;
    const bool sizes_a_new_tensor =
        !site.input || IsOneOf(site.op, {"BroadcastTo", "StridedSliceGrad"});
    return TakesSizes(name) && sizes_a_new_tensor && !IsOneOf(site.op, {"Reshape", "Slice"}) &&
           HasOldSize(integers);
  }

  void Check(ir::NodeId id) {
    const ir::Module& module = analysis_.module();
    const ir::Node& node = module.nodes[id];
    Site site = {.op = OperatorOf(module, node)};
    const std::vector<std::string_view> names = names_.Of(module, node);
    for (size_t i = 0; i < names.size(); ++i) {
      const ir::Operand argument = node.arguments[i];
      if (const ir::Literal* literal = LiteralOf(module, argument))
        site.literals[names[i]] = literal;
      if (!site.input && argument.kind == ir::OperandKind::kNode &&
          argument.index < std::ssize(changes_)) {
        site.input = changes_[argument.index];
      }
    }
    const std::vector<ir::Operand>& original = exported_.nodes[id].arguments;
    for (size_t i = 0; i < original.size(); ++i) {
      const ir::Literal* literal = LiteralOf(module, node.arguments[i]);
      if (literal == nullptr || original[i] != node.arguments[i] ||
          !MayBeStale(site, names[i], *literal)) {
        continue;
      }
      warnings_.push_back(
          {.place = module.source->Resolve(node.location),
           .message = absl::StrCat("the constant ", literal->ToString(kElementsShown), " of this ",
                                   site.op.empty() ? "call" : site.op,
                                   " may hold a size of the export, which has changed"),
           .severity = ir::Diagnostic::Severity::kWarning});
    }
  }

  const ir::Module& exported_;
  const Analysis& analysis_;
  ArgumentNames names_;
  std::set<int64_t> old_sizes_;                 // Those of the inputs that changed.
  std::set<int64_t> counts_;                    // Products of sizes, one of which changed.
  std::vector<std::optional<Change>> changes_;  // For each node.
  std::vector<ir::Diagnostic> warnings_;
};

}  // namespace

std::vector<ir::Diagnostic> FindStaleConstants(
    const ir::Module& exported, absl::FunctionRef<ir::Type(ir::NodeId)> exported_type,
    const Analysis& analysis, const ops::Registry& registry) {
  return Finder(exported, analysis, registry).Run(exported_type);
}

std::vector<ir::Diagnostic> FindStaleConstants(const Analysis& analysis,
                                               const ops::Registry& registry) {
  const ir::Module& module = analysis.module();
  if (module.source->nodes.empty()) return {};
  return FindStaleConstants(
      module, [&](ir::NodeId id) { return module.nodes[id].annotation.type; }, analysis, registry);
}

}  // namespace hypha::pipeline
