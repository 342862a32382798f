#include "pipeline/passes/channels_last.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "ops/nn/channels_last.h"
#include "ops/nn/signatures.h"
#include "ops/reduce/signatures.h"
#include "pipeline/passes/block_editor.h"
#include "pipeline/passes/window_calls.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ops::kBatchNorm;
using ssa::Instruction;
using ssa::Operand;
using ssa::PrimitiveId;
using Ints = std::vector<int64_t>;

// With fewer channels, most of each vector would be empty.
constexpr int64_t kLeastChannels = 16;

// Where each of the axes [N,C,H,W] goes.
constexpr int64_t kPlaces[] = {0, 3, 1, 2};
int64_t PlaceOf(int64_t axis) { return kPlaces[(axis + 4) % 4]; }

template <typename List>
List Reordered(const List& by_axis) {
  return {by_axis[0], by_axis[2], by_axis[3], by_axis[1]};
}

bool HasFourAxes(ssa::Type type) {
  return type.Is(ssa::Kind::kTensor) && type.shape().has_rank() && type.shape().rank() == 4;
}

bool IsReduction(const Instruction& step) {
  return step.Calls("ReduceMean") || step.Calls("ReduceSum") || step.Calls("ReduceMax");
}

// Whether the step is of a kind that can usually keep the layout of its operands.
bool MayKeepLayout(const Instruction& step) {
  return step.primitive != nullptr &&
         (step.primitive->is_elementwise || IsReduction(step) ||
          std::ranges::any_of(
              std::initializer_list<const char*>{"MaxPool", "AvgPool", "BatchNorm", "Pad", "Slice",
                                                 "Gather", "Concat", "MakeTuple", "TupleGetItem"},
              [&](const char* name) { return step.Calls(name); }));
}

class Converter {
 public:
  Converter(ssa::Module& module, ssa::Block& block) : module_(module), editor_(module, block) {}

  bool Run() {
    int others = 0;
    for (const Instruction& step : std::views::reverse(editor_.instructions())) {
      std::optional<ConvolutionCall> call = ReadConvolution(editor_, step);
      others += !call && IsPlanarConvolution(step) ? 1 : 0;
      if (call) {
        feeds_convolution_.insert(call->x.variable);
        const auto last = call->last;
        convolutions_.emplace(last, *std::move(call));
      } else if (MayKeepLayout(step) && feeds_convolution_.contains(step.results[0].variable)) {
        for (const Operand& operand : step.operands) feeds_convolution_.insert(operand.variable);
      }
    }
    // A convolution that cannot be converted would need its images transposed back and forth.
    if (std::ssize(convolutions_) < 4 * others) return false;
    return editor_.Rewrite([this](const Instruction& step) { return Replace(step); });
  }

 private:
  Operand Replace(const Instruction& step) {
    if (step.Calls(PrimitiveId::kShape)) return ShapeOf(step);
    const Operand result = step.results[0];
    const Operand converted = IsReduction(step)          ? Reduction(step)
                              : HasFourAxes(result.type) ? Convert(step)
                                                         : Operand();
    if (!converted || !HasFourAxes(result.type)) return converted;
    last_[result.variable] = shaped_like_[result.variable] = converted;
    if (const auto found = convolutions_.find(&step); found != convolutions_.end()) {
      for (const Operand& value : found->second.on_the_way)
        shaped_like_[value.variable] = converted;
    }
    return editor_.Call("Transpose", {converted, editor_.Ints({0, 3, 1, 2})}, result.type);
  }

  bool IsLast(const Operand& value) const { return last_.contains(value.variable); }
  Operand None() const { return editor_.Constant(ir::Literal()); }
  Operand Float(double number) const { return editor_.Constant(ir::Literal::Float(number)); }

  ssa::Type TypeLast(ssa::Type type) const {
    return module_.lattice.Tensor(type.dtype(), ir::Shape(Reordered(type.shape().dims())));
  }

  // Calls a primitive that gives the step's result with its channels last.
  Operand InPlaceOf(const Instruction& step, std::string_view primitive, ssa::Operands operands) {
    return editor_.Call(primitive, std::move(operands), TypeLast(step.results[0].type));
  }

  // Returns the value in a form that broadcasts to the new layout as it did to the old.
  Operand Last(Operand value) {
    if (IsLast(value)) return last_[value.variable];
    if (!value.type.Is(ssa::Kind::kTensor) || value.type.shape().rank() == 0) return value;
    while (!HasFourAxes(value.type)) value = editor_.Call("ExpandDims", {value, editor_.Int(0)});
    return editor_.Call("Transpose", {value, editor_.Ints({0, 2, 3, 1})});
  }

