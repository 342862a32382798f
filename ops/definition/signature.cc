#include "ops/definition/signature.h"

#include <optional>
#include <variant>
#include <vector>

#include "ir/binding.h"
#include "ir/dtype.h"
#include "ir/literal.h"

namespace hypha::ops {
namespace {

struct AsLiteral {
  using Result = std::optional<ir::Literal>;
  Result operator()(std::monostate) const { return std::nullopt; }
  Result operator()(bool value) const { return ir::Literal::Bool(value); }
  Result operator()(int value) const { return ir::Literal::Int(value); }
  Result operator()(double value) const { return ir::Literal::Float(value); }
  Result operator()(const char* text) const { return ir::Literal::String(text); }
  Result operator()(ir::DType dtype) const { return ir::Literal::OfDType(dtype); }
  Result operator()(Signature::None) const { return ir::Literal(); }
  Result operator()(Signature::EmptyTuple) const { return ir::Literal::Tuple({}); }
};

}  // namespace

std::vector<ir::Parameter> Signature::params() const {
  std::vector<ir::Parameter> params;
  for (int i = 0; i < count_; ++i) {
    params.emplace_back(declarations_[i].name,
                        std::visit(AsLiteral(), declarations_[i].default_value));
  }
  if (has_rest_) params.back().kind = ir::ParameterKind::kRest;
  return params;
}

}  // namespace hypha::ops
