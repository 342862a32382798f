#include "pipeline/passes/pack_weights.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/linalg/signatures.h"
#include "pipeline/passes/block_editor.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ops::kMatMul;
using ssa::Instruction;
using ssa::Operand;

// A smaller weight stays in the cache, and costs little to pack again.
constexpr int64_t kLeastElements = 16 << 10;
// The copies are in memory beside the weights, so a large model has only its first ones packed.
constexpr int64_t kMostElementsInAll = 64 << 20;
// The kernel of a product with at most this many rows does not pack its right operand.
constexpr int64_t kMostThinRows = 16;

bool IsWorthPacking(const Instruction& product) {
  if (!IsMatrixProduct(product) || product.may_fail ||
      KnownNumber(product.operands[kMatMul.transpose_a]) != 0) {
    return false;
  }
  const ssa::Type left = product.operands[kMatMul.x].type;
  const ssa::Type right = product.operands[kMatMul.y].type;
  if (!left.Is(ssa::Kind::kTensor) || !left.shape().has_rank() || !right.Is(ssa::Kind::kTensor) ||
      right.dtype() != ir::DType::kF32 || !right.shape().is_static() || right.shape().rank() != 2 ||
      right.shape().ElementCount().value() < kLeastElements) {
    return false;
  }
  ir::Dim rows = 1;
  for (int axis = 0; axis + 1 < left.shape().rank(); ++axis) rows = rows * left.shape()[axis];
  const auto transposes = KnownNumber(product.operands[kMatMul.transpose_b]);
  // A transposed weight is mostly that of a last layer, which sees few rows.
  return transposes && (rows.is_constant() ? rows.value() > kMostThinRows : *transposes == 0);
}

// The products to change, by their positions, each with the reference to its weight.
std::map<size_t, Operand> FindProducts(const ssa::Block& block,
                                       const std::vector<bool>& is_written) {
  std::map<size_t, Operand> products;
  absl::flat_hash_map<int32_t, Operand> loaded;  // By variable.
  for (size_t position = 0; position < block.instructions.size(); ++position) {
    const Instruction& step = block.instructions[position];
    if (LoadsUnwrittenWeight(step, is_written)) {
      loaded[step.results[0].variable] = step.operands[0];
    } else if (!loaded.empty() && IsWorthPacking(step)) {
      const auto weight = loaded.find(step.operands[kMatMul.y].variable);
      if (weight != loaded.end()) products[position] = weight->second;
    }
  }
  return products;
}

class Packer {
 public:
  explicit Packer(ssa::Module& module) : module_(module) {}

  bool Run() {
    const std::vector<bool> is_written = module_.WrittenWeights();
    for (ssa::FunctionId id = 0, count = std::ssize(module_.functions); id < count; ++id) {
      ssa::Function& function = module_.functions[id];
      if (function.is_memoized) continue;
      const std::map<size_t, Operand> products = FindProducts(function.block, is_written);
      if (products.empty()) continue;
      for (size_t position = 0;
           Instruction& step : std::exchange(function.block.instructions, {})) {
        const auto weight = products.find(position++);
        if (weight != products.end()) GivePacked(function.block, step, weight->second);
        function.block.instructions.push_back(std::move(step));
      }
    }
    return !packers_.empty();
  }

 private:
  void GivePacked(ssa::Block& block, Instruction& product, const Operand& weight) {
    const Operand transposes = product.operands[kMatMul.transpose_b];
    const std::pair key = {weight.type.identity(), KnownNumber(transposes) != 0};
    if (!packers_.contains(key)) {
      const int64_t elements = product.operands[kMatMul.y].type.shape().ElementCount().value();
      if (elements > room_) return;
      room_ -= elements;
      ssa::Builder builder(module_);
      builder.MoveTo({product.position.location});
      const Operand packed = builder.Call(ops::kPackColumnsName, {weight, transposes});
      packers_[key] =
          module_.AddFunction("packed", product.position.location, builder.Finish({}, {packed}));
      module_.functions[packers_[key]].is_memoized = true;
    }
    const ssa::Type type = module_.functions[packers_[key]].block.results[0].type;
    product.primitive = module_.registry.Find(ops::kPackedMatMulName);
    product.operands.push_back(AddVariable(block, type));
    Instruction& call = block.instructions.emplace_back();
    call.opcode = ssa::Opcode::kCall;
    call.target = packers_[key];
    call.position = product.position;
    call.results = {product.operands.back()};
  }

  ssa::Module& module_;
  std::map<std::pair<int32_t, bool>, ssa::FunctionId> packers_;  // By weight and transposition.
  int64_t room_ = kMostElementsInAll;
};

}  // namespace

bool HasWeightsToPack(const ssa::Module& module) {
  if (module.weights.empty()) return false;
  const std::vector<bool> is_written = module.WrittenWeights();
  return std::ranges::any_of(module.functions, [&](const ssa::Function& function) {
    return !FindProducts(function.block, is_written).empty();
  });
}

bool PackWeights(ssa::Module& module) { return Packer(module).Run(); }

}  // namespace hypha::pipeline
