// Defines the methods of Importer that read a graph: its inputs, initializers and outputs.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/onnx/dtypes.h"
#include "ir/onnx/importer.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/verifier.h"

namespace hypha::ir::onnx {
namespace {

constexpr int64_t kNewestOpset = 29;
constexpr int64_t kNewestMlOpset = 5;
// Before this version of the format, every initializer had to be listed as an input too.
constexpr int64_t kFirstVersionWithDefaults = 4;

}  // namespace

Importer::Importer(Container& container, const std::string& path, CompositeFinder find)
    : container_(container),
      find_(find),
      source_(std::make_shared<Source>(Source{.path = path})),
      problems_(*source_),
      none_(builder_.AddLiteral(Literal())) {
  builder_.module().source = source_;
}

absl::StatusOr<Module> Importer::Run() && {
  const proto::Model& model = container_.model();
  const Location location = AddPlace(absl::StrCat("graph ", QuoteString(model.graph().name())));
  for (const proto::Function& function : model.functions()) {
    if (!functions_
             .try_emplace({DomainNamed(function.domain()), function.name(), function.overload()},
                          &function)
             .second) {
      problems_.AddError(location, absl::StrCat("the function ", QuoteString(function.name()),
                                                " is defined twice"));
    }
  }
  const Frame frame = FrameOf(model.opset_import(), location);
  Scope scope = {.frame = &frame};
  const Site site(builder_, builder_.AddGraph("main", kNoGraph, location), location);
  builder_.module().entry = site.graph();
  ReadInputs(scope, site);
  ReadInitializers(model.graph(), scope, site);
  ReadNodes(model.graph().node(), scope, site);

  Operands outputs = ReadOutputs(model.graph(), scope, site);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const std::string& name = model.graph().output(i).name();
    builder_.module().output_names.push_back(name);
    if (outputs[i].kind == OperandKind::kNode && builder_.node(outputs[i]).name == name) continue;
    outputs[i] = site.Call("Identity", {outputs[i]});
    builder_.node(outputs[i]).name = name;
  }
  site.Return(outputs.size() == 1 ? outputs.front() : site.Tuple(outputs));
  HYPHA_RETURN_IF_ERROR(problems_.ToStatus());
  HYPHA_RETURN_IF_ERROR(Verify(builder_.module()));
  return std::move(builder_).Finish();
}

Location Importer::AddPlace(std::string place) {
  source_->nodes.push_back(std::move(place));
  return {static_cast<uint32_t>(source_->nodes.size() - 1)};
}

Frame Importer::FrameOf(const OperatorSets& imports, Location location) {
  Frame frame;
  for (const proto::OperatorSet& import : imports) {
    const std::string_view domain = DomainNamed(import.domain());
    const int64_t newest = domain.empty()           ? kNewestOpset
                           : domain == "ai.onnx.ml" ? kNewestMlOpset
                                                    : INT64_MAX;
    if (import.version() > newest) {
      problems_.AddUnsupported(
          location, absl::StrCat("opset ", import.version(), domain.empty() ? "" : " of ", domain,
                                 " (the newest is ", newest, ")"));
    }
    // A domain that is listed twice has the higher version.
    frame.opsets[domain] = std::max(frame.opsets[domain], import.version());
  }
  return frame;
}

void Importer::Define(Scope& scope, std::string_view name, Operand value, Location location) {
  if (name.empty()) return;
  if (!scope.values.emplace(name, value).second) {
    problems_.AddError(location,
                       absl::StrCat("the value ", QuoteString(name), " is defined twice"));
  }
  if (value.kind == OperandKind::kNode && builder_.node(value).name.empty()) {
    builder_.node(value).name = name;
  }
}

Operand Importer::Find(const Scope& scope, std::string_view name, Location location) {
  if (name.empty()) return none_;
  if (const std::optional<Operand> value = scope.Find(name)) return *value;
  problems_.AddError(location, absl::StrCat("the value ", QuoteString(name),
                                            " is never defined, or is computed from itself"));
  return none_;
}

