#include "tools/cli/request.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ir/inputs.h"
#include "ir/limits.h"
#include "ir/load/load.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "pipeline/formats/formats.h"
#include "pipeline/rebatch/rebatch.h"
#include "tools/cli/fit.h"
#include "tools/cli/random.h"

namespace hypha::cli {
namespace {

// A parameter of the entry graph, or a weight.
struct Input {
  std::string name;
  ir::Location location;
  bool is_weight = false;
  std::optional<ir::Type> type;
  std::optional<ir::Literal> value;
  bool is_type_given = false;
  bool is_type_replaced = false;
  bool is_value_given = false;
  bool is_constant = false;
};

bool NamesFile(std::string_view spec) { return absl::EndsWithIgnoreCase(spec, ".npy"); }

// The type that `spec` spells, unless it is meant as a literal: `f32`, `none` and `()` are both.
std::optional<ir::Type> SpecAsType(std::string_view spec, const Input& input) {
  if (NamesFile(spec)) return std::nullopt;
  absl::StatusOr<ir::Type> type = ir::ParseType(spec);
  if (!type.ok()) return std::nullopt;
  const absl::StatusOr<ir::Literal> literal = ir::ParseLiteral(spec);
  if (literal.ok() && (literal->type() == *type || literal->type() == input.type)) {
    return std::nullopt;
  }
  return *std::move(type);
}

absl::StatusOr<ir::Literal> SpecAsValue(const std::string& spec, const Input& input) {
  if (NamesFile(spec)) {
    HYPHA_ASSIGN_OR_RETURN(ir::Tensor tensor, ir::LoadTensor(spec));
    return ir::Literal::OfTensor(std::move(tensor));
  }
  const std::string origin = absl::StrCat("<argument ", input.name, ">");
  absl::StatusOr<ir::Literal> literal = ir::ParseLiteral(spec, origin);
  if (!literal.ok()) {
    const bool is_meant_as_type =
        absl::StrContains(spec, '[') && !spec.starts_with('[') && !absl::StrContains(spec, '{');
    std::vector<ir::Diagnostic> errors = ir::DiagnosticsOf(
        is_meant_as_type ? ir::ParseType(spec, origin).status() : literal.status());
    if (!errors.empty() && errors.back().hint.empty()) {
      errors.back().hint =
          "give a type such as f32[2,3], a value such as f32[2]{1, 2}, or a .npy file";
    }
    return ir::ErrorStatus(errors);
  }
  // A scalar with its dtype spelled out, as in i64(3), is no plain number.
  const bool is_typed = literal->kind() == ir::LiteralKind::kScalar && absl::StrContains(spec, '(');
  if (is_typed || !input.type) return literal;
  literal = ConvertPlainNumbers(*literal, *input.type);
  if (literal.ok()) return literal;
  return ir::ErrorAt({.path = origin}, {}, std::string(literal.status().message()));
}

// Works out the type and the value of each input.
class Binder {
 public:
  Binder(const Options& options, ir::Module& module, ir::GraphId entry)
      : options_(options),
        module_(module),
        entry_(entry),
        parameter_count_(std::ssize(module.graphs[entry].parameters)) {}

  absl::StatusOr<Request> Bind() && {
    ListInputs();
    HYPHA_RETURN_IF_ERROR(ApplyAssignments());
    HYPHA_RETURN_IF_ERROR(SettleTypes());
    if (options_.random) HYPHA_RETURN_IF_ERROR(FillAtRandom());
    HYPHA_RETURN_IF_ERROR(MarkConstants());
    if (options_.run) HYPHA_RETURN_IF_ERROR(RequireValues());
    return Finish();
  }

 private:
  template <typename... Parts>
  absl::Status Error(const Input& input, const Parts&... parts) const {
    return ir::ErrorAt(*module_.source, input.location, absl::StrCat(parts...));
  }

  absl::StatusOr<Input*> Find(std::string_view name) {
    HYPHA_ASSIGN_OR_RETURN(const auto position, ir::FindInput(module_, entry_, name));
    return &inputs_[position.index + (position.is_weight ? parameter_count_ : 0)];
  }

