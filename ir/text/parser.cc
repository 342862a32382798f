#include "ir/text/parser.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/binding.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/dtype.h"
#include "ir/error_list.h"
#include "ir/inputs.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/nesting.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ir/text/foreign_syntax.h"
#include "ir/text/lexer.h"
#include "ir/text/scope.h"
#include "ir/text/value_parser.h"
#include "ir/type.h"
#include "ir/verifier.h"

namespace hypha::ir {
namespace {

// The initial value of a weight of this type. The literal must be a tensor, or else a number that
// fills the weight and is of its kind (bool, integer, float) or a lower one.
std::optional<Tensor> InitialValue(const Literal& literal, const Type& type) {
  if (literal.kind() == LiteralKind::kTensor) return literal.tensor();
  if (literal.kind() != LiteralKind::kScalar || type.kind() != TypeKind::kTensor ||
      !type.shape().is_static() ||
      PromoteBesideTensor(type.dtype(), literal.dtype()) != type.dtype()) {
    return std::nullopt;
  }
  if (!IsInRange(literal, type.dtype())) return std::nullopt;
  if (IsFloat(literal.dtype()) || (IsFloat(type.dtype()) && literal.dtype() == DType::kU64)) {
    const double value = literal.AsDouble();
    return Tensor::FromDoubles(type.dtype(), type.shape().Sizes(), {&value, 1});
  }
  const int64_t value = literal.AsInt();
  return Tensor::FromInts(type.dtype(), type.shape().Sizes(), {&value, 1});
}

// What to change, when the current token is one that people put where a statement should start.
std::string_view HintForMisplaced(const Lexer& lexer) {
  if (lexer.token().kind == TokenKind::kValueName) return "";
  if (lexer.token().kind == TokenKind::kEnd || lexer.At("}"))
    return "a graph ends in: return VALUE }";
  if (lexer.At("weight")) return "define weights outside any graph";
  if (lexer.At(";")) return "a statement needs no semicolon";
  return lexer.At("//") ? "a comment starts with #" : "";
}

// The left side of `(%a, (%b: f32, _)) = ...`, or one part of it.
struct Pattern {
  Token first;  // A name, `_` or `(`.
  Annotation annotation;
  std::vector<Pattern> items;
};

// Graphs nest through their `parent`, so only expressions recurse. A syntax error ends parsing;
// after an error about a name it goes on, to report the others.
class ModuleParser {
 public:
  explicit ModuleParser(const std::shared_ptr<const Source>& source)
      : errors_(*source), lexer_(source->text, errors_) {
    module().source = source;
    ReserveStores(source->text);
  }

  absl::StatusOr<Module> Parse() && {
    while (graph_ == kNoGraph ? lexer_.token().kind != TokenKind::kEnd : !lexer_.has_failed()) {
      ParseItem();
    }
    if (!lexer_.has_failed()) ResolveGraphNames();
    HYPHA_RETURN_IF_ERROR(errors_.ToStatus());
    return std::move(builder_).Finish();
  }

 private:
  Module& module() { return builder_.module(); }

  // A guess, which a comment or a default value can mislead.
  static size_t CountParameters(std::string_view text) {
    size_t count = 0;
    for (size_t start = text.find("graph"); start != std::string_view::npos;) {
      const size_t end = text.find(')', start);
      count += std::ranges::count(text.substr(start, end - start), '%');
      start = text.find("graph", end);
    }
    return count;
  }

  // Growing a store would double the peak memory. Most statements have a `(` or a `:` of their own,
  // and most graphs a `{`.
  void ReserveStores(std::string_view text) {
    constexpr size_t kShortestUsualStatement = 16;
    const size_t most = text.size() / kShortestUsualStatement;
    const auto count = [&](char mark) -> size_t { return std::ranges::count(text, mark); };
    module().nodes.reserve(std::min(count('(') + count(':'), most) +
                           std::min(CountParameters(text), most));
    module().graphs.reserve(std::min(count('{'), most));
  }

