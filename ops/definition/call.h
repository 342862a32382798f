// What an inference rule sees of one call, and how it fails.

#ifndef HYPHA_OPS_DEFINITION_CALL_H_
#define HYPHA_OPS_DEFINITION_CALL_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abstract/lattice.h"
#include "abstract/value.h"
#include "ir/dim.h"
#include "ir/module.h"

namespace hypha::ops {

using abstract::Kind;
using abstract::Value;

struct Primitive;

// The functions that primitives make out of other functions. Which transform a kTransformed one
// stands for follows from the primitive that makes it.
enum class Wrapper : uint8_t { kPartial, kJ, kGrad, kTransformed };

// The program around a call. Only the rules for functions, weights and keys need it.
class InferenceHost {
 public:
  virtual ~InferenceHost() = default;
  virtual std::span<const ir::Weight> weights() const = 0;
  // A function made by this call, which holds `captures`.
  virtual Value Wrap(Wrapper wrapper, std::span<const Value> captures) = 0;
  // The identity of the key for the named value that is this call's first argument, if it is one.
  virtual std::optional<int32_t> KeyOfArgument() = 0;
  // The identity of the key with this number, which no named value or weight has.
  virtual int32_t NumberedKey(int64_t number) = 0;
};

struct Failure {
  std::string message;      // Starts with the primitive's name.
  std::vector<int> blamed;  // Arguments whose origin the error should point to.
  std::string hint;
};

// Arguments are bound, defaults filled in, and those of a `*` parameter follow the rest. None is
// bottom, poison or undetermined, and references have been read unless the primitive keeps them.
class Call {
 public:
  Call(const Primitive& primitive, std::span<const Value> arguments, abstract::Lattice& lattice,
       InferenceHost* host = nullptr)
      : primitive_(primitive), arguments_(arguments), lattice_(lattice), host_(host) {}

  const Primitive& primitive() const { return primitive_; }
  abstract::Lattice& lattice() const { return lattice_; }
  InferenceHost& host() const { return *host_; }
  int size() const { return static_cast<int>(arguments_.size()); }
  Value operator[](int index) const { return arguments_[index]; }
  std::span<const Value> arguments() const { return arguments_; }

  // Records the first failure and gives poison. `message` follows the primitive's name and a colon.
  Value Fail(std::string_view message, std::vector<int> blamed = {}, std::string hint = "");
  // Fails with "Conv2D: w must be <expectation>, but is f32[3]".
  Value FailArgument(int index, std::string_view expectation);
  bool failed() const { return failure_.has_value(); }
  const std::optional<Failure>& failure() const { return failure_; }

  // False when the condition can never hold; the rule should then fail. One that depends on named
  // sizes is recorded, and one that involves an unknown is left to run time.
  bool RequireEqual(const ir::Dim& a, const ir::Dim& b);
  bool RequireAtLeast(const ir::Dim& size, const ir::Dim& least);
  const std::vector<ir::SizeCondition>& conditions() const { return conditions_; }
  // Notes a requirement on sizes that cannot be written as a condition, such as "N is 1 or 8".
  void LeaveToRunTime() { has_run_time_check_ = true; }
  bool has_run_time_check() const { return has_run_time_check_; }

 private:
  bool Require(const ir::SizeCondition& condition);

  const Primitive& primitive_;
  std::span<const Value> arguments_;
  abstract::Lattice& lattice_;
  InferenceHost* host_;
  std::optional<Failure> failure_;
  std::vector<ir::SizeCondition> conditions_;
  bool has_run_time_check_ = false;
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_CALL_H_