  void ListInputs() {
    const ir::Graph& graph = module_.graphs[entry_];
    for (int i = 0; i < parameter_count_; ++i) {
      const ir::Node& node = module_.nodes[graph.parameters[i]];
      Input input = {.name = graph.signature[i].name,
                     .location = node.location,
                     .value = graph.signature[i].default_value};
      if (node.annotation.role != ir::TypeRole::kAbsent) input.type = node.annotation.type;
      inputs_.push_back(std::move(input));
    }
    for (const ir::Weight& weight : module_.weights) {
      Input input = {
          .name = weight.name, .location = weight.location, .is_weight = true, .type = weight.type};
      if (weight.value) input.value = ir::Literal::OfTensor(*weight.value);
      inputs_.push_back(std::move(input));
    }
  }

  // Types go first, since a plain number is converted to its input's.
  absl::Status ApplyAssignments() {
    std::vector<std::pair<Input*, const std::string*>> values;
    for (const auto& [name, spec] : options_.assignments) {
      HYPHA_ASSIGN_OR_RETURN(Input * input, Find(name));
      std::optional<ir::Type> type = SpecAsType(spec, *input);
      if (std::exchange(type ? input->is_type_given : input->is_value_given, true)) {
        return Error(*input, input->name, " is given two ", type ? "types" : "values");
      }
      if (type) {
        input->type = std::move(type);
        input->is_type_replaced = true;
      } else {
        values.emplace_back(input, &spec);
      }
    }
    for (const auto& [input, spec] : values) {
      HYPHA_ASSIGN_OR_RETURN(input->value, SpecAsValue(*spec, *input));
    }
    return absl::OkStatus();
  }

  absl::Status SettleType(Input& input) {
    if (input.value && input.type && !input.is_value_given) {
      absl::StatusOr<ir::Literal> converted = ConvertPlainNumbers(*input.value, *input.type);
      if (!converted.ok()) return Error(input, input.name, ": ", converted.status().message());
      input.value = *std::move(converted);
    }
    if (!input.value) return absl::OkStatus();
    const ir::Type actual = input.value->type();
    if (input.type && Fits(actual, *input.type)) {
      named_sizes_.Observe(input.name, actual, *input.type);
    } else if (input.type && !input.is_value_given) {
      input.value.reset();  // Only the command line replaces a type; the program's value does not.
    } else if (input.is_type_given) {
      return Error(input, input.name, " is given the type ", input.type->ToShortString(),
                   " and a value of type ", actual.ToShortString());
    } else {
      input.type = actual;
      input.is_type_replaced = true;
    }
    return absl::OkStatus();
  }

  absl::Status SettleTypes() {
    for (Input& input : inputs_) {
      HYPHA_RETURN_IF_ERROR(SettleType(input));
      if (input.is_weight && input.type->kind() != ir::TypeKind::kTensor) {
        return Error(input, "the weight ", input.name, " must be a tensor, not ",
                     input.type->ToShortString());
      }
    }
    return named_sizes_.Check();
  }

  absl::Status FillAtRandom() {
    RandomValues random(*options_.random, named_sizes_.bindings(), options_.max_memory);
    // Weights first, so that a seed gives them the same values with and without --run.
    for (const bool weights : {true, false}) {
      for (Input& input : inputs_) {
        if (input.is_weight != weights || input.value || !input.type) continue;
        if (!weights && !options_.run) continue;
        const auto value = weights ? random.Weight(*input.type) : random.Input(*input.type);
        if (!value.ok()) return Error(input, input.name, ": ", value.status().message());
        input.value = *value;
      }
    }
    return absl::OkStatus();
  }

  absl::Status MarkConstants() {
    for (const std::string& name : options_.constants) {
      HYPHA_ASSIGN_OR_RETURN(Input * input, Find(name));
      if (input->is_weight)
        return Error(*input, "--const takes inputs, but ", name, " is a weight");
      if (!input->value)
        return Error(*input, "--const=", name, " needs a value: add ", name, "=VALUE");
      input->is_constant = true;
    }
    return absl::OkStatus();
  }