  void ParseItem() {
    if (lexer_.Accept("graph")) {
      ParseGraphHeader();
    } else if (graph_ != kNoGraph) {
      lexer_.Accept("return") ? ParseReturn() : ParseStatement();
    } else if (lexer_.Accept("weight")) {
      ParseWeight();
    } else {
      lexer_.FailExpecting("'graph' or 'weight'", lexer_.At("//") ? "a comment starts with #" : "");
    }
  }

  Token ExpectName(TokenKind kind) {
    if (lexer_.token().kind != kind) {
      lexer_.FailExpecting(kind == TokenKind::kGraphName ? "a name such as @main"
                                                         : "a name such as %x");
    }
    return lexer_.Take();
  }

  Annotation ParseAnnotation(std::string_view introducer) {
    if (!lexer_.Accept(introducer)) return {};
    return {.role = TypeRole::kDeclared, .type = ReadType(lexer_)};
  }

  void ParseWeight() {
    const Token name = ExpectName(TokenKind::kValueName);
    lexer_.Expect(":");
    Weight weight = {.name = std::string(name.text),
                     .type = ReadType(lexer_),
                     .sparse_grad = lexer_.Accept("sparse_grad"),
                     .location = name.location};
    if (lexer_.Accept("=")) {
      const Location location = lexer_.token().location;
      weight.value = InitialValue(ReadLiteral(lexer_), weight.type);
      if (!weight.value && weight.type.kind() == TypeKind::kTensor) {
        lexer_.Fail(location, absl::StrCat("this is not a value of type ", weight.type.ToString()),
                    "a tensor is written like f32[2]{1, 2}");
      }
    }
    DefineValue(name, builder_.AddWeight(std::move(weight)));
  }

  void ParseGraphHeader() {
    const Token name = ExpectName(TokenKind::kGraphName);
    graph_ = builder_.AddGraph(std::string(name.text), graph_, name.location);
    mentions_graphs_.push_back(false);
    values_.Open();
    lexer_.Expect("(");
    lexer_.ParseList(")", [&] { ParseParameter(); });
    module().graphs[graph_].result_annotation = ParseAnnotation("->");
    if (lexer_.Accept(";")) {
      CloseGraph();
    } else if (!lexer_.Accept("{")) {
      lexer_.FailExpecting("'{', or ';' for a graph with no body,");
    }
  }

  void CloseGraph() {
    values_.Close();
    graph_ = module().graphs[graph_].parent;
  }

  void ParseParameter() {
    ParameterKind kind = ParameterKind::kPlain;
    if (lexer_.Accept("*")) {
      kind = ParameterKind::kRest;
    } else if (lexer_.Accept("**")) {
      kind = ParameterKind::kKeywords;
    }
    const Token name = ExpectName(TokenKind::kValueName);
    Annotation annotation = ParseAnnotation(":");
    Parameter parameter(std::string(name.text), std::nullopt, kind);
    if (lexer_.Accept("=")) parameter.default_value = ReadLiteral(lexer_);
    DefineValue(name, builder_.AddParameter(graph_, std::move(parameter), std::move(annotation),
                                            name.location));
  }

  void ParseReturn() {
    const Location location = lexer_.token().location;
    builder_.Return(graph_, ParseExpression(0), location);
    if (!lexer_.Accept("}")) {
      lexer_.FailExpecting(
          "'}' after the result",
          lexer_.At(",") ? "put several results in parentheses: return (%a, %b)" : "");
    }
    CloseGraph();
  }

  void ParseStatement() {
    const Token first = lexer_.token();
    if (const std::string_view hint = HintForMisplaced(lexer_); !hint.empty()) {
      lexer_.FailExpecting("a statement or 'return'", std::string(hint));
      return;
    }
    const char next = lexer_.PeekCharacter();
    if (first.kind == TokenKind::kValueName && (next == '=' || next == ':')) {
      ParseDefinition();
      return;
    }
    if (lexer_.At("(") && lexer_.PeekAfterParentheses() == '=') {
      const Pattern pattern = ParsePattern(0);
      lexer_.Expect("=");
      Unpack(ParseExpression(0), pattern);
      return;
    }
    const size_t first_new = module().nodes.size();
    if (IsNew(ParseExpression(0), first_new)) return;
    lexer_.Fail(first.location, "a statement must be a call, or start with %name =",
                next == ','   ? "put several names in parentheses: (%a, %b) = ..."
                : next == '=' ? "the name of a value starts with %"
                              : "the ( of a call must be on the line where its callee ends");
  }

