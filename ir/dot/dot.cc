#include "ir/dot/dot.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ir/module.h"
#include "ir/nesting.h"
#include "ir/spelling.h"
#include "ir/text/names.h"
#include "ir/type.h"

namespace hypha::ir {
namespace {

constexpr int64_t kMaxElementsShown = 4;
constexpr size_t kMaxPieceBytes = 48;
constexpr size_t kLineBytes = 36;

constexpr std::string_view kPreamble = R"(digraph module {
  graph [compound=true, newrank=true, fontname="Helvetica", fontsize=12, nodesep=0.3, ranksep=0.3]
  node [shape=box, style="rounded,filled", fillcolor=white, color="#57606a", fontname="Helvetica", fontsize=11, height=0.3]
  edge [color="#57606a", fontcolor="#57606a", fontname="Helvetica", fontsize=9, arrowsize=0.6]
)";
constexpr std::string_view kClusterStyle =
    R"(labeljust=l; style="rounded,filled"; color="#afb8c1"; fillcolor="#f6f8fa")";
constexpr std::string_view kParameterStyle = R"(, shape=ellipse, fillcolor="#ddf4ff")";
constexpr std::string_view kWeightStyle = R"(, shape=cylinder, fillcolor="#fff1c2")";
constexpr std::string_view kResultStyle = R"(, fillcolor="#dafbe1")";
constexpr std::string_view kCaptureStyle =
    R"(, style=dashed, color="#bf3989", fontcolor="#bf3989")";
constexpr std::string_view kGraphUseStyle =
    R"(constraint=false, style=dotted, penwidth=1.5, color="#0969da")";

// Graphviz gives meaning to backslashes and to HTML entities in a label.
std::string Quoted(std::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}}),
      "\"");
}

// Keeps both ends, since exported names differ in their last part. Cuts between characters.
std::string Shortened(std::string_view text) {
  if (text.size() <= kMaxPieceBytes) return std::string(text);
  const auto boundary = [text](size_t position) {
    while (position > 0 && FirstCharacter(text.substr(position)).length == 0) --position;
    return position;
  };
  return absl::StrCat(text.substr(0, boundary(kMaxPieceBytes / 4)), "...",
                      text.substr(boundary(text.size() - (kMaxPieceBytes / 2))));
}

std::string TypeLabel(const Annotation& annotation) {
  return annotation.role == TypeRole::kAbsent ? "" : annotation.type.ToShortString();
}

class Painter {
 public:
  explicit Painter(const Module& module) : module_(module), tree_(module), names_(module, tree_) {}

  std::string Paint() && {
    text_ = kPreamble;
    is_weight_drawn_.resize(module_.weights.size());
    is_open_.resize(module_.graphs.size());
    tree_.Walk([this](GraphId id) { OpenCluster(id); }, [this](GraphId id) { CloseCluster(id); });
    for (WeightId id = 0; id < std::ssize(module_.weights); ++id) {
      if (!is_weight_drawn_[id]) DrawWeight(id, kNoGraph);
    }
    // An edge that is written inside a cluster would draw both of its ends into it.
    return absl::StrCat(text_, edges_, "}\n");
  }

 private:
  static std::string NodeKey(NodeId id) { return absl::StrCat("n", id); }
  static std::string ResultKey(GraphId id) { return absl::StrCat("r", id); }

  void DrawBox(std::string_view key, std::string_view label, std::string_view style = "") {
    absl::StrAppend(&text_, "    ", key, " [label=", Quoted(label), style, "]\n");
  }

  // Each graph that uses a weight shows it, which saves edges across the whole picture.
  std::string DrawWeight(WeightId id, GraphId graph) {
    std::string key = absl::StrCat("w", id, "_", graph + 1);
    is_weight_drawn_[id] = true;
    if (drawn_weights_.emplace(id, graph).second) {
      DrawBox(key, Shortened(names_.weight(id)), kWeightStyle);
    }
    return key;
  }

  void CloseCluster(GraphId id) {
    is_open_[id] = false;
    text_ += "  }\n";
  }

