// The public API for loading and analyzing a module. It links no kernel; hypha.h adds running.
//
// A failure is a status whose message is ready to show; DiagnosticsOf gives its parts.

#ifndef HYPHA_PIPELINE_PIPELINE_H_
#define HYPHA_PIPELINE_PIPELINE_H_

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/type.h"
#include "pipeline/primitive.h"

namespace hypha {

// NOLINTBEGIN(misc-unused-using-decls)
using ir::Builder;
using ir::Diagnostic;
using ir::DiagnosticsOf;
using ir::DType;
using ir::Literal;
using ir::Module;
using ir::Type;
// NOLINTEND(misc-unused-using-decls)

// Reads a path that ends in `.mindir` as a saved model, and any other as text.
absl::StatusOr<Module> LoadModule(const std::string& path);
// Reads a NumPy .npy file.
absl::StatusOr<Literal> LoadTensor(const std::string& path);

// These read the text form. `path` is only for messages.
absl::StatusOr<Module> ParseModule(std::string text, std::string path = "");
absl::StatusOr<Literal> ParseLiteral(std::string_view text);

struct Options {
  // The entry graph. By default `main`, the only top-level graph, or a saved model's root.
  std::string entry;
  // By the name of an input or a weight: a type, such as "f32[N,784]", to replace the declared one.
  std::map<std::string, std::string> types;
  // By the name of an input: a value that analysis may rely on. Each run must pass the same value.
  std::map<std::string, Literal> constants;
  // Beside those of the language.
  std::vector<Primitive> primitives;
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

 private:
  friend absl::StatusOr<Analysis> Analyze(Module module, const Options& options);
  struct Facts;

  explicit Analysis(Facts facts);

  std::shared_ptr<const Facts> facts_;
};

// Infers the type of every value. A failure carries each independent error.
absl::StatusOr<Analysis> Analyze(Module module, const Options& options = {});

}  // namespace hypha

#endif  // HYPHA_PIPELINE_PIPELINE_H_