  Operand Convert(const Instruction& step) {
    if (const auto found = convolutions_.find(&step); found != convolutions_.end())
      return Convolution(step, found->second);
    if (const std::optional<WindowCall> pool = ReadPooling(editor_, step)) {
      if (!IsLast(pool->x)) return {};
      return InPlaceOf(step, ops::kPixelPoolName,
                       {Last(pool->x), editor_.Constant(ir::Literal::Bool(step.Calls("MaxPool"))),
                        editor_.Ints(pool->taps), editor_.Ints(pool->stride),
                        editor_.Ints(pool->pad), editor_.Ints(pool->dilation)});
    }
    if (const Instruction* norm = StoredNormOf(editor_, step)) return Norm(*norm);
    if (step.Calls("Concat")) return Concatenation(step);
    if (step.primitive->is_elementwise && !step.primitive->is_custom) return Elementwise(step);
    return !step.operands.empty() && IsLast(step.operands[0]) ? Selection(step) : Operand();
  }

  Operand GainOf(const Instruction& norm) {
    const Operand epsilon = Float(*KnownNumber(norm.operands[kBatchNorm.epsilon]));
    const Operand sum = editor_.Call("Add", {norm.operands[kBatchNorm.variance], epsilon});
    return editor_.Call("Div", {norm.operands[kBatchNorm.scale], editor_.Call("Sqrt", {sum})});
  }

  Operand Convolution(const Instruction& last, const ConvolutionCall& call) {
    const Ints w = call.w.type.shape().Sizes();
    const bool is_useful =
        w[0] >= kLeastChannels &&
        (call.group > 1 || feeds_convolution_.contains(last.results[0].variable));
    if (!IsLast(call.x) && !is_useful) return {};
    Operand bias = call.bias ? call.bias : None();
    Operand gain = None();
    Operand shift = None();
    if (call.norm != nullptr) {
      const Operand mean = call.norm->operands[kBatchNorm.mean];
      bias = call.bias ? editor_.Call("Sub", {bias, mean}) : editor_.Call("Neg", {mean});
      gain = GainOf(*call.norm);
      shift = call.norm->operands[kBatchNorm.bias];
    }
    const bool is_for_winograd = call.taps == Ints{3, 3} && call.stride == Ints{1, 1} &&
                                 call.dilation == Ints{1, 1} && ops::MaySuitWinograd(w[1], w[0]);
    const Operand x = Last(call.x);
    const Operand packed = is_for_winograd ? None() : editor_.Call(ops::kPackFiltersName, {call.w});
    return InPlaceOf(last, ops::kPixelConvName,
                     {x, call.w, packed, bias, gain, shift, Float(call.low), Float(call.high),
                      editor_.Ints(call.stride), editor_.Ints(call.pad),
                      editor_.Ints(call.dilation), editor_.Int(call.group)});
  }

  Operand Norm(const Instruction& norm) {
    if (!IsLast(norm.operands[kBatchNorm.x])) return {};
    const Operand gain = GainOf(norm);
    const Operand x = Last(norm.operands[kBatchNorm.x]);
    const Operand centered = editor_.Call("Sub", {x, norm.operands[kBatchNorm.mean]});
    return editor_.Call("Add",
                        {editor_.Call("Mul", {centered, gain}), norm.operands[kBatchNorm.bias]});
  }

  Operand Elementwise(const Instruction& step) {
    const auto decides = [&](const Operand& operand) {
      return IsLast(operand) && operand.type.shape() == step.results[0].type.shape();
    };
    const auto has_rank = [](const Operand& operand) {
      return !operand.type.Is(ssa::Kind::kTensor) || operand.type.shape().has_rank();
    };
    if (std::ranges::none_of(step.operands, decides) ||
        !std::ranges::all_of(step.operands, has_rank))
      return {};
    if (step.Calls("BiasAdd"))
      return InPlaceOf(step, "Add", {Last(step.operands[0]), step.operands[1]});
    ssa::Operands operands;
    for (const Operand& operand : step.operands) operands.push_back(Last(operand));
    return InPlaceOf(step, step.primitive->name, std::move(operands));
  }

