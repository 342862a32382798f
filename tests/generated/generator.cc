#include "tests/generated/generator.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "tests/generated/choices.h"
#include "tests/generated/grammar.h"

namespace hypha::generated {
namespace {

constexpr int kMaxDepth = 6;
constexpr int kMaxCompounds = 18;  // For each of the two results.
constexpr int kMaxNestedLoops = 2;
constexpr int kMaxDerivativeOrder = 3;
constexpr int kLongLoopTrips = 70;  // Past the budget for unrolling.

struct Variable {
  std::string name;
  Sort sort;
};

// Where, and in which direction, a function of `variable` is differentiated.
struct Line {
  Variable variable;
  std::string point;
  std::string direction;
};

// What holds at one place in the program.
struct Scope {
  std::vector<Variable> variables;
  int depth = 0;
  int loops = 0;
  int derivatives = 0;
  bool may_write = true;
  // False inside a function value, which a loop could otherwise pass into its own derivative.
  bool may_differentiate = true;
};

// Each method gives an expression, and adds the statements that it needs to the open graph.
// Nothing here makes two choices among the arguments of one call, whose order C++ leaves open.
class Generator {
 public:
  Generator(Choices& choices, const Style& style) : choices_(choices), style_(style) {}

  GeneratedProgram Run() && {
    const std::string parameters = ChooseInputs();
    allows_derivatives_ = choices_.OneIn(2);
    allows_writes_in_derivatives_ = choices_.OneIn(5);
    allows_failures_ = choices_.OneIn(4);
    std::vector<std::string> graphs = {Graph("@main", parameters, {}, [&] {
      const std::string first = Expression(SortFrom(kResultSorts));
      compounds_ = 0;
      return absl::StrCat("(", first, ", ", Expression(Sort::kSingle), ")");
    })};
    for (const std::string_view helper : HelperGraphs()) {
      const std::string_view name = helper.substr(0, helper.find('(')).substr(helper.find('@'));
      if (absl::StrContains(graphs[0], name)) graphs.emplace_back(helper);
    }
    if (style_.is_mirrored) std::ranges::reverse(graphs);
    program_.text = absl::StrCat(WeightDefinitions(), absl::StrJoin(graphs, ""));
    return std::move(program_);
  }

 private:
  void Note(std::string feature) { program_.features.insert(std::move(feature)); }
  Sort SortFrom(std::string_view sorts) { return static_cast<Sort>(choices_.From(sorts)); }
  std::string Fresh(std::string_view stem) { return absl::StrCat(stem, ++names_); }

  std::string ChooseInputs() {
    constexpr int kSizes[] = {3, 1, 2, 0};
    const int size = choices_.From(kSizes);
    program_.named_size = size;
    if (size == 0) Note("empty input");
    const auto elements = [&](int count, double first) {
      std::vector<double> values(count);
      for (int i = 0; i < count; ++i) values[i] = first - (0.41 * i);
      return absl::StrJoin(values, ", ");
    };
    program_.inputs = {absl::StrCat("f64[", size, "]{", elements(size, 0.9), "}"),
                       absl::StrCat("f64[", size, "]{", elements(size, 0.2), "}"),
                       absl::StrCat("f64[", size, ",2]{", elements(2 * size, 1.1), "}"),
                       "f64[2]{-0.35, 0.8}",
                       "f64[]{0.6}",
                       "0.45",
                       absl::StrCat(choices_.Below(4)),
                       choices_.OneIn(2) ? "true" : "false"};
    const std::string dims[] = {absl::StrCat(size), "N", "?", "*"};
    const char* const features[] = {"static sizes", "named size", "unknown size", "unknown rank"};
    const int form = choices_.Below(4);
    Note(features[form]);
    return absl::Substitute(
        "%x: f64[$0], %y: f64[$1], %m: f64[$1,2], %p: f64[2], %s: f64[], %r: f64, %n: i64, %c: "
        "bool",
        dims[form], dims[std::min(form, 2)]);
  }

