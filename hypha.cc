#include "hypha.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/heap.h"
#include "backend/literals.h"
#include "backend/standard_kernels.h"
#include "ir/inputs.h"
#include "ir/limits.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/verifier.h"

namespace hypha {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::StatusOr<pipeline::AnalysisOptions> ResolveNames(const Module& module,
                                                       const CompileOptions& options) {
  HYPHA_RETURN_IF_ERROR(ir::Verify(module));
  pipeline::AnalysisOptions resolved;
  HYPHA_ASSIGN_OR_RETURN(resolved.entry, ir::FindEntry(module, options.entry));
  for (const auto& [name, text] : options.types) {
    HYPHA_ASSIGN_OR_RETURN(const auto input, ir::FindInput(module, resolved.entry, name));
    HYPHA_ASSIGN_OR_RETURN(ir::Type type, ir::ParseType(text, name));
    if (input.is_weight && type.kind() != ir::TypeKind::kTensor) {
      return Invalid("the weight ", name, " needs a tensor type, not ", text);
    }
    (input.is_weight ? resolved.weight_types : resolved.input_types)[input.index] = std::move(type);
  }
  for (const auto& [name, value] : options.constants) {
    HYPHA_ASSIGN_OR_RETURN(const auto input, ir::FindInput(module, resolved.entry, name));
    if (input.is_weight) return Invalid(name, " is a weight, and only an input can be a constant");
    resolved.input_constants[input.index] = value;
  }
  return resolved;
}

absl::StatusOr<size_t> FindWeight(const Module& module, std::string_view name) {
  const auto found = std::ranges::find(module.weights, name, &ir::Weight::name);
  if (found != module.weights.end()) return found - module.weights.begin();
  return absl::NotFoundError(absl::StrCat("no weight is called ", ir::QuoteString(name)));
}

}  // namespace

Primitives::Primitives() : rules_(ops::StandardRegistry()), kernels_(backend::StandardKernels()) {}

absl::Status Primitives::Add(ops::Primitive primitive, backend::Kernel kernel) {
  const std::string& name = primitive.name;
  if (!ir::IsWord(name) || ir::IsReservedWord(name)) {
    return Invalid(ir::QuoteString(name), " cannot name a primitive: use a word such as Swish");
  }
  if (rules_.Find(name) != nullptr || kernels_.Find(name) != nullptr) {
    return absl::AlreadyExistsError(absl::StrCat("there is already a primitive called ", name));
  }
  if (!primitive.infer) return Invalid(name, " needs an inference rule: set `infer`");
  if (!kernel.run && !kernel.plan) return Invalid(name, " needs a kernel: set `run` or `plan`");
  kernel.name = name;
  kernels_.Add(std::move(kernel));
  rules_.Add(std::move(primitive));
  return absl::OkStatus();
}

absl::StatusOr<Literal> Weights::Get(std::string_view name) const {
  HYPHA_ASSIGN_OR_RETURN(const size_t index, FindWeight(program_.module(), name));
  if (!values_[index].is_tensor()) return Invalid("the weight ", name, " has no value");
  return Literal::OfTensor(backend::ToTensor(values_[index]));
}

absl::Status Weights::Set(std::string_view name, const Literal& tensor) {
  HYPHA_ASSIGN_OR_RETURN(const size_t index, FindWeight(program_.module(), name));
  if (tensor.kind() != ir::LiteralKind::kTensor) {
    return Invalid("the weight ", name, " needs a tensor, not ", tensor.type().ToShortString());
  }
  HYPHA_ASSIGN_OR_RETURN(values_[index], backend::FromLiteral(tensor));
  return absl::OkStatus();
}

Program::Program(backend::Program program, std::vector<backend::Value> weights,
                 std::map<int, Literal> constants)
    : initial_(std::move(program)), constants_(std::move(constants)) {
  initial_.values_ = std::move(weights);
}

absl::StatusOr<Literal> Program::Run(const std::vector<Literal>& inputs,
                                     const RunOptions& options) const {
  Weights weights = initial_;
  return Run(inputs, weights, options);
}

absl::StatusOr<Literal> Program::Run(const std::vector<Literal>& inputs, Weights& weights,
                                     const RunOptions& options) const {
  for (const auto& [position, constant] : constants_) {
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
                         initial_.program_.Run(values, weights.values_, options));
  std::optional<Literal> literal = backend::ToLiteral(result, module().weights);
  if (literal) return *std::move(literal);
  return Invalid("the result, of type ", result.type().ToShortString(),
                 ", cannot leave the program: return scalars, tensors and tuples of them");
}

absl::StatusOr<Analysis> Analyze(Module module, const CompileOptions& options) {
  HYPHA_ASSIGN_OR_RETURN(const auto resolved, ResolveNames(module, options));
  return pipeline::Analyze(std::make_shared<const Module>(std::move(module)),
                           options.primitives.rules(), resolved);
}

absl::StatusOr<Program> Compile(Module module, const CompileOptions& options) {
  const Primitives& primitives = options.primitives;
  HYPHA_ASSIGN_OR_RETURN(auto resolved, ResolveNames(module, options));
  HYPHA_ASSIGN_OR_RETURN(Analysis analysis,
                         pipeline::Analyze(std::make_shared<const Module>(std::move(module)),
                                           primitives.rules(), resolved));
  HYPHA_ASSIGN_OR_RETURN(Module specialized, analysis.Compile());
  HYPHA_ASSIGN_OR_RETURN(auto weights,
                         backend::WeightValues(specialized, backend::PhysicalMemory()));
  HYPHA_ASSIGN_OR_RETURN(
      backend::Program program,
      backend::Program::Compile(std::make_shared<const Module>(std::move(specialized)),
                                primitives.rules(), primitives.kernels(), analysis.conditions()));
  return Program(std::move(program), std::move(weights), std::move(resolved.input_constants));
}

absl::StatusOr<Literal> Borrow(ir::DType dtype, std::span<const std::byte> bytes,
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
  return Literal::OfTensor(ir::Tensor(dtype, std::move(sizes), bytes, nullptr));
}

absl::StatusOr<std::span<const std::byte>> Elements(ir::DType dtype, const Literal& tensor) {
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
