// The public API for loading and analyzing a module. It links no kernel; hypha.h adds the stages
// that follow.
//
//   Module --Analyze--> Analysis --Specialize--> Specialization --Prepare--> Program
//
// A failure is a status whose message is ready to show; DiagnosticsOf gives its parts.

#ifndef HYPHA_PIPELINE_PIPELINE_H_
#define HYPHA_PIPELINE_PIPELINE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/type.h"
#include "pipeline/output.h"
#include "pipeline/primitive.h"

namespace hypha {

namespace pipeline {
struct Analyzed;
class Specialized;
}  // namespace pipeline

// NOLINTBEGIN(misc-unused-using-decls)
using ir::Builder;
using ir::Diagnostic;
using ir::DiagnosticsOf;
using ir::DType;
using ir::Literal;
using ir::Module;
using ir::Type;
// NOLINTEND(misc-unused-using-decls)

// Reads a path that ends in `.onnx` or `.mindir` as a saved model, and any other as text. The
// tensors of an ONNX model lie on its mapped files, which must not change while they are in use.
absl::StatusOr<Module> LoadModule(const std::string& path);
// The same for the contents of such a file, which must hold all of its weights. Nothing is opened.
absl::StatusOr<Module> ParseModel(std::string_view bytes, const std::string& path);
// Reads a NumPy .npy file.
absl::StatusOr<Literal> LoadTensor(const std::string& path);
// Gives the module's weights their values, by name, from a folder that Weights::Save wrote or from
// a MindSpore .ckpt file. The result warns of names that only one side has. It fails, and changes
// nothing, if a value does not fit its weight's type or no name matches.
absl::StatusOr<std::vector<Diagnostic>> LoadWeights(const std::string& path, Module& module);

// These read the text form. `path` is only for messages.
absl::StatusOr<Module> ParseModule(std::string text, std::string path = "");
absl::StatusOr<Literal> ParseLiteral(std::string_view text);
absl::StatusOr<Type> ParseType(std::string_view text);

// By the name of an input or a weight. An input may also be named by its position, as in "0".
using NamedValues = std::map<std::string, Literal>;

struct Options {
  // The entry graph. By default `main`, the only top-level graph, or a saved model's root.
  std::string entry;
  // By the name of an input or a weight: a type, such as "f32[N,784]", to replace the declared one.
  std::map<std::string, std::string> types;
  // By the name of an input: a value that analysis may rely on. Each run must pass the same value.
  NamedValues constants;
  // Primitives of the embedder's own, in addition to those of the language.
  std::vector<Primitive> primitives;
  // For a weight, its initial value. For an input, an example, of which only the type is used. A
  // value that does not fit the declared type replaces that type by its own, but it must fit a type
  // given in `types`. A plain number is first converted to a declared scalar or rank-0 type.
  NamedValues values;
  // Analysis fails when calls nest deeper. A run has its own limit, in RunOptions.
  int64_t max_call_depth = 100'000'000;
  // A tensor such as f32[1000,1000]{0} stores one element until Prepare or Program::Bind writes it
  // out. This is the most bytes that one may then take; by default, the machine's memory.
  std::optional<int64_t> max_memory;
  // A run fails if its result holds a value that is no literal, such as a function. With this, the
  // result holds a string with that value's type in its place, such as "<fn>".
  bool allow_opaque_results = false;
  // Checks the compiler's own work after each pass, and ends the process at a fault. For tests.
  bool verify = false;
};

// A parameter of the entry graph, or a weight.
struct Input {
  std::string name;
  ir::Location location;
  bool is_weight = false;
  int position = 0;  // Among the parameters, or among the module's weights.
  std::optional<Type> type;
  std::optional<Literal> value;  // From Options::values, or else the module's own.
};

struct Signature {
  std::vector<Input> inputs;
  std::vector<Input> weights;
  ir::SizeBindings sizes;  // The named sizes that the values fix.
};

// What a module takes, once the entry, types and values of `options` are applied. It needs no
// analysis. Fails when values disagree about a named size.
absl::StatusOr<Signature> SignatureOf(const Module& module, const Options& options = {});
// One input or weight, as the module declares it. The error lists the right names.
absl::StatusOr<Input> FindInput(const Module& module, std::string_view name,
                                std::string_view entry = "");

struct Rebatched {
  Module module;
  // One for each constant that was rewritten, or that may still hold the old size.
  std::vector<Diagnostic> warnings;
};

// Makes `size`, a positive number or a name, the first size of every tensor input, and rewrites the
// shapes that hold the old one. Of `options`, it uses the entry and the primitives.
absl::StatusOr<Rebatched> Rebatch(const Module& module, const ir::Dim& size,
                                  const Options& options = {});

// Gives the module a new entry, which also returns the gradients for the inputs and weights that
// `names` lists. The name "weights" stands for every weight that holds floats.
//
// The new entry takes the old one's inputs, and then a sensitivity for each float in its result,
// which is all ones by default. It returns one tuple: the flattened results, and then a gradient
// for each input or weight, which is itself a tuple if that input is one.
// The types in `options` become its declared ones, and it takes the old entry's name.
absl::StatusOr<Module> Differentiate(Module module, const std::vector<std::string>& names,
                                     const Options& options = {});

// A line for each primitive of the language, with its parameters and what it does.
std::string PrintPrimitives();

// What compiling has cost so far. A figure that belongs to a later stage is 0.
struct Statistics {
  int64_t contexts = 0;  // How many times a graph was analyzed for different arguments.
  int64_t nodes = 0;     // The instructions of the specialized program.
  int64_t graphs = 0;    // Of the specialized program.
  double analyze_seconds = 0;
  double compile_seconds = 0;  // Of every stage, analysis included.
};

// What is known about a module for one set of input types. Immutable and cheap to copy.
class Analysis {
 public:
  const Module& module() const;
  const std::vector<Type>& input_types() const;
  const Type& result_type() const;
  // The result, when all of it is known.
  const std::optional<Literal>& result_constant() const;
  // The distinct types of one of module().nodes, over the calls that reach it.
  std::span<const Type> TypesOf(ir::NodeId node) const;
  // What must hold of the named sizes for any run to succeed.
  const std::vector<ir::SizeCondition>& conditions() const;
  const std::vector<Diagnostic>& warnings() const;
  // The names of the weights that a run can write.
  std::vector<std::string> WrittenWeights() const;
  Statistics statistics() const;

  // These give text for people, whose layout may change.
  // The inputs, the weights, the conditions and the result type.
  std::string PrintSignature() const;
  // Every graph in every context, with the reason for each widening.
  std::string PrintContexts() const;
  // Why the values called `name` have their types.
  absl::StatusOr<std::string> Explain(std::string_view name) const;

 private:
  friend absl::StatusOr<Analysis> Analyze(Module module, const Options& options);
  friend class pipeline::Specialized;

  explicit Analysis(std::shared_ptr<pipeline::Analyzed> state) : state_(std::move(state)) {}

  std::shared_ptr<pipeline::Analyzed> state_;
};

// Infers the type of every value. A failure carries each independent error.
absl::StatusOr<Analysis> Analyze(Module module, const Options& options = {});

}  // namespace hypha

#endif  // HYPHA_PIPELINE_PIPELINE_H_