// An input that has an initializer of floats is left to ReadInitializers. One with any other
// initializer comes after the plain inputs, and has that value as its default.
void Importer::ReadInputs(Scope& scope, const Site& site) {
  const proto::Model& model = container_.model();
  absl::flat_hash_map<std::string_view, const proto::Tensor*> initializers;
  for (const proto::Tensor& tensor : model.graph().initializer()) {
    initializers.emplace(tensor.name(), &tensor);
  }
  for (const proto::SparseTensor& tensor : model.graph().sparse_initializer()) {
    initializers.emplace(tensor.values().name(), nullptr);
  }
  std::vector<const proto::ValueInfo*> inputs;
  for (const proto::ValueInfo& input : model.graph().input()) {
    if (!initializers.contains(input.name())) inputs.push_back(&input);
  }
  for (const proto::ValueInfo& input : model.graph().input()) {
    const auto found = initializers.find(input.name());
    if (found == initializers.end() || found->second == nullptr) continue;
    const std::optional<DType> dtype = DTypeNumbered(found->second->data_type());
    if (model.ir_version() >= kFirstVersionWithDefaults && dtype && !IsFloat(*dtype)) {
      inputs.push_back(&input);
    }
  }

  named_sizes_ = NameSizes(inputs);
  for (const proto::ValueInfo* input : inputs) {
    const Location location = AddPlace(absl::StrCat("input ", QuoteString(input->name())));
    absl::StatusOr<Type> type = DecodeType(input->type(), named_sizes_);
    if (!type.ok()) problems_.Add(location, type.status());
    Parameter parameter(input->name(), std::nullopt);
    const auto initializer = initializers.find(input->name());
    if (initializer != initializers.end()) {
      std::optional<Tensor> value = ReadInitializer(*initializer->second, location);
      if (value) parameter.default_value = Literal::OfTensor(*std::move(value));
    }
    const Operand value =
        builder_.AddParameter(site.graph(), std::move(parameter),
                              {TypeRole::kDeclared, std::move(type).value_or(Type())}, location);
    Define(scope, input->name(), value, location);
    if (const Type& declared = builder_.node(value).annotation.type;
        declared.kind() == TypeKind::kTensor) {
      const Operand dtype = site.Constant(Literal::OfDType(declared.dtype()));
      site.At(location).Call("onnx.Cast.expect", {value, dtype});
    }
    weight_names_.emplace(input->name(), 0);
    if (initializer != initializers.end()) decoded_.emplace(initializer->second, value);
    int axis = 0;
    for (const proto::Shape::Dimension& size : input->type().tensor_type().shape().dim()) {
      if (named_sizes_.contains(size.dim_param())) {
        size_origins_.try_emplace(size.dim_param(), value, axis);
      }
      ++axis;
    }
  }
}

std::optional<Tensor> Importer::ReadInitializer(const proto::Tensor& tensor, Location location) {
  absl::StatusOr<Tensor> value = DecodeTensor(tensor, container_);
  if (value.ok()) return *std::move(value);
  problems_.Add(location, value.status());
  return std::nullopt;
}

// Names are unique only within a graph and those around it, but weights share one namespace.
Operand Importer::AddWeight(std::string name, Tensor value, Location location) {
  for (const std::string stem = name; !weight_names_.emplace(name, 0).second;) {
    name = absl::StrCat(stem, ".", ++weight_names_[stem]);
  }
  Type type = value.type();
  return builder_.AddWeight({.name = std::move(name),
                             .type = std::move(type),
                             .value = std::move(value),
                             .location = location});
}

void Importer::ReadInitializers(const proto::Graph& graph, Scope& scope, const Site& site) {
  // Analysis knows nothing of a weight's value, so these stay constants.
  const absl::flat_hash_set<std::string_view> deciding = FloatsThatDecideShapes(graph.node());
  for (const proto::Tensor& tensor : graph.initializer()) {
    const Location location = AddPlace(absl::StrCat("initializer ", QuoteString(tensor.name())));
    const auto [known, is_new] = decoded_.emplace(&tensor, none_);
    if (!is_new && known->second.kind == OperandKind::kNode) continue;  // An input's default.
    std::optional<Tensor> value = is_new ? ReadInitializer(tensor, location) : std::nullopt;
    if (value) {
      known->second = IsFloat(value->dtype()) && !deciding.contains(tensor.name())
                          ? AddWeight(tensor.name(), *std::move(value), location)
                          : site.Constant(Literal::OfTensor(*std::move(value)));
    }
    Define(scope, tensor.name(), known->second, location);
  }
  for (const proto::SparseTensor& tensor : graph.sparse_initializer()) {
    const std::string& name = tensor.values().name();
    const Site own = site.At(AddPlace(absl::StrCat("initializer ", QuoteString(name))));
    const auto [known, is_new] = decoded_.emplace(&tensor, none_);
    if (is_new) {
      const absl::StatusOr<Literal> parts = DecodeSparseTensor(tensor, container_);
      if (!parts.ok()) problems_.Add(own.location(), parts.status());
      known->second = own.Constant(parts.value_or(Literal()));
    }
    Define(scope, name, own.Call("onnx.Constant.sparse", {known->second}), own.location());
  }
}

void Importer::ReadNodes(const Nodes& nodes, Scope& scope, const Site& site) {
  for (const proto::Node* node : InOrderOfUse(nodes)) ReadNode(*node, scope, site);
}

Operands Importer::ReadOutputs(const proto::Graph& graph, const Scope& scope, const Site& site) {
  Operands outputs;
  for (const proto::ValueInfo& output : graph.output()) {
    if (output.name().empty()) problems_.AddError(site.location(), "an output has no name");
    outputs.push_back(Find(scope, output.name(), site.location()));
  }
  return outputs;
}

}  // namespace hypha::ir::onnx
