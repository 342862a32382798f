// One element of any dtype, widened to 64 bits: how literals and tensors convert and compare.

#ifndef HYPHA_IR_ELEMENT_H_
#define HYPHA_IR_ELEMENT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "ir/dtype.h"

namespace hypha::ir {

// IEEE 754 binary16, rounding to nearest even.
uint16_t HalfBitsFromDouble(double value);
double DoubleFromHalfBits(uint16_t bits);

// An element is an integer or bool itself, or the bits of a float widened to double, with one
// pattern for every nan. A u64 keeps its bits, so a large one is negative. The conversions are
// those that ir/literal.h describes.
int64_t ElementFromInt(int64_t value, DType dtype);
int64_t ElementFromDouble(double value, DType dtype);
double ElementToDouble(int64_t element, DType dtype);
// An integer as an index, a size or an axis. A u64 that is too large gives the largest i64, because
// wrapping would make it count from the end.
constexpr int64_t ElementToIndex(int64_t element, DType dtype) {
  return element < 0 && dtype == DType::kU64 ? INT64_MAX : element;
}

int64_t LoadElement(const std::byte* bytes, DType dtype);
void AppendElement(int64_t element, DType dtype, std::string& bytes);

std::string SpellElement(int64_t element, DType dtype);

}  // namespace hypha::ir

#endif  // HYPHA_IR_ELEMENT_H_
