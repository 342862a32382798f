#include "hypha.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/executable.h"
#include "backend/kernels/standard_kernels.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "ir/limits.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "pipeline/bind.h"
#include "pipeline/exceptions.h"
#include "pipeline/fit.h"
#include "pipeline/ssa/text/printer.h"
#include "pipeline/stages.h"
#include "pipeline/weight_files.h"

namespace hypha {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

backend::KernelRegistry KernelsWith(const std::vector<Primitive>& primitives) {
  backend::KernelRegistry kernels = backend::StandardKernels();
  for (const Primitive& primitive : primitives) {
    kernels.Rename(primitive.name, ops::DisplacedName(primitive.name));
    if (!primitive.kernel) continue;
    kernels.Add(
        {.name = primitive.name, .run = [kernel = primitive.kernel](backend::KernelCall& inner) {
           KernelCall call(inner);
           absl::Status status;
           HYPHA_RETURN_IF_ERROR(pipeline::Catch("its kernel", [&] { status = kernel(call); }));
           return status;
         }});
  }
  return kernels;
}

// The names of a program's weights, which all of its Weights share.
struct WeightNames {
  explicit WeightNames(std::span<const ir::Weight> weights) {
    for (const ir::Weight& weight : weights) {
      positions.emplace(weight.name, list.size());
      list.push_back(weight.name);
    }
  }

  absl::StatusOr<size_t> Find(std::string_view name) const {
    if (const auto found = positions.find(name); found != positions.end()) return found->second;
    return absl::NotFoundError(absl::StrCat("no weight is called ", ir::QuoteString(name)));
  }

  std::vector<std::string> list;
  absl::flat_hash_map<std::string, size_t> positions;
};

// A run takes weights by position, so other names would pair a value with the wrong weight.
absl::Status CheckSameNames(const WeightNames& wanted, const WeightNames& given) {
  if (&wanted == &given || wanted.list == given.list) return absl::OkStatus();
  const auto [ours, theirs] = std::ranges::mismatch(wanted.list, given.list);
  const auto spell = [](auto name, const WeightNames& names) {
    return name == names.list.end() ? "no more weights" : ir::SpellName('%', *name);
  };
  return Invalid("these weights belong to another program: they have ", spell(theirs, given),
                 " where this one has ", spell(ours, wanted));
}

int64_t MaxMemoryOf(const pipeline::RunInterface& interface) {
  return interface.max_memory.value_or(backend::PhysicalMemory());
}

std::optional<ir::Tensor> TensorOrNothing(const backend::Value& value) {
  return value.is_tensor() ? std::optional(backend::ToTensor(value)) : std::nullopt;
}

// Expands each splat into a full tensor once, so that the runs that take it need not.
absl::StatusOr<Literal> WriteOutSplats(const Literal& literal, int64_t max_memory) {
  if (literal.kind() == ir::LiteralKind::kTensor && literal.tensor().is_splat()) {
    HYPHA_ASSIGN_OR_RETURN(const backend::Value value, backend::FromLiteral(literal, max_memory));
    return Literal::OfTensor(backend::ToTensor(value));
  }
  if (literal.kind() != ir::LiteralKind::kTuple) return literal;
  std::vector<Literal> items;
  for (const Literal& item : literal.items()) {
    HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), WriteOutSplats(item, max_memory));
  }
  return Literal::Tuple(std::move(items));
}

Literal DescribeOpaque(const backend::Value& value, std::span<const ir::Weight> weights) {
  if (!value.is_tuple()) {
    if (std::optional<Literal> literal = backend::ToLiteral(value, weights)) return *literal;
    return Literal::String(absl::StrCat("<", value.type().ToShortString(), ">"));
  }
  std::vector<Literal> items;
  for (const backend::Value& item : value.items()) items.push_back(DescribeOpaque(item, weights));
  return Literal::Tuple(std::move(items));
}

}  // namespace

struct Weights::State {
  std::shared_ptr<const WeightNames> names;
  std::vector<backend::Value> values;
};

Weights::Weights(State state) : state_(std::make_unique<State>(std::move(state))) {}
Weights::Weights(const Weights& other) : Weights(*other.state_) {}
Weights::~Weights() = default;

