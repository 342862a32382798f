// Works out the type and the value of each input and weight, before any analysis.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/inputs.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "ir/verifier.h"
#include "pipeline/fit.h"
#include "pipeline/pipeline.h"

namespace hypha {
namespace {

// Verifying takes time in proportion to the whole module, so it runs only to explain a fault in the
// parts that this file reads.
absl::StatusOr<ir::GraphId> CheckedEntry(const Module& module, std::string_view name) {
  if (module.source == nullptr || module.entry < ir::kNoGraph ||
      module.entry >= std::ssize(module.graphs)) {
    HYPHA_RETURN_IF_ERROR(ir::Verify(module));
  }
  HYPHA_ASSIGN_OR_RETURN(const ir::GraphId entry, ir::FindEntry(module, name));
  const ir::Graph& graph = module.graphs[entry];
  const auto is_missing = [&](ir::NodeId id) { return id < 0 || id >= std::ssize(module.nodes); };
  if (graph.signature.size() != graph.parameters.size() ||
      std::ranges::any_of(graph.parameters, is_missing)) {
    HYPHA_RETURN_IF_ERROR(ir::Verify(module));
  }
  return entry;
}

Input DeclaredInput(const Module& module, ir::GraphId entry, int position) {
  const ir::Parameter& parameter = module.graphs[entry].signature[position];
  const ir::Node& node = module.nodes[module.graphs[entry].parameters[position]];
  return {.name = parameter.name,
          .location = node.location,
          .position = position,
          .type = pipeline::DeclaredType(node),
          .value = parameter.default_value};
}

Input DeclaredWeight(const Module& module, int position) {
  const ir::Weight& weight = module.weights[position];
  return {.name = weight.name,
          .location = weight.location,
          .is_weight = true,
          .position = position,
          .type = weight.type,
          .value = weight.value ? std::optional(Literal::OfTensor(*weight.value)) : std::nullopt};
}

class SignatureBuilder {
 public:
  SignatureBuilder(const Module& module, ir::GraphId entry) : module_(module), entry_(entry) {
    for (int i = 0; i < std::ssize(module.graphs[entry].parameters); ++i) {
      slots_.push_back({DeclaredInput(module, entry, i)});
    }
    for (int i = 0; i < std::ssize(module.weights); ++i) {
      slots_.push_back({DeclaredWeight(module, i)});
    }
    for (Slot& slot : slots_) by_name_.emplace(slot.input.name, &slot);
  }

  absl::StatusOr<Signature> Build(const Options& options) && {
    HYPHA_RETURN_IF_ERROR(Apply(options));
    for (Slot& slot : slots_) {
      HYPHA_RETURN_IF_ERROR(ConvertValue(slot.input));
      HYPHA_RETURN_IF_ERROR(Reconcile(slot, pipeline::FitsButForNames));
    }
    // This comes before a misfit may replace a type. With x: f32[N] of 2 elements, a y: f32[2*N] of
    // 5 is a mistake in one of them, and no reason to forget that their sizes are tied.
    HYPHA_RETURN_IF_ERROR(ObservedSizes().CheckPlainNames());
    for (Slot& slot : slots_) HYPHA_RETURN_IF_ERROR(Reconcile(slot, pipeline::Fits));

    Signature signature;
    HYPHA_ASSIGN_OR_RETURN(signature.sizes, ObservedSizes().Solve());
    for (Slot& slot : slots_) {
      Input& input = slot.input;
      if (input.is_weight && input.type->kind() != ir::TypeKind::kTensor) {
        return Error(input, "the weight ", input.name, " must be a tensor, not ",
                     input.type->ToShortString());
      }
      (input.is_weight ? signature.weights : signature.inputs).push_back(std::move(input));
    }
    return signature;
  }

 private:
  struct Slot {
    Input input;
    bool is_type_given = false;
    bool is_value_given = false;
    std::optional<Literal> default_value = input.value;

