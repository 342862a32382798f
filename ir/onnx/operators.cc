// Defines the methods of Importer that turn a node into a call of a composite, or into the nodes of
// one of the model's functions.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ir/limits.h"
#include "ir/onnx/importer.h"
#include "ir/spelling.h"

namespace hypha::ir::onnx {
namespace {

std::string OperatorName(const proto::Node& node) {
  const std::string_view domain = DomainNamed(node.domain());
  return SpellWord(absl::StrCat(domain, domain.empty() ? "" : ".", node.op_type()));
}

// The composite that would serve an operator, or an empty string. A name with a dot in it is a part
// of an operator, which a file may not call.
std::string CompositeName(std::string_view domain, std::string_view op) {
  if (!std::ranges::all_of(op, absl::ascii_isalnum)) return "";
  if (domain.empty()) return absl::StrCat("onnx.", op);
  return domain == "ai.onnx.ml" ? absl::StrCat("onnx_ml.", op) : "";
}

bool Has(std::span<const Parameter> signature, std::string_view name) {
  return std::ranges::count(signature, name, &Parameter::name) > 0;
}

// The reader gives these parameters their values, and a file cannot.
bool IsFilledByReader(std::string_view name) {
  return name == "inputs" || name == "outputs" || name == "opset" || name == "key";
}

// Counts the outputs up to the last that has a name. All those of Split count, since their number
// says how many parts it makes.
int UsedOutputCount(const proto::Node& node) {
  int count = node.output_size();
  while (count > 1 && node.output(count - 1).empty() && node.op_type() != "Split") --count;
  return count;
}

}  // namespace

Operands Importer::Fail(Call& call, std::string_view problem) {
  problems_.AddError(call.site.location(), absl::StrCat(OperatorName(call.node), " ", problem));
  call.attributes.clear();
  return Operands(call.node.output_size(), none_);
}

void Importer::ReadNode(const proto::Node& node, Scope& scope, const Site& site) {
  const std::string& label =
      node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
  const Location location = AddPlace(absl::StrCat("node ", QuoteString(label), scope.frame->place));
  Call call = {.node = node, .site = site.At(location), .domain = DomainNamed(node.domain())};
  if (!open_functions_.empty()) {
    // The text of a place takes memory too.
    constexpr int kBytesInPart = 32;
    inlined_parts_ += 1 + node.input_size() + node.output_size() + node.attribute_size() +
                      std::ssize(source_->nodes.back()) / kBytesInPart;
  }
  const auto opset = scope.frame->opsets.find(call.domain);
  if (opset != scope.frame->opsets.end()) call.opset = opset->second;
  int input_count = node.input_size();
  while (input_count > 0 && node.input(input_count - 1).empty()) --input_count;
  for (int i = 0; i < input_count; ++i) call.inputs.push_back(Find(scope, node.input(i), location));
  call.attributes = ReadAttributes(node, scope, location);

  Operands outputs = ReadOperator(call);
  for (const auto& [name, attribute] : call.attributes) {
    problems_.AddUnsupported(
        location, absl::StrCat("the attribute ", SpellWord(name), " of ", OperatorName(node)));
  }
  if (std::ssize(outputs) < UsedOutputCount(node)) {
    Fail(call, absl::StrCat("gives ", CountOf(std::ssize(outputs), "output"),
                            ", but the node lists ", node.output_size()));
  }
  outputs.resize(node.output_size(), none_);
  for (int i = 0; i < node.output_size(); ++i) Define(scope, node.output(i), outputs[i], location);
}

Attributes Importer::ReadAttributes(const proto::Node& node, const Scope& scope,
                                    Location location) {
  Attributes attributes;
  for (const proto::Attribute& written : node.attribute()) {
    Attribute attribute = {&written, &scope};
    if (!written.ref_attr_name().empty()) {
      if (open_functions_.empty()) {
        problems_.AddError(location, "only a function's attributes can refer to a caller's");
      }
      // What the caller leaves out is left out here too.
      const auto passed = scope.frame->attributes.find(written.ref_attr_name());
      if (passed == scope.frame->attributes.end()) continue;
      attribute = passed->second;
    }
    if (!attributes.emplace(written.name(), attribute).second) {
      problems_.AddError(
          location, absl::StrCat("the attribute ", SpellWord(written.name()), " is given twice"));
    }
  }
  return attributes;
}

Operand Importer::ValueOf(const proto::Attribute& attribute, Location location) {
  const auto [known, is_new] = decoded_.emplace(&attribute, none_);
  if (!is_new) return known->second;
  absl::StatusOr<Literal> value = DecodeAttribute(attribute, container_);
  if (value.ok()) return known->second = builder_.AddLiteral(*std::move(value));
  problems_.Add(location, value.status());
  return none_;
}

Operands Importer::ReadOperator(Call& call) {
  const proto::Node& node = call.node;
  const std::string& op = node.op_type();
  const auto function = functions_.find({call.domain, op, node.overload()});
  if (function != functions_.end()) return ReadFunctionCall(call, *function->second);

  const std::string name = CompositeName(call.domain, op);
  if (!name.empty() && call.opset < 1) return Fail(call, "is of a domain that has no opset here");
  if (name == "onnx.If") return ReadIf(call);
  if (name == "onnx.Loop") return ReadLoop(call);
  if (name == "onnx.Scan") return ReadScan(call);
  // Nearly half of an exported model's nodes are these, and a literal needs no statement.
  if (name == "onnx.Constant" && call.inputs.empty() && call.attributes.size() == 1 &&
      call.attributes.contains("value")) {
    const proto::Attribute& value = *call.attributes.extract("value").mapped().value;
    if (value.type() != proto::Attribute::TENSOR) return Fail(call, "needs a tensor as its value");
    return {ValueOf(value, call.site.location())};
  }
  if (const std::vector<Parameter>* signature = name.empty() ? nullptr : find_(name)) {
    return ReadComposite(call, name, *signature);
  }
  problems_.AddUnsupported(call.site.location(), "the operator " + OperatorName(node));
  // Its subgraphs cannot be judged without it.
  call.attributes.clear();
  return Operands(node.output_size(), none_);
}

Operands Importer::ReadComposite(Call& call, const std::string& name,
                                 std::span<const Parameter> signature) {
  const Site& site = call.site;
  Operands arguments = Has(signature, "inputs") ? Operands{site.Tuple(call.inputs)} : call.inputs;
  std::vector<std::string> keywords;
  const auto pass = [&](std::string_view keyword, Operand value) {
    keywords.emplace_back(keyword);
    arguments.push_back(value);
  };
  std::erase_if(call.attributes, [&](const auto& entry) {
    if (!Has(signature, entry.first) || IsFilledByReader(entry.first)) return false;
    pass(entry.first, ValueOf(*entry.second.value, site.location()));
    return true;
  });
  const int output_count = UsedOutputCount(call.node);
  if (Has(signature, "outputs")) pass("outputs", site.Int(output_count));
  if (Has(signature, "opset")) pass("opset", site.Int(call.opset));
  // A Dropout that cannot be told to train draws nothing, and its model needs no seed.
  const bool never_draws = name == "onnx.Dropout" && call.inputs.size() < 3 && call.opset > 6;
  if (Has(signature, "key")) pass("key", never_draws ? none_ : NextRandomKey(site));

  Operand result = site.Call(name, std::move(arguments));
  builder_.node(result).keywords = std::move(keywords);
  if (find_(name + ".step") != nullptr) result = WriteRepeated(site, name, result);
  return Has(signature, "outputs") ? site.Items(result, output_count) : Operands{result};
}

// Each node draws other numbers, and so does each trip of the loops around it.
Operand Importer::NextRandomKey(const Site& site) {
  if (!random_seed_) {
    random_seed_ =
        AddWeight("random_seed", Tensor::FromInts(DType::kI64, {}, {{0}}), site.location());
  }
  Operand key = site.Call("onnx.RandomUniform.key", {*random_seed_, site.Int(draw_count_++)});
  for (const Operand counter : loop_counters_) {
    key = site.Call("onnx.RandomUniform.key", {key, counter});
  }
  return key;
}

Operands Importer::ReadFunctionCall(Call& call, const proto::Function& function) {
  if (open_functions_.contains(&function)) return Fail(call, "is a function that calls itself");
  if (depth_ >= kMaxNesting) {
    return Fail(call, absl::StrCat("lies in more than ", kMaxNesting, " functions and subgraphs"));
  }
  if (std::ssize(call.inputs) > function.input_size()) {
    return Fail(call, absl::StrCat("takes ", CountOf(function.input_size(), "input"),
                                   ", but is given ", call.inputs.size()));
  }
  inlined_parts_ += function.input_size() + function.output_size() + function.attribute_size() +
                    function.attribute_proto_size() + function.opset_import_size();
  if (inlined_parts_ > kMaxInlinedParts) {
    problems_.AddError(call.site.location(),
                       absl::StrCat("written out at each call, the model's functions pass the "
                                    "limit of ",
                                    kMaxInlinedParts, " parts"));
    call.attributes.clear();
    return Operands(call.node.output_size(), none_);
  }

  const Location location = call.site.location();
  Frame frame = FrameOf(function.opset_import(), location);
  frame.place = absl::StrCat(" of the function ", SpellWord(function.name()));
  Scope scope = {.frame = &frame};
  for (const std::string& name : function.attribute()) {
    frame.attributes.insert(call.attributes.extract(name));
  }
  for (const proto::Attribute& fallback : function.attribute_proto()) {
    frame.attributes.insert(call.attributes.extract(fallback.name()));
    frame.attributes.try_emplace(fallback.name(), Attribute{&fallback, &scope});
  }
  call.inputs.resize(function.input_size(), none_);
  for (int i = 0; i < function.input_size(); ++i) {
    Define(scope, function.input(i), call.inputs[i], location);
  }
  open_functions_.insert(&function);
  ++depth_;
  ReadNodes(function.node(), scope, call.site);
  --depth_;
  open_functions_.erase(&function);
  // Each output is copied, so that the caller has a new value to give its own name to.
  Operands outputs;
  for (const std::string& name : function.output()) {
    outputs.push_back(call.site.Call("Identity", {Find(scope, name, location)}));
  }
  return outputs;
}

}  // namespace hypha::ir::onnx
