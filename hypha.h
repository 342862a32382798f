// The API for embedders: load a module, analyze or compile it, and run it.
//
//   absl::StatusOr<hypha::Module> module = hypha::LoadModule("model.mindir");
//   absl::StatusOr<hypha::Program> program =
//       hypha::Compile(*std::move(module), {.types = {{"x", "f32[N,784]"}}});
//   absl::StatusOr<hypha::Literal> scores = program->Run({*hypha::Borrow<float>(pixels, {8,
//   784})});
//
// A failure is a status whose message is ready to show; DiagnosticsOf gives its parts.

#ifndef HYPHA_HYPHA_H_
#define HYPHA_HYPHA_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/dispatch.h"
#include "backend/kernel.h"
#include "backend/program.h"
#include "backend/run_options.h"
#include "backend/value.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/load/load.h"
#include "ir/module.h"
#include "ir/text/parser.h"
#include "ops/call.h"
#include "ops/gradient_builder.h"
#include "ops/registry.h"
#include "pipeline/driver.h"

namespace hypha {

// NOLINTBEGIN(misc-unused-using-decls)
using backend::MakeThreads;
using backend::RunOptions;
using ir::Diagnostic;
using ir::DiagnosticsOf;
using ir::Literal;
using ir::LoadModule;
using ir::Module;
using ir::ParseModule;
using pipeline::Analysis;
// NOLINTEND(misc-unused-using-decls)

// The primitives that a module may call: those of the language, and any that are added.
class Primitives {
 public:
  Primitives();

  // Fails when the name is taken, or the rule or the kernel is missing. The kernel needs no name.
  absl::Status Add(ops::Primitive primitive, backend::Kernel kernel);

  const ops::Registry& rules() const { return rules_; }
  const backend::KernelRegistry& kernels() const { return kernels_; }

 private:
  ops::Registry rules_;
  backend::KernelRegistry kernels_;
};

struct CompileOptions {
  // The entry graph. By default `main`, the only top-level graph, or a saved model's root.
  std::string entry;
  // By the name of an input or a weight: a type, such as "f32[N,784]", to replace the declared one.
  std::map<std::string, std::string> types;
  // By the name of an input: a value that analysis may rely on. Each run must pass the same value.
  std::map<std::string, Literal> constants;
  Primitives primitives;
};

// The values of a program's weights, kept from run to run. Copies are cheap and independent.
class Weights {
 public:
  // The value now: later runs leave it as it is.
  absl::StatusOr<Literal> Get(std::string_view name) const;
  // Shares the tensor's elements and never writes to them. The next run checks its type.
  absl::Status Set(std::string_view name, const Literal& tensor);

 private:
  friend class Program;

  explicit Weights(backend::Program program) : program_(std::move(program)) {}

  backend::Program program_;
  std::vector<backend::Value> values_;
};

// Immutable and cheap to copy. Any number of threads may run it at once.
class Program {
 public:
  // The specialized module, with a type on every statement.
  const Module& module() const { return initial_.program_.module(); }
  // The values that the module gave its weights.
  Weights InitialWeights() const { return initial_; }

  // Runs from the initial weights and forgets any writes. The result may share memory with an
  // input.
  absl::StatusOr<Literal> Run(const std::vector<Literal>& inputs,
                              const RunOptions& options = {}) const;
  // Reads and updates `weights`, which no other thread may use meanwhile.
  absl::StatusOr<Literal> Run(const std::vector<Literal>& inputs, Weights& weights,
                              const RunOptions& options = {}) const;

 private:
  friend absl::StatusOr<Program> Compile(Module module, const CompileOptions& options);

  Program(backend::Program program, std::vector<backend::Value> weights,
          std::map<int, Literal> constants);

  Weights initial_;
  std::map<int, Literal> constants_;  // By the position of an input.
};

// Infers the type of every value. A failure carries each independent error.
absl::StatusOr<Analysis> Analyze(Module module, const CompileOptions& options = {});

// Analyzes, specializes and prepares to run.
absl::StatusOr<Program> Compile(Module module, const CompileOptions& options = {});

// A row-major tensor on the caller's memory, which is neither copied nor written. The memory must
// outlive the tensor and the results computed from it.
absl::StatusOr<Literal> Borrow(ir::DType dtype, std::span<const std::byte> bytes,
                               std::vector<int64_t> sizes);
template <typename T>
absl::StatusOr<Literal> Borrow(std::span<const T> elements, std::vector<int64_t> sizes) {
  return Borrow(backend::DTypeOf<T>(), std::as_bytes(elements), std::move(sizes));
}

// The row-major elements of a tensor that a run gave, valid while `tensor` or a copy of it lives.
absl::StatusOr<std::span<const std::byte>> Elements(ir::DType dtype, const Literal& tensor);
template <typename T>
absl::StatusOr<std::span<const T>> Elements(const Literal& tensor) {
  absl::StatusOr<std::span<const std::byte>> bytes = Elements(backend::DTypeOf<T>(), tensor);
  if (!bytes.ok()) return bytes.status();
  return std::span(reinterpret_cast<const T*>(bytes->data()), bytes->size() / sizeof(T));
}

}  // namespace hypha

#endif  // HYPHA_HYPHA_H_
