#include "hypha.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>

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
#include "pipeline/driver.h"
#include "pipeline/options.h"

namespace hypha {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

backend::KernelRegistry KernelsWith(const std::vector<Primitive>& primitives) {
  backend::KernelRegistry kernels = backend::StandardKernels();
  for (const Primitive& primitive : primitives) {
    if (!primitive.kernel) continue;
    kernels.Add(
        {.name = primitive.name, .run = [kernel = primitive.kernel](backend::KernelCall& inner) {
           KernelCall call(inner);
           return kernel(call);
         }});
  }
  return kernels;
}

absl::StatusOr<size_t> FindWeight(const Module& module, std::string_view name) {
  const auto found = std::ranges::find(module.weights, name, &ir::Weight::name);
  if (found != module.weights.end()) return found - module.weights.begin();
  return absl::NotFoundError(absl::StrCat("no weight is called ", ir::QuoteString(name)));
}

}  // namespace

struct Weights::State {
  backend::Executable program;  // Its module names the weights.
  std::vector<backend::Value> values;
};

Weights::Weights(State state) : state_(std::make_unique<State>(std::move(state))) {}
Weights::Weights(const Weights& other) : Weights(*other.state_) {}
Weights::~Weights() = default;

Weights& Weights::operator=(const Weights& other) {
  if (this != &other) *state_ = *other.state_;
  return *this;
}

absl::StatusOr<Literal> Weights::Get(std::string_view name) const {
  HYPHA_ASSIGN_OR_RETURN(const size_t index, FindWeight(state_->program.module(), name));
  if (!state_->values[index].is_tensor()) return Invalid("the weight ", name, " has no value");
  return Literal::OfTensor(backend::ToTensor(state_->values[index]));
}

absl::Status Weights::Set(std::string_view name, const Literal& tensor) {
  HYPHA_ASSIGN_OR_RETURN(const size_t index, FindWeight(state_->program.module(), name));
  if (tensor.kind() != ir::LiteralKind::kTensor) {
    return Invalid("the weight ", name, " needs a tensor, not ", tensor.type().ToShortString());
  }
  HYPHA_ASSIGN_OR_RETURN(state_->values[index], backend::FromLiteral(tensor));
  return absl::OkStatus();
}

struct Program::State {
  backend::Executable program;
  std::vector<backend::Value> initial_weights;
  std::map<int, Literal> constants;  // By the position of an input.
};

Program::Program(State state) : state_(std::make_shared<const State>(std::move(state))) {}

const Module& Program::module() const { return state_->program.module(); }

Weights Program::InitialWeights() const {
  return Weights(Weights::State{state_->program, state_->initial_weights});
}

absl::StatusOr<Literal> Program::Run(const std::vector<Literal>& inputs,
                                     const RunOptions& options) const {
  Weights weights = InitialWeights();
  return Run(inputs, weights, options);
}

absl::StatusOr<Literal> Program::Run(const std::vector<Literal>& inputs, Weights& weights,
                                     const RunOptions& options) const {
  for (const auto& [position, constant] : state_->constants) {
    if (position < std::ssize(inputs) && inputs[position] != constant) {
      constexpr int kElementsShown = 16;
      return Invalid("input ", position, " was compiled as the constant ",
                     constant.ToString(kElementsShown), " but is ",
                     inputs[position].ToString(kElementsShown));
    }
  }
  const int64_t max_memory = options.max_memory.value_or(backend::PhysicalMemory());
  HYPHA_ASSIGN_OR_RETURN(const std::vector<backend::Value> values,
                         backend::InputValues(inputs, max_memory));
  HYPHA_ASSIGN_OR_RETURN(const backend::Value result,
                         state_->program.Run(values, weights.state_->values, options));
  std::optional<Literal> literal = backend::ToLiteral(result, module().weights);
  if (literal) return *std::move(literal);
  return Invalid("the result, of type ", result.type().ToShortString(),
                 ", cannot leave the program: return scalars, tensors and tuples of them");
}

absl::StatusOr<Program> Compile(Module module, const Options& options) {
  HYPHA_ASSIGN_OR_RETURN(auto resolved, pipeline::ResolveOptions(module, options));
  HYPHA_ASSIGN_OR_RETURN(pipeline::Analysis analysis,
                         pipeline::Analyze(std::make_shared<const Module>(std::move(module)),
                                           resolved.registry, resolved.analysis));
  HYPHA_ASSIGN_OR_RETURN(Module specialized, analysis.Compile());
  HYPHA_ASSIGN_OR_RETURN(auto weights,
                         backend::WeightValues(specialized, backend::PhysicalMemory()));
  HYPHA_ASSIGN_OR_RETURN(
      backend::Executable program,
      backend::Executable::Compile(std::make_shared<const Module>(std::move(specialized)),
                                   resolved.registry, KernelsWith(options.primitives),
                                   analysis.conditions()));
  return Program(Program::State{std::move(program), std::move(weights),
                                std::move(resolved.analysis.input_constants)});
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
