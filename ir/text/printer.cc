#include "ir/text/printer.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/binding.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/nesting.h"
#include "ir/spelling.h"
#include "ir/text/names.h"

namespace hypha::ir {
namespace {

// Deeper graphs are not indented further, or their text would grow with the square of the depth.
constexpr size_t kMaxIndentedDepth = 20;

class Printer {
 public:
  Printer(const Module& module, const PrintOptions& options)
      : module_(module),
        options_(options),
        tree_(module),
        names_(module, tree_),
        ready_(ReadyPoints(tree_, OuterUses(module))) {}

  std::string Print() && {
    for (WeightId id = 0; id < std::ssize(module_.weights); ++id) PrintWeight(id);
    tree_.Walk([this](GraphId id) { OpenGraph(id); }, [this](GraphId id) { CloseGraph(id); });
    return std::move(text_);
  }

 private:
  void Indent() { text_.append(2 * std::min(printed_.size(), kMaxIndentedDepth), ' '); }

  void PrintLiteral(const Literal& literal) { text_ += literal.ToString(options_.max_elements); }

  void PrintAnnotation(std::string_view introducer, const Annotation& annotation) {
    if (annotation.is_binding()) absl::StrAppend(&text_, introducer, annotation.type.ToString());
  }

  void PrintWeight(WeightId id) {
    const Weight& weight = module_.weights[id];
    absl::StrAppend(&text_, "weight ", names_.weight(id), ": ", weight.type.ToString(),
                    weight.sparse_grad ? " sparse_grad" : "", weight.value ? " = " : "");
    if (weight.value) PrintLiteral(Literal::OfTensor(*weight.value));
    text_ += '\n';
  }

  // A nested graph stands just below the last value that it captures.
  void OpenGraph(GraphId id) {
    const Graph& graph = module_.graphs[id];
    if (graph.parent != kNoGraph) {
      PrintStatementsUpTo(graph.parent, ready_[id]);
    } else if (!text_.empty()) {
      text_ += '\n';
    }
    Indent();
    absl::StrAppend(&text_, "graph ", names_.graph(id), "(");
    for (size_t i = 0; i < graph.parameters.size(); ++i) {
      if (i > 0) text_ += ", ";
      PrintParameter(graph.parameters[i], graph.signature[i]);
    }
    text_ += ')';
    PrintAnnotation(" -> ", graph.result_annotation);
    text_ += graph.result ? " {\n" : ";\n";
    printed_.push_back(0);
  }

  void CloseGraph(GraphId id) {
    const Graph& graph = module_.graphs[id];
    if (!graph.result) {
      printed_.pop_back();
      return;
    }
    PrintStatementsUpTo(id, graph.statements.size());
    Indent();
    text_ += "return ";
    PrintOperand(*graph.result);
    text_ += '\n';
    printed_.pop_back();
    Indent();
    text_ += "}\n";
  }

  void PrintParameter(NodeId id, const Parameter& parameter) {
    if (parameter.kind == ParameterKind::kRest) text_ += "*";
    if (parameter.kind == ParameterKind::kKeywords) text_ += "**";
    text_ += names_.node(id);
    PrintAnnotation(": ", module_.nodes[id].annotation);
    if (!parameter.default_value) return;
    text_ += " = ";
    PrintLiteral(*parameter.default_value);
  }

  void PrintStatementsUpTo(GraphId graph, size_t end) {
    for (; printed_.back() < end; ++printed_.back()) {
      PrintStatement(module_.graphs[graph].statements[printed_.back()]);
    }
  }

  void PrintStatement(NodeId id) {
    const Node& node = module_.nodes[id];
    Indent();
    text_ += names_.node(id);
    PrintAnnotation(": ", node.annotation);
    text_ += " = ";
    const bool is_tuple = ReadsBackAsTuple(node);
    if (!is_tuple) PrintCallee(node.callee);
    text_ += '(';
    const size_t positional = node.arguments.size() - node.keywords.size();
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      if (i > 0) text_ += ", ";
      if (i >= positional) {
        absl::StrAppend(&text_, SpellWord(node.keywords[i - positional]), "=");
      }
      PrintOperand(node.arguments[i]);
    }
    text_ += is_tuple && node.arguments.size() == 1 ? ",)\n" : ")\n";
  }

  // Parentheses around literals alone would read back as one literal.
  bool ReadsBackAsTuple(const Node& node) const {
    const auto is_literal = [](Operand item) { return item.kind == OperandKind::kLiteral; };
    return node.callee.kind == OperandKind::kPrimitive &&
           module_.primitives[node.callee.index] == "MakeTuple" && node.keywords.empty() &&
           !std::ranges::all_of(node.arguments, is_literal);
  }

  // A call of the dtype `f32` is a mistake, but must not read back as the scalar `f32(1)`.
  void PrintCallee(Operand callee) {
    const bool is_dtype = callee.kind == OperandKind::kLiteral &&
                          module_.literals[callee.index].kind() == LiteralKind::kDType;
    if (is_dtype) text_ += "Identity(";
    PrintOperand(callee);
    if (is_dtype) text_ += ')';
  }

  void PrintOperand(Operand operand) { text_ += names_.Spell(operand, options_.max_elements); }

  const Module& module_;
  PrintOptions options_;
  GraphTree tree_;
  Names names_;
  std::vector<int> ready_;
  std::vector<size_t> printed_;  // For each open graph, how many of its statements are printed.
  std::string text_;
};

}  // namespace

std::string PrintModule(const Module& module, const PrintOptions& options) {
  return Printer(module, options).Print();
}

}  // namespace hypha::ir
