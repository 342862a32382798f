#include "ops/definition/gradient_builder.h"

#include <string_view>

namespace hypha::ops {
namespace {

Term Binary(std::string_view primitive, const Term& a, const Term& b) {
  return (a.builder() != nullptr ? a : b).builder()->Call(primitive, {a, b});
}

}  // namespace

Term operator+(const Term& a, const Term& b) { return Binary("Add", a, b); }
Term operator-(const Term& a, const Term& b) { return Binary("Sub", a, b); }
Term operator*(const Term& a, const Term& b) { return Binary("Mul", a, b); }
Term operator/(const Term& a, const Term& b) { return Binary("Div", a, b); }
Term operator-(const Term& a) { return a.builder()->Call("Neg", {a}); }

}  // namespace hypha::ops
