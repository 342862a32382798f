// Holds the state and the limits of one run: its memory, weights, threads and time.

#ifndef HYPHA_BACKEND_RUNTIME_CONTEXT_H_
#define HYPHA_BACKEND_RUNTIME_CONTEXT_H_

#include <chrono>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "backend/run_options.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/parallel_runner.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::backend {

class Context {
 public:
  // The arguments must outlive the context. Its destructor releases the weights from the heap.
  Context(std::span<const ir::Weight> declarations, std::span<Value> weights,
          const RunOptions& options, Heap& heap);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // How the program declares its weights, and their values.
  std::span<const ir::Weight> declarations() const { return declarations_; }
  std::span<Value> weights() const { return weights_; }
  const RunOptions& options() const { return options_; }
  Heap& heap() const { return heap_; }
  ParallelRunner& parallel_runner() { return parallel_runner_; }
  // Nothing is deferred until this is set.
  DeferralPolicy& deferral() { return deferral_; }
  // The scratch memory that the running kernel has asked for.
  std::vector<Value>& scratch() { return scratch_; }

  // What a reference reads as. Any other value is given as it is.
  const Value& Read(const Value& value) const;
  // Reads the references in a value, inside tuples and dictionaries too.
  Value ReadAll(const Value& value) const;
  // The weight that a reference writes to, or that a key or a refkey names.
  static ir::WeightId WeightOf(const Value& value) {
    return static_cast<ir::WeightId>(value.Is(Kind::kReference) ? value.items()[0].id()
                                                                : value.id());
  }
  // Like Value::type, for references too.
  ir::Type TypeOf(const Value& value) const;

  // Whether `value` is the very place where a weight lies.
  bool IsWeight(const Value& value) const;
  // While it is set, the running kernel is not stopped partway.
  bool is_writing_weight() const { return is_writing_weight_; }
  void set_is_writing_weight(bool is_writing) { is_writing_weight_ = is_writing; }

  // Whether the run is out of time, or the caller has stopped it. May be asked from any thread.
  bool must_stop() const {
    return is_past_deadline() || (options_.should_stop && options_.should_stop());
  }
  // Fails when the run must stop, or is past its memory.
  absl::Status CheckLimits() const;
  absl::Status Stopped() const;
  absl::Status TooDeep(std::string_view callee) const;

 private:
  bool is_past_deadline() const {
    return deadline_.has_value() && std::chrono::steady_clock::now() > *deadline_;
  }

  std::span<const ir::Weight> declarations_;
  std::span<Value> weights_;
  const RunOptions& options_;
  Heap& heap_;
  ParallelRunner parallel_runner_;
  DeferralPolicy deferral_ = {DeferralPolicy::kNever};
  std::vector<Value> scratch_;
  bool is_writing_weight_ = false;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

absl::Status DivisionByZero();
absl::Status IndexOutOfRange(int64_t index, int64_t size);
absl::Status NoBody(std::string_view graph);
absl::Status NoMethod();

// Adds a place in the source to a failure.
absl::Status Placed(const absl::Status& failure, const ir::Source& source, ir::Location location);
// Starts a failure's message with the name of the primitive that failed.
absl::Status Attributed(const absl::Status& failure, std::string_view primitive);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_CONTEXT_H_