  void OpenCluster(GraphId id) {
    is_open_[id] = true;
    const Graph& graph = module_.graphs[id];
    absl::StrAppend(&text_, "  subgraph cluster_", id,
                    " {\n    label=", Quoted(Shortened(names_.graph(id))), "; ", kClusterStyle,
                    "\n");
    for (const NodeId parameter : graph.parameters) {
      DrawBox(NodeKey(parameter), Shortened(names_.node(parameter)), kParameterStyle);
    }
    for (const NodeId statement : graph.statements) DrawCall(statement);
    if (!graph.result) {
      DrawBox(ResultKey(id), "no body", kResultStyle);
      return;
    }
    const bool is_drawn = graph.result->kind == OperandKind::kNode;
    DrawBox(ResultKey(id), is_drawn ? "return" : "return " + Spell(*graph.result), kResultStyle);
    DrawUse(*graph.result, ResultKey(id), id);
  }

  void DrawCall(NodeId id) {
    const Node& node = module_.nodes[id];
    DrawBox(NodeKey(id), CallLabel(id));
    DrawUse(node.callee, NodeKey(id), node.graph);
    // A compiled closure gets what it captures from Partial.
    const bool captures = node.callee.kind == OperandKind::kPrimitive &&
                          module_.primitives[node.callee.index] == "Partial";
    for (const Operand argument : node.arguments)
      DrawUse(argument, NodeKey(id), node.graph, captures);
  }

  std::string CallLabel(NodeId id) const {
    constexpr size_t kMaxArgumentsShown = 16;
    const Node& node = module_.nodes[id];
    std::string label = absl::StrCat(Shortened(names_.node(id)), " = ", Spell(node.callee), "(");
    size_t line_start = 0;
    const size_t positional = node.arguments.size() - node.keywords.size();
    for (size_t i = 0; i < std::min(node.arguments.size(), kMaxArgumentsShown); ++i) {
      std::string piece = Spell(node.arguments[i]);
      if (i >= positional) {
        piece = absl::StrCat(Shortened(SpellWord(node.keywords[i - positional])), "=", piece);
      }
      const bool wraps = label.size() - line_start + piece.size() > kLineBytes;
      if (i > 0) label += wraps ? ",\n" : ", ";
      if (i > 0 && wraps) line_start = label.size();
      label += piece;
    }
    return label + (node.arguments.size() > kMaxArgumentsShown ? ", ...)" : ")");
  }

  std::string Spell(Operand operand) const {
    return Shortened(names_.Spell(operand, kMaxElementsShown));
  }

  void DrawUse(Operand operand, const std::string& user, GraphId graph, bool captures = false) {
    const auto [kind, index] = operand;
    if (kind == OperandKind::kNode) {
      const Node& value = module_.nodes[index];
      DrawValueEdge(NodeKey(index), user, TypeLabel(value.annotation),
                    captures || value.graph != graph ? kCaptureStyle : "");
    } else if (kind == OperandKind::kWeight) {
      DrawValueEdge(DrawWeight(index, graph), user, module_.weights[index].type.ToString(), "");
    } else if (kind == OperandKind::kGraph) {
      // An edge cannot point at a cluster from within.
      const std::string head = is_open_[index] ? "" : absl::StrCat("lhead=cluster_", index, ", ");
      absl::StrAppend(&edges_, "  ", user, " -> ", FirstKey(index), " [", head, kGraphUseStyle,
                      "]\n");
    }
  }

  void DrawValueEdge(std::string_view from, std::string_view to, std::string_view type,
                     std::string_view style) {
    absl::StrAppend(&edges_, "  ", from, " -> ", to, " [label=", Quoted(absl::StrCat(" ", type)),
                    style, "]\n");
  }

  std::string FirstKey(GraphId id) const {
    const Graph& graph = module_.graphs[id];
    if (!graph.parameters.empty()) return NodeKey(graph.parameters[0]);
    return graph.statements.empty() ? ResultKey(id) : NodeKey(graph.statements[0]);
  }

  const Module& module_;
  GraphTree tree_;
  Names names_;
  std::vector<bool> is_open_;
  std::vector<bool> is_weight_drawn_;
  std::set<std::pair<WeightId, GraphId>> drawn_weights_;
  std::string text_;
  std::string edges_;
};

}  // namespace

std::string PrintDot(const Module& module) { return Painter(module).Paint(); }

}  // namespace hypha::ir