  void Emit(std::string_view statement) { absl::StrAppend(&body_, statement, "\n"); }

  std::string Bind(std::string_view expression) {
    std::string name = Fresh("%v");
    Emit(absl::StrCat(name, " = ", expression));
    return name;
  }

  // The text of a graph, whose result `make_result` gives. It may change the scope as it likes.
  std::string Graph(std::string_view name, std::string_view parameters,
                    std::initializer_list<Variable> variables,
                    absl::FunctionRef<std::string()> make_result) {
    const Scope outer_scope = scope_;
    std::string outer_body = std::exchange(body_, "");
    scope_.variables.insert(scope_.variables.end(), variables);
    const std::string result = make_result();
    const std::string body = absl::StrCat("\n", body_, "return ", result);
    scope_ = outer_scope;
    body_ = std::move(outer_body);
    return absl::StrCat("graph ", name, "(", parameters, ") {",
                        absl::StrReplaceAll(body, {{"\n", "\n  "}}), "\n}\n");
  }

  std::string Expression(Sort sort) {
    const size_t start = choices_.made().size();
    const int choice = choices_.Below(scope_.depth < 2 ? 40 : 20);
    const bool is_leaf =
        choice <= scope_.depth || scope_.depth >= kMaxDepth || compounds_ >= kMaxCompounds;
    compounds_ += is_leaf ? 0 : 1;
    ++scope_.depth;
    std::string text = is_leaf ? Leaf(sort) : Compound(sort);
    --scope_.depth;
    choices_.EndExpression(start);
    return text;
  }

  static std::vector<std::string_view> PatternsFor(Sort sort, std::span<const Pattern> patterns) {
    std::vector<std::string_view> texts;
    for (const Pattern& pattern : patterns) {
      if (IsAmong(sort, pattern.sorts)) texts.push_back(pattern.text);
    }
    return texts;
  }

  // Favours variables, and the latest most, so that what is computed is used.
  std::string Leaf(Sort sort) {
    std::vector<std::string_view> options = PatternsFor(sort, Leaves());
    for (const Variable& variable : scope_.variables) {
      if (variable.sort == sort) options.insert(options.begin(), options.size() + 1, variable.name);
    }
    return std::string(choices_.From(options));
  }

