#include "pipeline/primitive.h"

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/literal.h"
#include "ir/type.h"
#include "ops/definition/gradient_builder.h"

namespace hypha {

Term::Term(ir::Literal literal) : Term(ops::Term(std::move(literal))) {}
Term::Term(const ops::Term& term) : term_(std::make_shared<const ops::Term>(term)) {}

ir::Type Term::type() const {
  return term_->builder() == nullptr ? term_->literal().type() : term_->type().type();
}

int Gradient::size() const { return builder_.size(); }
Term Gradient::x(int index) { return Term(builder_.x(index)); }
Term Gradient::y() { return Term(builder_.y()); }
Term Gradient::dy() { return Term(builder_.dy()); }

Term Gradient::Call(std::string_view primitive, const std::vector<Term>& arguments) {
  std::vector<ops::Term> terms;
  terms.reserve(arguments.size());
  for (const Term& argument : arguments) terms.push_back(*argument.term_);
  return Term(builder_.Emit(primitive, terms));
}

void Gradient::Pass(int index, const Term& sensitivity) {
  builder_.Pass(index, *sensitivity.term_);
}

}  // namespace hypha