Weights& Weights::operator=(const Weights& other) {
  if (this != &other) *state_ = *other.state_;
  return *this;
}

const std::vector<std::string>& Weights::names() const { return state_->names->list; }

absl::StatusOr<Literal> Weights::Get(std::string_view name) const {
  HYPHA_ASSIGN_OR_RETURN(const size_t index, state_->names->Find(name));
  if (!state_->values[index].is_tensor()) return Invalid("the weight ", name, " has no value");
  return Literal::OfTensor(backend::ToTensor(state_->values[index]));
}

absl::Status Weights::Set(std::string_view name, const Literal& tensor) {
  HYPHA_ASSIGN_OR_RETURN(const size_t index, state_->names->Find(name));
  if (tensor.kind() != ir::LiteralKind::kTensor) {
    return Invalid("the weight ", name, " needs a tensor, not ", tensor.type().ToShortString());
  }
  HYPHA_ASSIGN_OR_RETURN(state_->values[index], backend::FromLiteral(tensor));
  return absl::OkStatus();
}

absl::Status Weights::CopyTo(Module& module) const {
  HYPHA_RETURN_IF_ERROR(CheckSameNames(WeightNames(module.weights), *state_->names));
  std::vector<ir::Weight> weights = module.weights;
  for (size_t i = 0; i < weights.size(); ++i) {
    ir::Weight& weight = weights[i];
    weight.value = TensorOrNothing(state_->values[i]);
    if (weight.value && !pipeline::Fits(weight.value->type(), weight.type)) {
      return Invalid("the weight ", ir::SpellName('%', weight.name), " is ",
                     weight.type.ToShortString(), ", but its value is ",
                     weight.value->type().ToShortString());
    }
  }
  module.weights = std::move(weights);
  return absl::OkStatus();
}

absl::Status Weights::Save(const std::string& folder, PendingFiles* files) const {
  std::vector<ir::Weight> weights;
  for (size_t i = 0; i < names().size(); ++i) {
    weights.push_back({.name = names()[i], .value = TensorOrNothing(state_->values[i])});
  }
  PendingFiles own;
  HYPHA_RETURN_IF_ERROR(pipeline::SaveWeights(weights, folder, files != nullptr ? *files : own));
  return own.Commit();
}

absl::StatusOr<Specialization> Specialize(Analysis analysis) {
  // An embedder's primitive is never element-wise, so the standard kernels decide what is fused.
  HYPHA_ASSIGN_OR_RETURN(
      auto state, pipeline::Specialized::From(std::move(analysis),
                                              backend::FusionTargetOf(backend::StandardKernels())));
  return Specialization(std::move(state));
}

const Module& Specialization::module() const { return state_->module(); }
Statistics Specialization::statistics() const { return state_->statistics(); }

std::string Specialization::PrintSsa(int64_t max_elements) const {
  return ssa::Print(*state_->code(), max_elements);
}

struct Program::State {
  Specialization specialization;
  std::shared_ptr<const pipeline::RunInterface> interface;
  backend::Executable executable;
  std::shared_ptr<const WeightNames> weight_names;
  std::vector<backend::Value> initial_weights;
  double prepare_seconds = 0;
};

absl::StatusOr<Program> Prepare(const Specialization& specialization) {
  const pipeline::Stopwatch stopwatch;
  const pipeline::Specialized& specialized = *specialization.state_;
  const pipeline::RunInterface& interface = *specialized.interface();
  HYPHA_ASSIGN_OR_RETURN(
      backend::Executable executable,
      backend::Executable::Compile(specialized.lowered(), KernelsWith(interface.primitives)));
  HYPHA_ASSIGN_OR_RETURN(
      std::vector<backend::Value> weights,
      backend::WeightValues(interface.weights, *interface.source, MaxMemoryOf(interface)));
  return Program({.specialization = specialization,
                  .interface = specialized.interface(),
                  .executable = std::move(executable),
                  .weight_names = std::make_shared<const WeightNames>(interface.weights),
                  .initial_weights = std::move(weights),
                  .prepare_seconds = stopwatch.seconds()});
}

absl::StatusOr<Program> Compile(Module module, const Options& options) {
  HYPHA_ASSIGN_OR_RETURN(Analysis analysis, Analyze(std::move(module), options));
  HYPHA_ASSIGN_OR_RETURN(const Specialization specialization, Specialize(std::move(analysis)));
  return Prepare(specialization);
}