  Pattern ParsePattern(int depth) {
    Pattern pattern = {.first = lexer_.token()};
    if (lexer_.At("(")) {
      ReadTupleItems(lexer_, depth, [&] { pattern.items.push_back(ParsePattern(depth + 1)); });
      // The length is checked as an annotation would be. Anything fits `undetermined`.
      pattern.annotation = {TypeRole::kDeclared,
                            Type::Tuple(std::vector<Type>(pattern.items.size(), Type()))};
    } else if (!lexer_.Accept("_")) {
      ExpectName(TokenKind::kValueName);
      pattern.annotation = ParseAnnotation(":");
    }
    return pattern;
  }

  void Unpack(Operand value, const Pattern& pattern) {
    const Operand tuple = builder_.Call(graph_, "Identity", {value}, pattern.first.location);
    builder_.node(tuple).annotation = pattern.annotation;
    for (int64_t i = 0; i < std::ssize(pattern.items); ++i) {
      const Pattern& part = pattern.items[i];
      if (part.first.kind == TokenKind::kWord) continue;
      const Operand item =
          builder_.Call(graph_, "TupleGetItem", {tuple, builder_.AddLiteral(Literal::Int(i))},
                        part.first.location);
      if (part.first.kind != TokenKind::kValueName) {
        Unpack(item, part);
        continue;
      }
      builder_.node(item).name = part.first.text;
      builder_.node(item).annotation = part.annotation;
      DefineValue(part.first, item);
    }
  }

  static bool IsNew(Operand operand, size_t first_new) {
    return operand.kind == OperandKind::kNode && std::cmp_greater_equal(operand.index, first_new);
  }

  void ParseDefinition() {
    const Token name = lexer_.Take();
    Annotation annotation = ParseAnnotation(":");
    lexer_.Expect("=");
    const Location location = lexer_.token().location;
    const size_t first_new = module().nodes.size();
    Operand value = ParseExpression(0);
    if (!IsNew(value, first_new)) value = builder_.Call(graph_, "Identity", {value}, location);
    builder_.node(value).name = name.text;
    builder_.node(value).annotation = std::move(annotation);
    DefineValue(name, value);
  }

  Operand ParseExpression(int depth) {
    const Token first = lexer_.token();
    Operand value = ParsePrimary(depth);
    while (lexer_.AtArguments() && lexer_.CanNest(depth))
      value = ParseCall(value, first.location, depth);
    if (!AtEndOfExpression()) RefuseForeignSyntax(first);
    return value;
  }

  // Whether what comes next needs no second look. This keeps the usual case quick.
  bool AtEndOfExpression() const {
    return lexer_.has_failed() || lexer_.token().starts_line || lexer_.At(",") || lexer_.At(")") ||
           lexer_.At("}");
  }

  // Looks at an expression that starts with `first`, and at what follows it on its line.
  void RefuseForeignSyntax(const Token& first) {
    const std::string_view text = lexer_.TextSince(first.location);
    const std::string_view keyword_hint =
        first.kind == TokenKind::kWord ? HintForKeyword(first.text) : "";
    // An embedder may call a primitive `if`, so a call of it is wrong only if no statement follows.
    const auto precedes_no_statement = [&] {
      if (lexer_.token().kind == TokenKind::kValueName)
        return !absl::StrContains("=:(", lexer_.PeekCharacter());
      return lexer_.token().kind == TokenKind::kNumber || lexer_.At("{") || lexer_.At(":");
    };
    if (!keyword_hint.empty() && (!absl::StrContains(text, '(') || precedes_no_statement())) {
      lexer_.Fail(first.location, absl::StrCat("the language has no ", first.text),
                  std::string(keyword_hint));
    }
    if (!lexer_.has_failed()) Refuse(ForeignSyntaxAfter(text, lexer_.Rest()));
  }

