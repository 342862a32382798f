// The API for embedders: compile a module and run it. pipeline/pipeline.h loads and analyzes one.
//
//   auto module = hypha::LoadModule("model.mindir");
//   auto program = hypha::Compile(*std::move(module), {.types = {{"x", "f32[N,784]"}}});
//   auto scores = program->Run({*hypha::Borrow<float>(pixels, {8, 784})});

#ifndef HYPHA_HYPHA_H_
#define HYPHA_HYPHA_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/run_options.h"
#include "ir/dtype_of.h"
#include "pipeline/pipeline.h"

namespace hypha {

namespace backend {
class KernelCall;
}  // namespace backend

class Program;

// NOLINTBEGIN(misc-unused-using-decls)
using backend::MakeThreads;
using backend::RunOptions;
using backend::Threads;
// NOLINTEND(misc-unused-using-decls)

// The values of a program's weights, kept from run to run. Copies are cheap and independent.
class Weights {
 public:
  Weights(const Weights& other);
  Weights& operator=(const Weights& other);
  ~Weights();

  // In the module's order.
  const std::vector<std::string>& names() const;
  // The value now: later runs leave it as it is.
  absl::StatusOr<Literal> Get(std::string_view name) const;
  // Shares the tensor's elements and never writes to them. The next run checks its type.
  absl::Status Set(std::string_view name, const Literal& tensor);

  // Makes these the initial values of a module's weights, as for saving a model that was trained.
  // The module may be the source or the specialized one. A failure changes nothing.
  absl::Status CopyTo(Module& module) const;
  // Makes `folder`, and writes `weight.NAME.npy` there for each weight that has a value, in place
  // of the weights of any earlier save: all at once or, given `files`, when they commit.
  absl::Status Save(const std::string& folder, PendingFiles* files = nullptr) const;

 private:
  friend class Program;
  struct State;

  explicit Weights(State state);

  std::unique_ptr<State> state_;
};

// An optimized program with its gradients expanded, which can be printed and saved even if one of
// its primitives has no kernel. Immutable and cheap to copy.
class Specialization {
 public:
  // It has a type on every statement. It is made when first asked for, and its layout may change.
  const Module& module() const;
  // The form that the compiler works on, as text for people. It may change between releases.
  std::string PrintSsa(int64_t max_elements = INT64_MAX) const;
  Statistics statistics() const;

 private:
  friend absl::StatusOr<Specialization> Specialize(Analysis analysis);
  friend absl::StatusOr<Program> Prepare(const Specialization& specialization);

  explicit Specialization(std::shared_ptr<const pipeline::Specialized> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const pipeline::Specialized> state_;
};

// Move the last copy of `analysis` in, so that its memory is free for the stages that follow.
absl::StatusOr<Specialization> Specialize(Analysis analysis);

// Immutable and cheap to copy. Any number of threads may run it at once.
class Program {
 public:
  // The specialized module, with a type on every statement. How it is laid out may change.
  const Module& module() const;
  // The values that the module gave its weights.
  Weights InitialWeights() const;
  Statistics statistics() const;

  // Puts inputs in order for Run: `first` by position, and the others by name. One that is left out
  // takes its constant or its default. A plain number is converted to its input's type.
  //
  //   auto inputs = program.Bind({{"x", x}, {"rate", Literal::Float(0.1)}});
  absl::StatusOr<std::vector<Literal>> Bind(const NamedValues& named,
                                            const std::vector<Literal>& first = {}) const;

  // Runs from the initial weights and forgets any writes. Inputs that are left off the end take
  // their constants or defaults. The result may share memory with an input.
  absl::StatusOr<Literal> Run(const std::vector<Literal>& inputs,
                              const RunOptions& options = {}) const;
  // Reads and updates `weights`, which no other thread may use meanwhile. They may come from
  // another program only if its weights have the same names, in the same order. A run that fails
  // leaves the writes made before it.
  absl::StatusOr<Literal> Run(const std::vector<Literal>& inputs, Weights& weights,
                              const RunOptions& options = {}) const;

 private:
  friend absl::StatusOr<Program> Prepare(const Specialization& specialization);
  struct State;

  explicit Program(State state);

  std::shared_ptr<const State> state_;
};

// Finds a kernel for each primitive, generates the code, and makes the initial weights ready.
absl::StatusOr<Program> Prepare(const Specialization& specialization);

// Analyze, Specialize and Prepare in one call.
absl::StatusOr<Program> Compile(Module module, const Options& options = {});

// A row-major tensor on the caller's memory, which is neither copied nor written. The memory must
// outlive the tensor and the results computed from it.
absl::StatusOr<Literal> Borrow(DType dtype, std::span<const std::byte> bytes,
                               std::vector<int64_t> sizes);
template <typename T>
absl::StatusOr<Literal> Borrow(std::span<const T> elements, std::vector<int64_t> sizes) {
  return Borrow(ir::DTypeOf<T>(), std::as_bytes(elements), std::move(sizes));
}

// The row-major elements of a tensor that a run gave, valid while `tensor` or a copy of it lives.
absl::StatusOr<std::span<const std::byte>> Elements(DType dtype, const Literal& tensor);
template <typename T>
absl::StatusOr<std::span<const T>> Elements(const Literal& tensor) {
  const absl::StatusOr<std::span<const std::byte>> bytes = Elements(ir::DTypeOf<T>(), tensor);
  if (!bytes.ok()) return bytes.status();
  return std::span(reinterpret_cast<const T*>(bytes->data()), bytes->size() / sizeof(T));
}

// What the kernel of a Primitive sees of one call, whose arguments its rule has accepted.
class KernelCall {
 public:
  explicit KernelCall(backend::KernelCall& call);

  // Tensors lie on the run's memory, which is valid only until the kernel returns.
  const std::vector<Literal>& arguments() const { return arguments_; }
  // What the rule gave, with every size known.
  const Type& result_type() const;

  // The row-major elements of the result, or of one item of a tuple. The kernel sets them all.
  absl::StatusOr<std::span<std::byte>> Output(DType dtype, int item = 0);
  template <typename T>
  absl::StatusOr<std::span<T>> Output(int item = 0) {
    const absl::StatusOr<std::span<std::byte>> bytes = Output(ir::DTypeOf<T>(), item);
    if (!bytes.ok()) return bytes.status();
    return std::span(reinterpret_cast<T*>(bytes->data()), bytes->size() / sizeof(T));
  }

  // Covers [0, count) with ranges, on the run's threads if that pays. `cost` is roughly the cycles
  // that one item takes. Calls do not nest.
  void ParallelFor(int64_t count, double cost,
                   const std::function<void(int64_t begin, int64_t end)>& run) const;

 private:
  backend::KernelCall& call_;
  std::vector<Literal> arguments_;
};

}  // namespace hypha

#endif  // HYPHA_HYPHA_H_
