#include "pipeline/transforms/vmap/rule_site.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/dtype.h"
#include "ir/literal.h"
#include "ops/definition/arguments.h"

namespace hypha::pipeline {

using ssa::Kind;
using ssa::Operand;

std::optional<std::vector<Operand>> BatchingSite::ItemsAt(size_t position) const {
  const Operand option = items[position].value;
  if (items[position].is_batched) return std::nullopt;
  if (option.type.Is(Kind::kScalar)) return {{option}};
  if (!option.type.Is(Kind::kTuple)) return std::nullopt;
  std::vector<Operand> parts;
  for (int64_t i = 0; i < std::ssize(option.type.items()); ++i) {
    parts.push_back(builder().Item(option, i));
  }
  return parts;
}

std::optional<std::vector<int64_t>> BatchingSite::IntsAt(size_t position) const {
  const std::optional<std::vector<Operand>> parts = ItemsAt(position);
  if (!parts) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Operand& part : *parts) {
    if (!part.type.Is(Kind::kScalar) || !part.type.constant() || ir::IsFloat(part.type.dtype())) {
      return std::nullopt;
    }
    numbers.push_back(ops::IndexIn(*part.type.constant()));
  }
  return numbers;
}

bool BatchingSite::StretchOnly(OperandSet data) {
  for (size_t i = 0; i < items.size(); ++i) {
    const ssa::Type sample = items[i].sample;
    if (Contains(data, i) ? !CanBatch(sample) || sample.Is(Kind::kScalar) : items[i].is_batched) {
      return false;
    }
  }
  for (size_t i = 0; i < items.size(); ++i) {
    if (Contains(data, i)) operands[i] = Stretch(items[i]);
  }
  return true;
}

Operand BatchingSite::Widen(Operand value, int count) const {
  for (int i = 0; i < count; ++i) value = builder().Call("ExpandDims", {value, builder().Int(1)});
  return value;
}

Operand BatchingSite::Ints(std::span<const int64_t> numbers) const {
  return builder().Constant(ir::Literal::Ints(numbers));
}

Operand BatchingSite::Product(std::span<const Operand> sizes) const {
  Operand product = builder().Int(1);
  for (const Operand& size : sizes) product = builder().Call("Mul", {product, size});
  return product;
}

Operand BatchingSite::Prepend(Operand first, std::vector<Operand> rest) const {
  rest.insert(rest.begin(), first);
  return builder().Tuple(rest);
}

}  // namespace hypha::pipeline