    // A number that fills a tensor stays a number until the run's other inputs give the sizes.
    bool has_whole_value() const {
      return input.value &&
             !(input.type && default_value && pipeline::FillsTensor(*default_value, *input.type) &&
               pipeline::FillsTensor(*input.value, *input.type));
    }
  };

  template <typename... Parts>
  absl::Status Error(const Input& input, const Parts&... parts) const {
    return ir::ErrorAt(*module_.source, input.location, absl::StrCat(parts...));
  }

  absl::StatusOr<Slot*> Find(const std::string& name) {
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    // What is left is the position of a parameter, or a mistake.
    HYPHA_ASSIGN_OR_RETURN(const ir::InputPosition position, ir::FindInput(module_, entry_, name));
    return &slots_[position.index];
  }

  absl::Status Apply(const Options& options) {
    for (const auto& [name, text] : options.types) {
      HYPHA_ASSIGN_OR_RETURN(Slot * slot, Find(name));
      if (std::exchange(slot->is_type_given, true)) {
        return Error(slot->input, slot->input.name, " is given two types");
      }
      HYPHA_ASSIGN_OR_RETURN(slot->input.type, ir::ParseType(text, name));
    }
    for (const auto& [name, value] : options.values) {
      HYPHA_ASSIGN_OR_RETURN(Slot * slot, Find(name));
      if (std::exchange(slot->is_value_given, true)) {
        return Error(slot->input, slot->input.name, " is given two values");
      }
      slot->input.value = value;
    }
    return absl::OkStatus();
  }

  absl::Status ConvertValue(Input& input) const {
    if (!input.value || !input.type) return absl::OkStatus();
    absl::StatusOr<Literal> converted = pipeline::ConvertPlainNumbers(*input.value, *input.type);
    if (!converted.ok()) return Error(input, input.name, ": ", converted.status().message());
    input.value = *std::move(converted);
    return absl::OkStatus();
  }

  // Makes the value fit the type. Of the two, the one that the caller gave wins over the module's.
  absl::Status Reconcile(Slot& slot, bool (*fits)(const Type&, const Type&)) const {
    Input& input = slot.input;
    if (!slot.has_whole_value()) return absl::OkStatus();
    const Type actual = input.value->type();
    if (input.type && fits(actual, *input.type)) return absl::OkStatus();
    if (input.type && !slot.is_value_given) {
      input.value.reset();
    } else if (slot.is_type_given) {
      return Error(input, input.name, " is given the type ", input.type->ToShortString(),
                   " and a value of type ", actual.ToShortString());
    } else {
      input.type = actual;
    }
    return absl::OkStatus();
  }

  pipeline::NamedSizes ObservedSizes() const {
    pipeline::NamedSizes sizes;
    for (const Slot& slot : slots_) {
      const Input& input = slot.input;
      if (slot.has_whole_value()) sizes.Observe(input.name, input.value->type(), *input.type);
    }
    return sizes;
  }

  const Module& module_;
  ir::GraphId entry_;
  std::vector<Slot> slots_;  // The parameters, then the weights.
  absl::flat_hash_map<std::string, Slot*> by_name_;
};

}  // namespace

absl::StatusOr<Signature> SignatureOf(const Module& module, const Options& options) {
  HYPHA_ASSIGN_OR_RETURN(const ir::GraphId entry, CheckedEntry(module, options.entry));
  return SignatureBuilder(module, entry).Build(options);
}

absl::StatusOr<Input> FindInput(const Module& module, std::string_view name,
                                std::string_view entry) {
  HYPHA_ASSIGN_OR_RETURN(const ir::GraphId graph, CheckedEntry(module, entry));
  HYPHA_ASSIGN_OR_RETURN(const ir::InputPosition position, ir::FindInput(module, graph, name));
  return position.is_weight ? DeclaredWeight(module, position.index)
                            : DeclaredInput(module, graph, position.index);
}

}  // namespace hypha
