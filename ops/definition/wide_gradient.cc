#include "ops/definition/wide_gradient.h"

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/dtype.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"

namespace hypha::ops {
namespace {

bool HoldsHalf(Value type) {
  if (type.Is(Kind::kTuple)) return std::ranges::any_of(type.items(), HoldsHalf);
  return type.is_numeric() && ir::IsNarrowFloat(type.dtype());
}

class WideBuilder final : public GradientBuilder {
 public:
  WideBuilder(GradientBuilder& narrow, std::string_view primitive)
      : narrow_(narrow), primitive_(primitive) {}

  Term x(int index) override { return Widened(narrow_.x(index)); }
  Term dy() override { return Widened(narrow_.dy()); }
  Term y() override {
    Term saved = narrow_.y();
    if (!HoldsHalf(saved.type())) return saved;
    std::vector<Term> arguments;
    for (int index = 0; index < size(); ++index) arguments.push_back(x(index));
    Term wide = Emit(primitive_, arguments);
    if (!saved.type().Is(Kind::kTuple)) return wide;
    // When the rule reads only items that were wide already, the second call is dropped as unused.
    std::vector<Term> items;
    for (int item = 0; item < std::ssize(saved.type().items()); ++item) {
      items.push_back(Item(HoldsHalf(saved.type().items()[item]) ? wide : saved, item));
    }
    return Tuple(items);
  }

  int size() const override { return narrow_.size(); }
  bool has_dy(int item) const override { return narrow_.has_dy(item); }
  bool wants(int index) const override { return narrow_.wants(index); }
  void Pass(int index, const Term& sensitivity) override { narrow_.Pass(index, sensitivity); }
  void PassRows(int index, const Term& indices, const Term& rows) override {
    narrow_.PassRows(index, indices, Call("Cast", {rows, narrow_.x(index).type().dtype()}));
  }
  void Refuse(std::string reason) override { narrow_.Refuse(std::move(reason)); }
  Term Emit(std::string_view primitive, std::span<const Term> arguments) override {
    return narrow_.Emit(primitive, arguments);
  }

 private:
  Term Widened(const Term& term) {
    if (!HoldsHalf(term.type())) return term;
    if (!term.type().Is(Kind::kTuple)) return WidenHalf(term);
    std::vector<Term> items;
    for (int item = 0; item < std::ssize(term.type().items()); ++item) {
      items.push_back(Widened(Item(term, item)));
    }
    return Tuple(items);
  }

  GradientBuilder& narrow_;
  std::string_view primitive_;
};

}  // namespace

GradientRule WithWideIntermediates(std::string primitive, GradientRule rule) {
  return [primitive = std::move(primitive), rule = std::move(rule)](GradientBuilder& g) {
    WideBuilder wide(g, primitive);
    rule(wide);
  };
}

}  // namespace hypha::ops
