// A primitive of the embedder's own. docs/embedding.md has an example.

#ifndef HYPHA_PIPELINE_PRIMITIVE_H_
#define HYPHA_PIPELINE_PRIMITIVE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/binding.h"
#include "ir/literal.h"
#include "ir/type.h"

namespace hypha {

namespace ops {
class GradientBuilder;
class Term;
}  // namespace ops

// What an inference rule knows of one argument.
struct Argument {
  ir::Type type;
  // Never set for a tensor of floats or of more than 128 elements, or for a tuple that holds one.
  std::optional<ir::Literal> constant;
};

// A value of a backward computation, valid until the gradient rule returns, or a literal.
class Term {
 public:
  // NOLINTBEGIN(google-explicit-constructor): arguments read as they do in a program.
  Term(ir::Literal literal);
  Term(bool value) : Term(ir::Literal::Bool(value)) {}
  Term(int value) : Term(ir::Literal::Int(value)) {}
  Term(int64_t value) : Term(ir::Literal::Int(value)) {}
  Term(double value) : Term(ir::Literal::Float(value)) {}
  Term(const char* text) : Term(ir::Literal::String(text)) {}
  // NOLINTEND(google-explicit-constructor)

  ir::Type type() const;

 private:
  friend class Gradient;

  explicit Term(const ops::Term& term);

  std::shared_ptr<const ops::Term> term_;
};

// What a gradient rule sees of one call. A mistake here becomes an error at that call.
class Gradient {
 public:
  explicit Gradient(ops::GradientBuilder& builder) : builder_(builder) {}

  // The arguments of the forward call, its result, and the sensitivity of that result.
  int size() const;
  Term x(int index);
  Term y();
  Term dy();

  // Calls any primitive. What nobody asks for is dropped.
  Term Call(std::string_view primitive, const std::vector<Term>& arguments);
  // Adds to the sensitivity of an argument, which starts at zero and has the argument's shape.
  void Pass(int index, const Term& sensitivity);

 private:
  ops::GradientBuilder& builder_;
};

class KernelCall;  // In hypha.h, since analysis needs no kernel.

// Its functions see the arguments in the order of the parameters, with defaults filled in and
// weights read. Several threads may call them at once.
struct Primitive {
  std::string name;
  // Such as {"x", {"axis", Literal::Int(0)}}. The last may be ir::Parameter::Rest.
  std::vector<ir::Parameter> parameters;
  // The type of the result: a scalar, a tensor, or a tuple of these. Sizes and constants may be
  // unknown, and knowing less must never give a more exact type or a new failure. A run asks again
  // with all of them known, and then needs every size of the result.
  std::function<absl::StatusOr<ir::Type>(const std::vector<Argument>&)> infer;
  // Writes the backward computation. If it is not set, using the gradient is an error.
  std::function<void(Gradient&)> gradient;
  // Computes the result, and must have no other effect. If it is not set, a call can be analyzed
  // but not run.
  std::function<absl::Status(KernelCall&)> kernel;
};

}  // namespace hypha

#endif  // HYPHA_PIPELINE_PRIMITIVE_H_