Program::Program(State state) : state_(std::make_shared<const State>(std::move(state))) {}

const Module& Program::module() const { return state_->specialization.module(); }

Weights Program::InitialWeights() const {
  return Weights(Weights::State{state_->weight_names, state_->initial_weights});
}

Statistics Program::statistics() const {
  Statistics statistics = state_->specialization.statistics();
  statistics.compile_seconds += state_->prepare_seconds;
  return statistics;
}

absl::StatusOr<std::vector<Literal>> Program::Bind(const NamedValues& named,
                                                   const std::vector<Literal>& first) const {
  const pipeline::RunInterface& interface = *state_->interface;
  HYPHA_ASSIGN_OR_RETURN(std::vector<Literal> inputs,
                         pipeline::BindInputs(interface, named, first));
  for (Literal& input : inputs) {
    HYPHA_ASSIGN_OR_RETURN(input, WriteOutSplats(input, MaxMemoryOf(interface)));
  }
  return inputs;
}

absl::StatusOr<Literal> Program::Run(const std::vector<Literal>& inputs,
                                     const RunOptions& options) const {
  Weights weights = InitialWeights();
  return Run(inputs, weights, options);
}

absl::StatusOr<Literal> Program::Run(const std::vector<Literal>& inputs, Weights& weights,
                                     const RunOptions& options) const {
  const pipeline::RunInterface& interface = *state_->interface;
  if (inputs.size() < interface.inputs.size()) {
    HYPHA_ASSIGN_OR_RETURN(const std::vector<Literal> all,
                           pipeline::WithDefaults(interface, inputs));
    return Run(all, weights, options);
  }
  HYPHA_RETURN_IF_ERROR(CheckSameNames(*state_->weight_names, *weights.state_->names));
  HYPHA_RETURN_IF_ERROR(pipeline::CheckConstants(interface, inputs));
  const int64_t max_memory = options.max_memory.value_or(backend::PhysicalMemory());
  HYPHA_ASSIGN_OR_RETURN(const std::vector<backend::Value> values,
                         backend::InputValues(inputs, max_memory));
  HYPHA_ASSIGN_OR_RETURN(const backend::Value result,
                         state_->executable.Run(values, weights.state_->values, options));
  std::optional<Literal> literal = backend::ToLiteral(result, interface.weights);
  if (literal) return *std::move(literal);
  if (interface.allow_opaque_results) return DescribeOpaque(result, interface.weights);
  return Invalid("the result, of type ", result.type().ToShortString(),
                 ", cannot leave the program: return scalars, tensors and tuples of them");
}

absl::StatusOr<Literal> Borrow(DType dtype, std::span<const std::byte> bytes,
                               std::vector<int64_t> sizes) {
  const size_t width = ir::ByteSize(dtype);
  const std::optional<int64_t> count = ir::CheckedElementCount(sizes);
  if (!count || sizes.size() > ir::kMaxRank || *count * width != bytes.size()) {
    return Invalid("a buffer of ", bytes.size() / width, " elements cannot hold a tensor of type ",
                   ir::DTypeName(dtype), "[", absl::StrJoin(sizes, ","), "]");
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % width != 0) {
    return Invalid("a buffer of ", ir::DTypeName(dtype), " must be aligned to ", width, " bytes");
  }
  if (dtype == DType::kBool &&
      std::ranges::any_of(bytes, [](std::byte b) { return b > std::byte{1}; })) {
    return Invalid("each byte in a buffer of bool must be 0 or 1");
  }
  return Literal::OfTensor(ir::Tensor(dtype, std::move(sizes), bytes, nullptr));
}

absl::StatusOr<std::span<const std::byte>> Elements(DType dtype, const Literal& tensor) {
  if (tensor.kind() != ir::LiteralKind::kTensor || tensor.dtype() != dtype) {
    return Invalid("expected a tensor of ", ir::DTypeName(dtype), ", but this is ",
                   tensor.type().ToShortString());
  }
  if (tensor.tensor().is_splat()) {
    return Invalid("this tensor stores one element for all: read it with Tensor::DoubleAt");
  }
  return tensor.tensor().bytes();
}

}  // namespace hypha