  std::string Fill(std::string_view pattern, Sort own_sort) {
    std::string text;
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] != '$') {
        text += pattern[i];
        continue;
      }
      Sort sort = pattern[++i] == 'T' ? own_sort : static_cast<Sort>(pattern[i]);
      if (sort == Sort::kProcedure && !scope_.may_write) sort = Sort::kFunction;
      text += Expression(sort);
    }
    return text;
  }

  std::string Compound(Sort sort) {
    if (allows_failures_ && choices_.OneIn(8)) Risk();
    const int choice = choices_.Below(20);
    if (choice == 8 && sort == Sort::kSingle) return Fill("$p($S)", sort);
    if (choice == 8 && sort == Sort::kRow) return Fill("$m($V)", sort);
    if (choice == 7 && (sort == Sort::kSingle || sort == Sort::kPair)) return Samples(sort);
    if (choice == 9 || choice == 10) return Let(sort);
    if (choice == 11) return Branch(sort);
    if (choice == 12) return choices_.OneIn(3) ? IndexedBranch(sort) : Branch(sort);
    if (choice == 13 && scope_.loops < kMaxNestedLoops) return Loop(sort);
    if (choice == 14 && scope_.loops < kMaxNestedLoops) return Recursion(sort);
    if (choice == 15 && scope_.may_write) {
      Write();
      return Expression(sort);
    }
    if (choice > 4 && IsAmong(sort, kFunctionSorts)) return Closure(sort);
    if (choice > 15 && sort == Sort::kSingle && allows_derivatives_ && scope_.may_differentiate &&
        scope_.derivatives < kMaxDerivativeOrder) {
      return Derivative();
    }
    return Fill(choices_.From(PatternsFor(sort, Compounds())), sort);
  }

  void Write() {
    Note(scope_.derivatives > 0 ? "write under J" : "write");
    program_.has_differences &= scope_.derivatives == 0;
    Emit(Fill(choices_.From(Writes()), Sort::kPair));
  }

  // At most the size of the result is used, so the passes would gladly remove the statement.
  void Risk() {
    program_.may_fail = true;
    const Pattern& risk = choices_.From(Risks());
    const std::string name = Bind(Fill(risk.text, Sort::kPair));
    if (IsAmong(Sort::kRagged, risk.sorts)) {
      scope_.variables.push_back({Bind(absl::StrCat("Size(", name, ")")), Sort::kInteger});
    }
  }

  Sort AnySort() {
    const Sort sort = SortFrom(kAllSorts);
    return sort == Sort::kProcedure && !scope_.may_write ? Sort::kFunction : sort;
  }

  std::string Let(Sort sort) {
    const Sort bound = AnySort();
    const std::string name = Bind(Expression(bound));
    scope_.variables.push_back({name, bound});
    return Expression(sort);
  }

  std::string Closure(Sort sort) {
    Note("closure");
    const Variable parameter = {Fresh("%z"), sort == Sort::kMap ? Sort::kRow : Sort::kSingle};
    std::string name = Fresh("@closure");
    body_ += Graph(name, parameter.name, {parameter}, [&] {
      if (sort != Sort::kProcedure) ForbidWrites();
      scope_.may_differentiate = false;
      return Expression(parameter.sort);
    });
    return name;
  }

  void Hide(std::string_view sorts) {
    std::erase_if(scope_.variables,
                  [&](const Variable& variable) { return IsAmong(variable.sort, sorts); });
  }

  void ForbidWrites() {
    scope_.may_write = false;
    Hide("p");
  }

  std::string Switch(std::string_view condition, absl::FunctionRef<std::string()> on_true,
                     absl::FunctionRef<std::string()> on_false) {
    std::string names[] = {Fresh("@then"), Fresh("@else")};
    const std::string graphs[] = {Graph(names[0], "", {}, on_true),
                                  Graph(names[1], "", {}, on_false)};
    if (!style_.is_mirrored) {
      body_ += graphs[0] + graphs[1];
      return absl::Substitute("Switch($0, $1, $2)()", condition, names[0], names[1]);
    }
    body_ += graphs[1] + graphs[0];
    return absl::Substitute("Switch(LogicalNot($0), $2, $1)()", condition, names[0], names[1]);
  }

  std::string Branch(Sort sort) {
    Note("branch");
    const std::string condition =
        choices_.OneIn(4) ? Fill("Less($S, 0.3137)", sort) : Expression(Sort::kCondition);
    const auto arm = [&] { return Expression(sort); };
    return Switch(condition, arm, arm);
  }

  std::string IndexedBranch(Sort sort) {
    Note("indexed branch");
    const std::string index = Expression(Sort::kInteger);
    const Variable parameter = {Fresh("%z"), AnySort()};
    const std::string argument = Expression(parameter.sort);
    const std::string names[] = {Fresh("@case"), Fresh("@case"), Fresh("@case")};
    for (const std::string& name : names) {
      body_ += Graph(name, parameter.name, {parameter}, [&] { return Expression(sort); });
    }
    return absl::Substitute("SwitchLayer(Sub(Mod($0, 6), 3), ($1))($2)", index,
                            absl::StrJoin(names, ", "), argument);
  }

  std::string MaybeCheckpoint(const std::string& function) {
    const bool is_checkpoint = choices_.OneIn(3);
    if (is_checkpoint && scope_.derivatives > 0) Note("checkpoint under J");
    return is_checkpoint && style_.uses_transforms ? absl::StrCat("Checkpoint(", function, ")")
                                                   : function;
  }

  // Carries two values, which may change places, and ends in a tail call.
  std::string Loop(Sort sort) {
    const bool is_long = choices_.OneIn(8) && scope_.loops == 0 && IsAmong(sort, kSummableSorts);
    Note(is_long ? "long loop" : "loop");
    if (scope_.loops > 0) Note("nested loop");
    const std::string trips =
        is_long ? absl::StrCat(kLongLoopTrips) : Bind(Fill("Mod($I, 4)", sort));
    const Variable counter = {Fresh("%i"), Sort::kInteger};
    const Variable carried = {Fresh("%z"), sort};
    const Variable other = {Fresh("%z"), is_long || choices_.OneIn(2) ? sort : AnySort()};

    const std::string name = Fresh("@loop");
    const auto call = [&](std::string_view count, std::string_view first) {
      // A long loop must not let values, or their derivatives, grow with each trip.
      const std::string_view form =
          is_long ? "$0($1, Mul(0.3, Tanh($2)), Mul(0.3, Tanh($3)))" : "$0($1, $2, $3)";
      return absl::Substitute(form, name, count, first, Expression(other.sort));
    };
    body_ += Graph(name, absl::StrJoin({counter.name, carried.name, other.name}, ", "),
                   {counter, other, carried}, [&] {
                     scope_.loops = is_long ? kMaxNestedLoops : scope_.loops + 1;
                     if (is_long) ForbidWrites();
                     return Switch(
                         absl::Substitute("Less($0, $1)", counter.name, trips),
                         [&] {
                           return call(absl::Substitute("Add($0, 1)", counter.name),
                                       Including(carried.name, sort));
                         },
                         [&] { return carried.name; });
                   });
    const std::string first = call("0", Expression(sort));
    return MaybeCheckpoint(name) + first.substr(name.size());
  }

  // An expression that mostly depends on `value`, where the sort has a way to.
  std::string Including(std::string_view value, Sort sort) {
    std::string other = Expression(sort);
    if (!IsAmong(sort, kSummableSorts) || choices_.Below(4) == 0) return other;
    return absl::Substitute("Add(Sin($0), $1)", value, other);
  }

  // A recursion that uses the result of its own call, which is therefore no tail call.
  std::string Recursion(Sort sort) {
    Note("recursion");
    const Variable counter = {Fresh("%i"), Sort::kInteger};
    const Variable passed = {Fresh("%z"), AnySort()};
    const std::string name = Fresh("@recurse");
    const auto call = [&](std::string_view count) {
      return absl::Substitute("$0($1, $2)", name, count, Expression(passed.sort));
    };
    const auto deeper = [&] {
      const std::string result = Bind(call(absl::Substitute("Sub($0, 1)", counter.name)));
      scope_.variables.push_back({result, sort});
      return Including(result, sort);
    };
    body_ += Graph(name, absl::StrCat(counter.name, ", ", passed.name), {counter, passed}, [&] {
      ++scope_.loops;
      return Switch(absl::Substitute("Greater($0, 0)", counter.name), deeper,
                    [&] { return Expression(sort); });
    });
    return call(Fill("Mod($I, 4)", sort));
  }

  // Calls one graph on two samples.
  std::string Samples(Sort sort) {
    Note(scope_.derivatives > 0 ? "samples under J" : "samples");
    const Variable parameter = {Fresh("%z"), SortFrom("SSSPVM")};
    const std::string samples[] = {Bind(Expression(parameter.sort)),
                                   Bind(Expression(parameter.sort))};
    const std::string name = Fresh("@sample");
    const bool writes = choices_.OneIn(4);
    body_ += Graph(name, parameter.name, {parameter}, [&] {
      if (!writes) ForbidWrites();
      scope_.depth = std::min(scope_.depth, 2);
      const std::string total = Bind(Total(parameter.name, parameter.sort));
      scope_.variables.push_back({total, Sort::kSingle});
      // The samples may also differ in which way they branch, and in how long they loop.
      if (choices_.OneIn(2)) {
        const std::string above = absl::Substitute("TensorToScalar(Greater($0, 0.4271))", total);
        scope_.variables.push_back(
            {Bind(absl::Substitute("Cast($0, i64)", above)), Sort::kInteger});
      }
      return absl::Substitute("Add($0, Sin($1))", Expression(Sort::kSingle), total);
    });
    // The stack is made in either style, since it reads any weight that is a sample.
    const std::string stack =
        Bind(absl::Substitute("Reshape(Stack(($0, $1)), $2)", samples[0], samples[1],
                              parameter.sort == Sort::kSingle   ? "(2,)"
                              : parameter.sort == Sort::kMatrix ? "(2, Size(%x), 2)"
                              : parameter.sort == Sort::kRow    ? "(2, Size(%x))"
                                                                : "(2, 2)"));
    const std::string results = Bind(absl::Substitute(
        style_.uses_transforms ? "Vmap($0)($1)" : "Stack(($0(Gather($1, 0)), $0(Gather($1, 1))))",
        name, stack));
    return sort == Sort::kPair ? results : absl::Substitute("ReduceMean($0)", results);
  }

  // Emits a graph to differentiate, from `variables` to a single number.
  std::string Differentiated(std::string_view parameters, std::initializer_list<Variable> variables,
                             std::string_view hidden_sorts = "") {
    std::string name = Fresh("@f");
    body_ += Graph(name, parameters, variables, [&] {
      ++scope_.derivatives;
      scope_.depth = std::min(scope_.depth, 2);
      Note(absl::StrCat("J of order ", scope_.derivatives));
      Hide(hidden_sorts);
      Hide("p");
      if (!allows_writes_in_derivatives_) ForbidWrites();
      // Everything in `variables` reaches the result at least once.
      std::string result = Expression(Sort::kSingle);
      for (const Variable& variable : variables) {
        result = absl::Substitute("Mul($0, Cos($1))", result, Total(variable.name, variable.sort));
      }
      return result;
    });
    return name;
  }

  static std::string Total(std::string_view value, Sort sort) {
    return absl::Substitute(sort == Sort::kFloat ? "ScalarToTensor($0, f64)" : "ReduceSum($0)",
                            value);
  }

  std::string Moved(std::string_view point, std::string_view direction, int sign) const {
    return absl::Substitute("Add($0, Mul($1, $2))", point, direction, sign * style_.step);
  }

  std::string Difference(absl::FunctionRef<std::string(int sign)> evaluate) {
    const std::string above = Bind(evaluate(1));
    const std::string below = Bind(evaluate(-1));
    return Bind(absl::Substitute("Div(Sub($0, $1), $2)", above, below, 2 * style_.step));
  }

  std::string Along(std::string_view gradient, std::string_view direction, Sort sort) {
    return Bind(Total(absl::Substitute("Mul($0, $1)", gradient, direction), sort));
  }

  static std::string EnvOf(std::string_view function) {
    return absl::Substitute("TupleGetItem(TupleGetItem(J($0)(), 1)(f64[]{1}), 0)", function);
  }

  // The derivative of a function in one direction, which a difference can stand in for.
  std::string Derivative() {
    if (scope_.loops > 0) Note("J in a loop");
    switch (choices_.Below(6)) {
      case 2:
        return DerivativeOfFunctionValue();
      case 3:
        return DerivativeByCapturedValue();
      case 4:
        return DerivativeByWeight();
      case 5:
        return DerivativeByStoredBackpropagator();
      default:
        break;
    }
    const Line line = ChooseLine(SortFrom(kDifferentiableSorts));
    return DerivativeByGrad(Differentiated(line.variable.name, {line.variable}), line);
  }

  Line ChooseLine(Sort sort) {
    return {.variable = {Fresh("%z"), sort},
            .point = Bind(Expression(sort)),
            .direction = Bind(Fill("Cos($T)", sort))};
  }

  std::string DifferenceAlong(std::string_view function, const Line& line) {
    return Difference([&](int sign) {
      return absl::StrCat(function, "(", Moved(line.point, line.direction, sign), ")");
    });
  }

  std::string DerivativeByGrad(std::string_view function, const Line& line) {
    const bool is_forward = !choices_.OneIn(4);
    const std::string callee = MaybeCheckpoint(std::string(function));
    if (style_.step > 0) return DifferenceAlong(function, line);
    if (is_forward) Note("forward mode");
    if (is_forward && style_.uses_transforms) {
      return Bind(
          absl::Substitute("TupleGetItem(Jvp($0, $1)($2), 1)", callee, line.direction, line.point));
    }
    return Along(absl::Substitute("Grad($0)($1)", callee, line.point), line.direction,
                 line.variable.sort);
  }

  std::string DerivativeOfFunctionValue() {
    Note("J of a function value");
    Note(absl::StrCat("J of order ", scope_.derivatives + 1));
    const Line line = ChooseLine(Sort::kSingle);
    return DerivativeByGrad(Bind(Expression(Sort::kFunction)), line);
  }

  std::string DerivativeByCapturedValue() {
    Note("J by a captured value");
    const Line line = ChooseLine(SortFrom(kDifferentiableSorts));
    const auto& [name, sort] = line.variable;
    if (style_.step > 0) return DifferenceAlong(Differentiated(name, {line.variable}), line);
    Emit(absl::StrCat(name, " = ", line.point));
    const std::string env = EnvOf(Differentiated("", {line.variable}));
    return Along(absl::Substitute("EnvGetItem($0, Embed($1), ZerosLike($1))", env, name),
                 line.direction, sort);
  }

  // Calls the backpropagator twice, after a write to a weight if that is allowed.
  std::string DerivativeByStoredBackpropagator() {
    Note("J with a stored backpropagator");
    const Line line = ChooseLine(SortFrom(kDifferentiableSorts));
    const std::string function = Differentiated(line.variable.name, {line.variable});
    std::string stored =
        style_.step > 0
            ? DifferenceAlong(function, line)
            : Bind(absl::Substitute("TupleGetItem(J($0)($1), 1)", function, line.point));
    if (scope_.may_write) Write();
    if (style_.step > 0) return stored;
    return Along(
        absl::Substitute("Add(TupleGetItem($0(f64[]{0.25}), 1), TupleGetItem($0(f64[]{0.75}), 1))",
                         stored),
        line.direction, line.variable.sort);
  }

  std::string DerivativeByWeight() {
    const bool is_sparse = choices_.OneIn(3);
    Note(is_sparse ? "J by a sparse weight" : "J by a weight");
    const std::string weight = is_sparse ? "%table" : "%a";
    const std::string direction =
        is_sparse ? "f64[3,2]{1, -0.5, 0.25, 0.7, -0.9, 0.4}" : "f64[2]{1, -0.5}";
    // What is read through a captured reference or function goes to that value's key instead.
    const std::string function = Differentiated("", {}, "RAfm");
    if (style_.step > 0) {
      const std::string saved = Bind(absl::Substitute("Load($0)", weight));
      const std::string difference = Difference([&](int sign) {
        Emit(absl::Substitute("Assign($0, $1)", weight, Moved(saved, direction, sign)));
        return function + "()";
      });
      Emit(absl::Substitute("Assign($0, $1)", weight, saved));
      return difference;
    }
    std::string gradient = Bind(
        absl::Substitute("EnvGetItem($0, RefToEmbed($1), ZerosLike($1))", EnvOf(function), weight));
    if (is_sparse) {
      gradient = absl::Substitute("UnsortedSegmentSum(TupleGetItem($0, 1), TupleGetItem($0, 0), 3)",
                                  gradient);
    }
    return Along(gradient, direction, Sort::kPair);
  }

  Choices& choices_;
  Style style_;
  GeneratedProgram program_;
  bool allows_derivatives_ = false;
  bool allows_writes_in_derivatives_ = false;
  bool allows_failures_ = false;
  Scope scope_;
  std::string body_;
  int names_ = 0;
  int compounds_ = 0;
};

}  // namespace

GeneratedProgram Generate(Choices& choices, const Style& style) {
  return Generator(choices, style).Run();
}

}  // namespace hypha::generated