  // Weights are left to the backend, which knows the ones that the program never reads.
  absl::Status RequireValues() const {
    std::vector<ir::Diagnostic> errors;
    for (const Input& input : inputs_) {
      if (input.value || input.is_weight || errors.size() == ir::kMaxErrorsShown) continue;
      errors.push_back({.place = module_.source->Resolve(input.location),
                        .message = absl::StrCat("--run needs a value for the input ", input.name),
                        .hint = absl::StrCat("add ", input.name, "=VALUE or ", input.name,
                                             "=FILE.npy", input.type ? ", or --random=SEED" : "")});
    }
    return errors.empty() ? absl::OkStatus() : ir::ErrorStatus(errors);
  }

  Request Finish() {
    Request request = {.analysis = {.entry = entry_, .max_call_depth = options_.max_call_depth}};
    for (int i = 0; i < parameter_count_; ++i) {
      const Input& input = inputs_[i];
      if (input.is_type_replaced) request.analysis.input_types[i] = *input.type;
      if (input.is_constant) request.analysis.input_constants[i] = *input.value;
      if (options_.run) request.inputs.push_back(*input.value);
    }
    for (size_t i = 0; i < module_.weights.size(); ++i) {
      const Input& input = inputs_[parameter_count_ + i];
      ir::Weight& weight = module_.weights[i];
      weight.type = *input.type;
      weight.value = input.value ? std::optional(input.value->tensor()) : std::nullopt;
      if (input.is_type_replaced) request.analysis.weight_types[static_cast<int>(i)] = *input.type;
    }
    request.module = std::make_shared<const ir::Module>(std::move(module_));
    return request;
  }

  const Options& options_;
  ir::Module& module_;
  ir::GraphId entry_;
  int64_t parameter_count_;
  std::vector<Input> inputs_;  // The parameters, then the weights.
  NamedSizes named_sizes_;
};

absl::StatusOr<ir::Dim> ParseBatchSize(std::string_view text) {
  if (int64_t size = 0; absl::SimpleAtoi(text, &size) && size > 0) return ir::Dim(size);
  if (ir::IsWord(text)) return ir::Dim::Named(text);
  return absl::InvalidArgumentError(absl::StrCat(
      "--rebatch takes a positive number or a name such as N, not ", ir::QuoteString(text)));
}

// The rewritten shapes hold `size`, and would fold a batch of another size into the wrong rows.
absl::Status CheckBatchSize(const Request& request, const ir::Dim& size) {
  const ir::Module& module = *request.module;
  for (const auto& [position, type] : request.analysis.input_types) {
    if (!size.is_constant() || type.kind() != ir::TypeKind::kTensor) continue;
    const ir::Shape& shape = type.shape();
    if (shape.has_rank() && (shape.rank() == 0 || shape[0] == size)) continue;
    const ir::Node& input =
        module.nodes[module.graphs[request.analysis.entry].parameters[position]];
    return ir::ErrorAt(*module.source, input.location,
                       absl::StrCat("--rebatch makes the batch size ", size.ToString(), ", but ",
                                    input.name, " is given as ", type.ToShortString()),
                       "--rebatch=N takes any batch size");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Request> ReadRequest(const Options& options, const ops::Registry& registry) {
  HYPHA_ASSIGN_OR_RETURN(ir::Module module, pipeline::LoadModule(options.file));
  const absl::StatusOr<ir::GraphId> entry = ir::FindEntry(module, options.entry);
  if (!entry.ok()) {
    // A library of graphs has no entry, and can still be printed.
    const bool only_prints = options.emit == Emit::kSource && !options.run && !options.rebatch &&
                             options.entry.empty() && options.assignments.empty();
    if (!only_prints) return entry.status();
    return Request{.module = std::make_shared<const ir::Module>(std::move(module))};
  }
  std::vector<ir::Note> rewrites;
  ir::Dim size;
  if (options.rebatch) {
    HYPHA_ASSIGN_OR_RETURN(size, ParseBatchSize(*options.rebatch));
    HYPHA_ASSIGN_OR_RETURN(auto rebatched, pipeline::Rebatch(module, *entry, size, registry));
    module = std::move(rebatched.module);
    rewrites = std::move(rebatched.rewrites);
  }
  HYPHA_ASSIGN_OR_RETURN(Request request, Binder(options, module, *entry).Bind());
  HYPHA_RETURN_IF_ERROR(CheckBatchSize(request, size));
  request.rewrites = std::move(rewrites);
  return request;
}

}  // namespace hypha::cli
