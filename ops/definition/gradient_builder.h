// What a gradient rule sees of one call, and how it writes the backward computation in primitives.

#ifndef HYPHA_OPS_DEFINITION_GRADIENT_BUILDER_H_
#define HYPHA_OPS_DEFINITION_GRADIENT_BUILDER_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "abstract/value.h"
#include "ir/literal.h"

namespace hypha::ops {

class GradientBuilder;

// A value of the backward computation, or a literal that has yet to be used in one.
class Term {
 public:
  Term(GradientBuilder* builder, int32_t id, abstract::Value type)
      : builder_(builder), id_(id), type_(type) {}
  // NOLINTBEGIN(google-explicit-constructor): rules read as formulas.
  Term(ir::Literal literal) : literal_(std::move(literal)) {}
  Term(bool value) : Term(ir::Literal::Bool(value)) {}
  Term(int value) : Term(ir::Literal::Int(value)) {}
  Term(int64_t value) : Term(ir::Literal::Int(value)) {}
  Term(double value) : Term(ir::Literal::Float(value)) {}
  Term(ir::DType dtype) : Term(ir::Literal::OfDType(dtype)) {}
  Term(const char* text) : Term(ir::Literal::String(text)) {}
  // NOLINTEND(google-explicit-constructor)

  // Null for a literal.
  GradientBuilder* builder() const { return builder_; }
  int32_t id() const { return id_; }
  const ir::Literal& literal() const { return literal_; }
  // What analysis knows of it, constants included. Requires builder().
  abstract::Value type() const { return type_; }

 private:
  GradientBuilder* builder_ = nullptr;
  int32_t id_ = 0;
  abstract::Value type_;
  ir::Literal literal_;
};

// A rule may emit freely: constants are folded, and what nobody asks for is dropped. Every
// primitive it emits must have a gradient too.
class GradientBuilder {
 public:
  virtual ~GradientBuilder() = default;

  // The bound arguments of the forward call, its result, and the sensitivity of that result.
  virtual int size() const = 0;
  virtual Term x(int index = 0) = 0;
  virtual Term y() = 0;
  virtual Term dy() = 0;
  // For a result that is a tuple: whether anything flows into this item.
  virtual bool has_dy(int item) const = 0;
  // Whether a sensitivity of this argument could be of use.
  virtual bool wants(int index) const = 0;

  // Adds to an argument's sensitivity. `sensitivity` has the argument's shape when run; its dtype,
  // and whether it is a scalar, are converted here. An argument that is passed nothing gets zero.
  virtual void Pass(int index, const Term& sensitivity) = 0;
  // The same for a sensitivity that is zero but in some rows. `indices` is an integer scalar or
  // tensor of rows that are not negative; `rows` has its shape, then that of one row.
  virtual void PassRows(int index, const Term& indices, const Term& rows) = 0;
  // Gives up on this call: using its gradient becomes an error that gives the reason.
  virtual void Refuse(std::string reason) = 0;

  // Calls a primitive; trailing arguments that have defaults may be left out.
  virtual Term Emit(std::string_view primitive, std::span<const Term> arguments) = 0;
  Term Call(std::string_view primitive, std::initializer_list<Term> arguments) {
    return Emit(primitive, {arguments.begin(), arguments.size()});
  }
  Term Tuple(std::span<const Term> items) { return Emit("MakeTuple", items); }
  Term Tuple(std::initializer_list<Term> items) { return Call("MakeTuple", items); }
  Term Item(const Term& tuple, int index) { return Call("TupleGetItem", {tuple, index}); }
  Term ShapeOf(const Term& tensor) { return Call("Shape", {tensor}); }
};

// At least one operand of each of these belongs to a builder.
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator-(const Term& a);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_GRADIENT_BUILDER_H_