  Operand Concatenation(const Instruction& step) {
    const Instruction* tuple = editor_.SafeCallOf("MakeTuple", step.operands[0]);
    const std::optional<Ints> axis = KnownInts(step.operands[1]);
    if (tuple == nullptr || !axis ||
        !std::ranges::all_of(tuple->operands, HasFourAxes, &Operand::type) ||
        std::ranges::none_of(tuple->operands, [this](const Operand& x) { return IsLast(x); })) {
      return {};
    }
    ssa::Operands items;
    for (const Operand& item : tuple->operands) items.push_back(Last(item));
    return InPlaceOf(step, "Concat",
                     {editor_.Call("MakeTuple", items), editor_.Int(PlaceOf(axis->front()))});
  }

  // The steps that pick or pad the elements of one image.
  Operand Selection(const Instruction& step) {
    const ssa::Operands& operands = step.operands;
    const Operand x = Last(operands[0]);
    if (step.Calls("Gather") && KnownInts(operands[2]))
      return InPlaceOf(step, "Gather",
                       {x, operands[1], editor_.Int(PlaceOf(KnownInts(operands[2])->front()))});
    if (step.Calls("Slice") || step.Calls("Pad")) {
      ssa::Operands reordered = {x};
      for (const Operand& option : std::span(operands).subspan(1)) {
        if (!option.type.Is(ssa::Kind::kTuple) || option.type.items().size() != 4) return {};
        reordered.push_back(editor_.Call("MakeTuple", Reordered(ItemsOf(option))));
      }
      return InPlaceOf(step, step.primitive->name, std::move(reordered));
    }
    return {};
  }

  ssa::Operands ItemsOf(const Operand& tuple) {
    ssa::Operands items;
    for (int64_t i = 0; i < 4; ++i)
      items.push_back(editor_.Call("TupleGetItem", {tuple, editor_.Int(i)}));
    return items;
  }

  Operand ShapeOf(const Instruction& step) {
    const auto found = shaped_like_.find(step.operands[0].variable);
    if (found == shaped_like_.end()) return {};
    const ssa::Operands sizes = ItemsOf(editor_.Call("Shape", {found->second}));
    return editor_.Call("MakeTuple", {sizes[0], sizes[3], sizes[1], sizes[2]},
                        step.results[0].type);
  }

  // A reduction that drops its axes must leave just the batch and the channels, since those two are
  // in the same order in both layouts.
  Operand Reduction(const Instruction& step) {
    std::optional<Ints> axes = KnownInts(step.operands[ops::kReduce.axis]);
    if (!IsLast(step.operands[0]) || !axes || axes->empty()) return {};
    std::ranges::transform(*axes, axes->begin(), PlaceOf);
    std::ranges::sort(*axes);
    const ssa::Type type = step.results[0].type;
    if (!HasFourAxes(type) &&
        (axes != Ints{1, 2} || KnownNumber(step.operands[ops::kReduce.keep_dims]) != 0)) {
      return {};
    }
    ssa::Operands operands = step.operands;
    operands[ops::kReduce.x] = Last(operands[ops::kReduce.x]);
    operands[ops::kReduce.axis] = editor_.Ints(*axes);
    return editor_.Call(step.primitive->name, operands, HasFourAxes(type) ? TypeLast(type) : type);
  }

  ssa::Module& module_;
  BlockEditor editor_;
  absl::flat_hash_map<const Instruction*, ConvolutionCall> convolutions_;  // By their last steps.
  absl::flat_hash_set<int32_t> feeds_convolution_;                         // Variables.
  absl::flat_hash_map<int32_t, Operand> last_;  // By variable: the same image with channels last.
  absl::flat_hash_map<int32_t, Operand> shaped_like_;  // The same, for an image of its sizes.
};

}  // namespace

bool PutChannelsLast(ssa::Module& module) {
  const auto has = [&](auto test) {
    return [=](const ssa::Function& function) {
      return std::ranges::any_of(function.block.instructions, test);
    };
  };
  // The gradients of convolutions would need every image turned back.
  const auto is_gradient = [](const Instruction& step) {
    return step.Calls("ConvFilterGrad") || step.Calls("Conv2DBackpropFilter") ||
           step.Calls("Conv2DBackpropInput");
  };
  if (std::ranges::any_of(module.functions, has(is_gradient))) return false;
  bool has_changed = false;
  for (ssa::Function& function : module.functions) {
    if (has(IsPlanarConvolution)(function)) has_changed |= Converter(module, function.block).Run();
  }
  return has_changed;
}

}  // namespace hypha::pipeline