  void Refuse(const std::optional<ForeignSyntax>& syntax) {
    if (syntax) lexer_.Fail(lexer_.token().location, syntax->message, syntax->hint);
  }

  Operand ParsePrimary(int depth) {
    const Token& token = lexer_.token();
    if (token.kind == TokenKind::kValueName) return FindValue(lexer_.Take());
    if (token.kind == TokenKind::kGraphName) {
      // The graph may be defined further on: until then the operand stands for this mention.
      graph_mentions_.push_back(lexer_.Take());
      mentions_graphs_[graph_] = true;
      return Operand::OfGraph(static_cast<GraphId>(graph_mentions_.size() - 1));
    }
    if (lexer_.At("(")) return ParseTuple(depth);
    if (token.kind == TokenKind::kSymbol) Refuse(ForeignSyntaxAt(lexer_.Rest()));
    if (token.kind == TokenKind::kWord) {
      auto known = primitives_.find(token.text);
      if (known == primitives_.end() && !IsReservedWord(token.text)) {
        known = primitives_.emplace(token.text, builder_.Primitive(token.text)).first;
      }
      if (known != primitives_.end()) {
        lexer_.Take();
        return known->second;
      }
    }
    return builder_.AddLiteral(ReadLiteral(lexer_, depth));
  }

  Operand ParseTuple(int depth) {
    const Location location = lexer_.token().location;
    std::vector<Operand> items;
    ReadTupleItems(lexer_, depth, [&] { items.push_back(ParseExpression(depth + 1)); });
    const auto is_literal = [](Operand item) { return item.kind == OperandKind::kLiteral; };
    if (!std::ranges::all_of(items, is_literal)) {
      return builder_.Call(graph_, "MakeTuple", std::move(items), location);
    }
    // The items are the last literals that were added, and become one.
    std::vector<Literal>& literals = module().literals;
    const auto first = literals.end() - std::ssize(items);
    std::vector<Literal> parts(std::make_move_iterator(first),
                               std::make_move_iterator(literals.end()));
    literals.erase(first, literals.end());
    return builder_.AddLiteral(Literal::Tuple(std::move(parts)));
  }

  Operand ParseCall(Operand callee, Location location, int depth) {
    lexer_.Take();
    const ptrdiff_t first = std::ssize(open_arguments_);
    std::vector<std::string> keywords;
    lexer_.ParseList(")", [&] {
      const TokenKind kind = lexer_.token().kind;
      if ((kind == TokenKind::kWord || kind == TokenKind::kString) &&
          lexer_.PeekCharacter() == '=') {
        keywords.emplace_back(lexer_.Take().text);
        lexer_.Take();
      } else if (!keywords.empty()) {
        lexer_.FailExpecting("a keyword argument or ')'",
                             "positional arguments come before keywords");
      }
      open_arguments_.push_back(ParseExpression(depth + 1));
    });
    const Operand call = builder_.Call(
        graph_, callee, {open_arguments_.begin() + first, open_arguments_.end()}, location);
    open_arguments_.resize(first);
    builder_.node(call).keywords = std::move(keywords);
    return call;
  }

  void DefineValue(const Token& name, Operand value) {
    const std::optional<Operand> earlier = values_.Define(name.text, value);
    if (!earlier || lexer_.has_failed()) return;
    ReportDuplicate(SpellName('%', name.text), name.location,
                    earlier->kind == OperandKind::kWeight
                        ? module().weights[earlier->index].location
                        : builder_.node(*earlier).location);
  }

  Operand FindValue(const Token& name) {
    const std::optional<Operand> value = values_.Find(name.text);
    if (!value) {
      ReportUndefined('%', name, values_,
                      "a value is visible below its definition, and only inside its graph");
    }
    return value.value_or(Operand());
  }

