#include "pipeline/options.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/inputs.h"
#include "ir/limits.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "ir/verifier.h"
#include "ops/definition/call.h"
#include "ops/definition/concrete.h"
#include "ops/definition/gradient_builder.h"
#include "pipeline/exceptions.h"
#include "pipeline/fit.h"

namespace hypha::pipeline {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// A run shows a rule only these constants, so analysis must not let it rely on others.
bool IsOption(const Literal& literal) {
  if (literal.kind() == ir::LiteralKind::kTuple)
    return std::ranges::all_of(literal.items(), IsOption);
  return literal.kind() != ir::LiteralKind::kTensor ||
         ops::IsOptionTensor(literal.dtype(), literal.tensor().element_count());
}

bool CanBeAllocated(const Type& type) {
  if (type.kind() != ir::TypeKind::kTensor) return type.kind() == ir::TypeKind::kScalar;
  std::vector<int64_t> sizes;
  for (const ir::Dim& size : type.shape().dims()) {
    sizes.push_back(size.is_constant() ? size.value() : 1);
  }
  return sizes.size() <= ir::kMaxRank && ir::CheckedElementCount(sizes).has_value();
}

ops::Value Infer(const Primitive& primitive, ops::Call& call) {
  std::vector<Argument> arguments;
  for (const ops::Value value : call.arguments()) {
    arguments.push_back({.type = value.type()});
    if (value.constant() && IsOption(*value.constant()))
      arguments.back().constant = value.constant();
  }
  absl::StatusOr<Type> type;
  const absl::Status thrown = Catch("its rule", [&] { type = primitive.infer(arguments); });
  if (!thrown.ok()) type = thrown;
  if (!type.ok()) {
    std::vector<int> blamed(call.size());
    std::iota(blamed.begin(), blamed.end(), 0);
    return call.Fail(type.status().message(), std::move(blamed));
  }
  const bool is_tuple = type->kind() == ir::TypeKind::kTuple;
  if (!std::ranges::all_of(is_tuple ? std::span(type->items()) : std::span(&*type, 1),
                           CanBeAllocated)) {
    return call.Fail(absl::StrCat("its rule gives ", type->ToShortString(),
                                  ", which is no valid scalar, tensor or tuple of these"));
  }
  return call.lattice().FromType(*type);
}

// The compiler and the gradients rely on these, so an embedder cannot have their names. Any other
// standard primitive gives way to an embedder's. Add no name here: a program that already has a
// primitive of that name would stop working.
constexpr std::string_view kReservedNames =
    " Abs Add AddN AddRows ApplyMomentum Argmax Assert Assign AssignAdd AssignSub AvgPool "
    "AvgPoolGrad BatchMatMul BatchNorm BiasAdd BroadcastGradientArgs BroadcastTo Cast CeLU "
    "Concat ControlDepend Conv2D Conv2DBackpropFilter Conv2DBackpropInput Cos Depend "
    "DictGetItem Div Embed EnvAdd EnvGetItem EnvHas EnvOf EnvSetItem Equal Erf Exp ExpandDims "
    "Fill Flatten FloorDiv Gather GeLU GetRefKey GetRefOrigin GetRefValue Grad Greater "
    "GreaterEqual HyperMap Identity J Jinv LSTM LSTMDerivative LayerNorm Less LessEqual Load "
    "Log LogSoftmax LogicalAnd LogicalNot LogicalOr MakeDict MakeKey MakeRef MakeRefKey "
    "MakeTuple MatMul MaxPool MaxPoolGrad MaxPoolGradGrad Maximum Minimum Mod Mul Neg NewEnv "
    "NoGradient NonZero NotEqual OneHot OnesLike Pad Partial Pow Range Rank ReLU ReLU6 "
    "ReduceMax ReduceMean ReduceMin ReduceProd ReduceProdDerivative ReduceSum RefToEmbed "
    "Requires Reshape Rsqrt ScalarToTensor ScatterAdd Select Shape ShapeToTensor Sigmoid Sin "
    "Size Slice Softmax SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Split "
    "Sqrt Square Squeeze Stack StateSetItem StopGradient StridedSlice StridedSliceGrad Sub "
    "Switch SwitchLayer Tanh TensorToScalar Tile Transpose TupleGetItem TupleLen TupleSetItem "
    "Unreachable UnsortedSegmentSum UpdateState ZerosLike ";

ops::Registry StandardRegistryGivingWayTo(const std::vector<Primitive>& primitives) {
  ops::Registry standard = ops::StandardRegistry();
  if (primitives.empty()) return standard;
  ops::Registry kept;
  for (const ops::Primitive* primitive : standard.All()) {
    ops::Primitive copy = *primitive;
    if (!absl::StrContains(kReservedNames, absl::StrCat(" ", copy.name, " ")) &&
        std::ranges::count(primitives, copy.name, &Primitive::name) > 0) {
      copy.name = ops::DisplacedName(copy.name);
      copy.id = ops::PrimitiveId::kOther;
    }
    kept.Add(std::move(copy));
  }
  return kept;
}

absl::Status CheckPrimitive(const Primitive& primitive, const ops::Registry& registry) {
  const std::string& name = primitive.name;
  if (!ir::IsWord(name) || ir::IsReservedWord(name)) {
    return Invalid(ir::QuoteString(name), " cannot name a primitive: use a word such as Swish");
  }
  if (registry.Find(name) != nullptr) {
    return absl::AlreadyExistsError(absl::StrCat("there is already a primitive called ", name));
  }
  if (!primitive.infer) return Invalid(name, " needs an inference rule: set `infer`");
  std::set<std::string> names;
  for (const ir::Parameter& parameter : primitive.parameters) {
    if (!names.insert(parameter.name).second) {
      return Invalid(name, " has two parameters called ", ir::QuoteString(parameter.name));
    }
    const bool is_final_rest =
        parameter.kind == ir::ParameterKind::kRest && &parameter == &primitive.parameters.back();
    if (parameter.kind != ir::ParameterKind::kPlain && !is_final_rest) {
      return Invalid("the parameter ", ir::QuoteString(parameter.name), " of ", name,
                     " must be plain, or else be the last and take the rest");
    }
  }
  return absl::OkStatus();
}

ops::Primitive Adapt(const Primitive& primitive) {
  ops::Primitive adapted = {
      .name = primitive.name,
      .params = primitive.parameters,
      .infer = [primitive](ops::Call& call) { return Infer(primitive, call); },
      .is_custom = true};
  if (primitive.gradient) {
    adapted.gradient = [rule = primitive.gradient](ops::GradientBuilder& builder) {
      Gradient gradient(builder);
      const absl::Status thrown = Catch("its gradient rule", [&] { rule(gradient); });
      if (!thrown.ok()) builder.Refuse(std::string(thrown.message()));
    };
  }
  return adapted;
}

absl::StatusOr<AnalysisOptions> ResolveNames(const ir::Module& module, const Options& options) {
  AnalysisOptions resolved = {.max_call_depth = options.max_call_depth};
  HYPHA_ASSIGN_OR_RETURN(resolved.entry, ir::FindEntry(module, options.entry));
  for (const auto& [name, text] : options.types) {
    HYPHA_ASSIGN_OR_RETURN(const auto input, ir::FindInput(module, resolved.entry, name));
    HYPHA_ASSIGN_OR_RETURN(Type type, ir::ParseType(text, name));
    (input.is_weight ? resolved.weight_types : resolved.input_types)[input.index] = std::move(type);
  }
  for (const auto& [name, value] : options.constants) {
    HYPHA_ASSIGN_OR_RETURN(const auto input, ir::FindInput(module, resolved.entry, name));
    if (input.is_weight) return Invalid(name, " is a weight, and only an input can be a constant");
    resolved.input_constants[input.index] = value;
  }
  return resolved;
}

absl::Status ApplyValues(const Options& options, ir::Module& module, AnalysisOptions& resolved) {
  HYPHA_ASSIGN_OR_RETURN(const Signature signature, SignatureOf(module, options));
  for (const Input& input : signature.inputs) {
    const ir::NodeId node = module.graphs[resolved.entry].parameters[input.position];
    if (input.type && input.type != DeclaredType(module.nodes[node])) {
      resolved.input_types[input.position] = *input.type;
    }
  }
  for (const Input& input : signature.weights) {
    ir::Weight& weight = module.weights[input.position];
    weight.type = *input.type;
    weight.value = input.value ? std::optional(input.value->tensor()) : std::nullopt;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ops::Registry> RegistryWith(const std::vector<Primitive>& primitives) {
  ops::Registry registry = StandardRegistryGivingWayTo(primitives);
  for (const Primitive& primitive : primitives) {
    HYPHA_RETURN_IF_ERROR(CheckPrimitive(primitive, registry));
    registry.Add(Adapt(primitive));
  }
  return registry;
}

absl::StatusOr<AnalysisOptions> ApplyOptions(const Options& options, ir::Module& module) {
  HYPHA_RETURN_IF_ERROR(ir::Verify(module));
  HYPHA_ASSIGN_OR_RETURN(AnalysisOptions resolved, ResolveNames(module, options));
  if (!options.values.empty()) HYPHA_RETURN_IF_ERROR(ApplyValues(options, module, resolved));
  return resolved;
}

}  // namespace hypha::pipeline