  void ReportDuplicate(const std::string& name, Location location, Location earlier) {
    errors_.Add(location, name + " is defined twice", "give one of them another name");
    errors_.AddNote(earlier, "the first definition is here");
  }

  void ReportUndefined(char sigil, const Token& name, const Scopes& scopes, std::string_view rule) {
    const std::string spelled = SpellName(sigil, name.text);
    if (errors_.is_full() || !undefined_.insert(spelled).second) return;
    const std::string closest = scopes.Closest(name.text);
    errors_.Add(name.location, spelled + " is not defined",
                closest.empty() ? std::string(rule)
                                : absl::StrCat("did you mean ", SpellName(sigil, closest), "?"));
  }

  void ResolveGraphNames() {
    const GraphTree tree(module());
    Scopes graphs;
    const auto define_children = [&](GraphId parent) {
      graphs.Open();
      for (const GraphId id : tree.children(parent)) {
        const Graph& graph = module().graphs[id];
        if (const std::optional<Operand> earlier =
                graphs.Define(graph.name, Operand::OfGraph(id))) {
          ReportDuplicate(SpellName('@', graph.name), graph.location,
                          module().graphs[earlier->index].location);
        }
      }
    };
    define_children(kNoGraph);
    tree.Walk(
        [&](GraphId id) {
          define_children(id);
          if (mentions_graphs_[id]) ResolveMentions(module().graphs[id], graphs);
        },
        [&](GraphId) { graphs.Close(); });
  }

  void ResolveMentions(Graph& graph, const Scopes& graphs) {
    const auto resolve = [&](Operand& operand) {
      if (operand.kind != OperandKind::kGraph) return;
      const Token& name = graph_mentions_[operand.index];
      if (const std::optional<Operand> found = graphs.Find(name.text)) {
        operand = *found;
      } else {
        ReportUndefined('@', name, graphs, "a graph is visible only in the body that holds it");
      }
    };
    for (const NodeId id : graph.statements) {
      resolve(module().nodes[id].callee);
      std::ranges::for_each(module().nodes[id].arguments, resolve);
    }
    if (graph.result) resolve(*graph.result);
  }

  ErrorList errors_;
  Lexer lexer_;
  Builder builder_;
  GraphId graph_ = kNoGraph;
  Scopes values_;
  absl::flat_hash_map<std::string_view, Operand> primitives_;
  std::vector<Token> graph_mentions_;
  std::vector<bool> mentions_graphs_;    // By graph.
  std::vector<Operand> open_arguments_;  // Of the calls being parsed, outermost first.
  absl::flat_hash_set<std::string> undefined_;
};

template <typename Value>
absl::StatusOr<Value> ParseWhole(std::string_view text, std::string_view origin,
                                 Value (*read)(Lexer&, int)) {
  const Source source = {.path = std::string(origin), .text = std::string(text)};
  ErrorList errors(source);
  Lexer lexer(source.text, errors);
  Value value = read(lexer, 0);
  if (lexer.token().kind != TokenKind::kEnd) lexer.FailExpecting("nothing more");
  HYPHA_RETURN_IF_ERROR(errors.ToStatus());
  return value;
}

}  // namespace

absl::StatusOr<Module> ParseModule(std::string text, std::string path) {
  const auto source =
      std::make_shared<const Source>(Source{.path = std::move(path), .text = std::move(text)});
  HYPHA_ASSIGN_OR_RETURN(Module module, ModuleParser(source).Parse());
  HYPHA_RETURN_IF_ERROR(Verify(module));
  return module;
}

absl::StatusOr<Type> ParseType(std::string_view text, std::string_view origin) {
  return ParseWhole(text, origin, ReadType);
}

absl::StatusOr<Literal> ParseLiteral(std::string_view text, std::string_view origin) {
  return ParseWhole(text, origin, ReadLiteral);
}

absl::StatusOr<SizeCondition> ParseCondition(std::string_view text) {
  return ParseWhole(text, "", ReadCondition);
}

}  // namespace hypha::ir
