#include "pipeline/analysis/explain.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "pipeline/analysis/provenance.h"

namespace hypha::pipeline {
namespace {

constexpr size_t kMaxStories = 4;
constexpr size_t kMaxStoryLines = 12;

// How an input came to be widened, or an empty string.
std::string WideningOf(const Context& context, int32_t slot) {
  const Widening* widening = context.widening.get();
  if (widening == nullptr || widening->earlier[slot] == widening->later[slot]) return "";
  constexpr std::string_view kReasons[] = {
      "it changes from trip to trip under a condition that is not known",
      "it changes from trip to trip, and the loop is too long to unroll",
      "the graph has been called in too many ways"};
  return absl::StrCat("widened from ", widening->earlier[slot].ToString(), " and ",
                      widening->later[slot].ToString(), " because ",
                      kReasons[static_cast<int>(widening->reason)]);
}

std::string UseText(const Solution& solution, const Body& body, const Use& use) {
  if (use.slot >= 0) return solution.NameOf(body, use.slot);
  const Value value = use.constant;
  if (value.Is(Kind::kRef)) return absl::StrCat("%", solution.weights[value.identity()].name);
  if (!value.Is(Kind::kFunction)) return value.constant()->ToString(/*max_elements=*/8);
  const Callable& callable = solution.callables[value.functions().front()];
  return callable.primitive != nullptr
             ? callable.primitive->name
             : absl::StrCat("@", solution.module->graphs[callable.graph].name);
}

// Values with no name are written out in place, to the given depth.
std::string StepText(const Solution& solution, Point point, int depth) {
  const Provenance provenance(solution);
  const Body& body = *solution.contexts[point.context].body;
  const Step& step = *provenance.StepAt(point);
  std::vector<std::string> uses;
  for (const Use& use : body.UsesOf(step)) {
    const bool is_written_out = depth > 0 && use.slot >= body.input_count() &&
                                (body.NodeAt(use.slot) == kNoNode ||
                                 solution.module->nodes[body.NodeAt(use.slot)].name.empty());
    uses.push_back(is_written_out ? StepText(solution, {point.context, use.slot}, depth - 1)
                                  : UseText(solution, body, use));
  }
  std::string callee = provenance.MakerOf(point);
  if (step.kind == StepKind::kClosure || step.kind == StepKind::kWeight) return callee;
  if (step.kind == StepKind::kRefine) return absl::StrCat(uses.front(), ", as declared");
  size_t hidden = step.kind == StepKind::kCallGraph ? solution.captured[step.graph].size() : 0;
  if (step.kind == StepKind::kBranch) {
    const auto name = [&](size_t side) {
      return solution.module->graphs[solution.ArmOf(step, side).graph].name;
    };
    callee = absl::StrCat("Switch(", uses.front(), ", @", name(0), ", @", name(1), ")");
    hidden = solution.ArmOf(step, 0).first_argument;
  }
  if (step.kind == StepKind::kDifferentiate) callee = "J";
  if (step.kind == StepKind::kCall || step.kind == StepKind::kDifferentiate ||
      step.kind == StepKind::kTransform) {
    callee =
        step.kind == StepKind::kCall ? uses.front() : absl::StrCat(callee, "(", uses.front(), ")");
    hidden = 1;
  }
  return absl::StrCat(callee, "(", absl::StrJoin(std::span(uses).subspan(hidden), ", "), ")");
}

// Returns a higher number for a value of which less is known. An explanation follows the operand
// with the highest.
int Vagueness(Value value) {
  if (value.constant()) return 0;
  int vagueness = value.Is(Kind::kTensor) ? 2 : 1;
  if (!value.shape().has_rank() || value.Is(Kind::kIntTuple)) return 5;
  for (const ir::Dim& size : value.shape().dims()) {
    if (!size.is_constant()) vagueness = std::max(vagueness, size.is_unknown() ? 4 : 3);
  }
  if (value.Is(Kind::kTuple) && value.parts().leaves <= 64) {
    for (const Value item : value.items()) vagueness = std::max(vagueness, Vagueness(item));
  }
  return vagueness;
}

class Storyteller {
 public:
  explicit Storyteller(const Solution& solution) : solution_(solution), provenance_(solution) {}

  std::string Tell(Point end) const {
    std::vector<Line> lines;
    std::set<Point> seen;
    for (std::optional<Point> point = end; point && seen.size() < kMaxWalk;
         point = Earlier(*point)) {
      if (!seen.insert(*point).second) break;
      lines.push_back({*point, LossAt(*point)});
    }
    std::ranges::reverse(lines);
    std::vector<Line> shown;
    for (const Line& line : lines) {
      const bool changes = shown.empty() || provenance_.ValueAt(line.point).type() !=
                                                provenance_.ValueAt(shown.back().point).type();
      if (changes || !line.loss.empty() || line.point == end) shown.push_back(line);
    }
    std::string story;
    const size_t edge = kMaxStoryLines / 2;
    size_t losses = 0;
    bool is_eliding = false;
    for (size_t i = 0; i < shown.size(); ++i) {
      const bool is_shown =
          i < edge || i + edge >= shown.size() || (!shown[i].loss.empty() && ++losses <= edge);
      if (is_shown || !is_eliding) story += is_shown ? Render(shown[i]) : "  ...\n";
      is_eliding = !is_shown;
    }
    return story;
  }

 private:
  struct Line {
    Point point;
    std::string loss;
  };

  std::optional<Point> Earlier(Point point) const {
    const Step* step = provenance_.StepAt(point);
    if (step == nullptr) return provenance_.ArgumentFor(point);
    std::vector<Point> candidates;
    for (const Target& target : provenance_.TargetsAt(point)) {
      // The exit of a loop explains more than its back edge does, so it is preferred.
      const auto result = provenance_.ResultOf(target.context);
      if (result && !LeadsBack(*result, point.context)) candidates.push_back(*result);
    }
    if (provenance_.TargetsAt(point).empty()) {
      for (const Use& use : solution_.contexts[point.context].body->UsesOf(*step)) {
        if (use.slot >= 0) candidates.push_back({point.context, use.slot});
      }
    }
    if (candidates.empty()) return std::nullopt;
    return *std::ranges::max_element(
        candidates, {}, [&](Point candidate) { return Vagueness(provenance_.ValueAt(candidate)); });
  }

  bool LeadsBack(Point result, ContextId loop) const {
    return provenance_.StepAt(result) != nullptr &&
           std::ranges::count(provenance_.TargetsAt(result), loop, &Target::context) > 0;
  }

  // Describes the join or widening that loses information here, or returns an empty string.
  std::string LossAt(Point point) const {
    const Context& context = solution_.contexts[point.context];
    const Step* step = provenance_.StepAt(point);
    if (step == nullptr) return WideningOf(context, point.slot);
    std::vector<std::string> sides;
    bool loses = false;
    const auto add = [&](Value side, std::string_view origin) {
      loses |= side != provenance_.ValueAt(point) && !side.Is(Kind::kFunction);
      if (sides.size() < kMaxStories) sides.push_back(absl::StrCat(side.ToString(), origin));
    };
    for (const Target& target : provenance_.TargetsAt(point)) {
      add(target.result,
          target.context == kNoContext
              ? ""
              : absl::StrCat(" from @", solution_.contexts[target.context].body->name));
    }
    if (step->kind == StepKind::kPrimitive && step->primitive->name == "Switch" &&
        !context.ValueOf(context.body->UsesOf(*step)[0]).constant()) {
      for (const Use& use : context.body->UsesOf(*step).subspan(1)) add(context.ValueOf(use), "");
    }
    return loses ? absl::StrCat("the join of ", absl::StrJoin(sides, " and ")) : "";
  }

  std::string Render(const Line& line) const {
    const Body& body = *solution_.contexts[line.point.context].body;
    const ir::Place place = solution_.module->source->Resolve(provenance_.LocationOf(line.point));
    std::string origin = absl::StrCat(
        line.point.slot < body.capture_count ? "captured by" : "a parameter of", " @", body.name);
    if (provenance_.StepAt(line.point) != nullptr)
      origin = StepText(solution_, line.point, /*depth=*/2);
    return absl::StrCat("  ", place.line > 0 ? absl::StrCat("line ", place.line, ": ") : "",
                        solution_.NameOf(body, line.point.slot), " is ",
                        provenance_.ValueAt(line.point).ToString(), ": ", origin,
                        line.loss.empty() ? "" : ", ", line.loss, "\n");
  }

  const Solution& solution_;
  const Provenance provenance_;
};

absl::Status NoSuchValue(const Solution& solution, std::string_view name) {
  std::vector<std::string> names;
  for (const ir::Node& node : solution.module->nodes) {
    if (!node.name.empty()) names.push_back(node.name);
  }
  const std::string closest = ir::ClosestName(name, names);
  const bool exists = std::ranges::count(names, name) > 0;
  return ir::ErrorAt(*solution.module->source, {},
                     exists ? absl::StrCat("%", name, " is never reached with these inputs")
                            : absl::StrCat("there is no value named %", name),
                     exists || closest.empty() ? "" : absl::StrCat("did you mean %", closest, "?"));
}

}  // namespace

std::string DumpContexts(const Solution& solution) {
  std::vector<size_t> numbers(solution.contexts.size());
  for (size_t i = 0; i < solution.reached.size(); ++i) numbers[solution.reached[i]] = i;
  std::string text;
  for (const ContextId id : solution.reached) {
    const Context& context = solution.contexts[id];
    const Body& body = *context.body;
    absl::StrAppend(&text, id == 0 ? "" : "\n", "context ", numbers[id], ": ",
                    solution.Describe(context), " -> ", context.result.ToString(), "\n");
    for (int32_t slot = 0; slot < std::ssize(context.values); ++slot) {
      absl::StrAppend(&text, "  ", solution.NameOf(body, slot), ": ",
                      context.values[slot].ToString());
      if (slot < body.input_count()) {
        const std::string widening = WideningOf(context, slot);
        absl::StrAppend(&text, slot < body.capture_count ? "  # captured" : "  # parameter",
                        widening.empty() ? "" : ", ", widening);
      } else {
        absl::StrAppend(&text, "  <- ", StepText(solution, {id, slot}, /*depth=*/0));
        for (const Target& target : context.TargetsOf(slot - body.input_count())) {
          if (target.context == kNoContext) continue;
          absl::StrAppend(&text, "  # context ", numbers[target.context]);
        }
      }
      text += "\n";
    }
  }
  return text;
}

absl::StatusOr<std::string> ExplainValue(const Solution& solution, std::string_view name) {
  absl::ConsumePrefix(&name, "%");
  for (const ir::Weight& weight : solution.weights) {
    if (weight.name != name) continue;
    return absl::StrCat("%", name, " is a weight, declared ", weight.type.ToString(), "\n");
  }
  // The last context with each type: that of a loop is the one that holds for all later trips.
  std::vector<Point> points;
  const Provenance provenance(solution);
  for (const ContextId id : solution.reached) {
    const Context& context = solution.contexts[id];
    for (int32_t slot = context.body->capture_count; slot < std::ssize(context.values); ++slot) {
      if (context.body->NodeAt(slot) == kNoNode) continue;
      const std::string& own = solution.module->nodes[context.body->NodeAt(slot)].name;
      if (own.empty() || !name.ends_with(own)) continue;
      if (name != own && name != absl::StrCat(context.body->name, ":", own)) continue;
      std::erase_if(points, [&](Point other) {
        return solution.contexts[other.context].body == context.body &&
               provenance.ValueAt(other).type() == context.values[slot].type();
      });
      if (points.size() < kMaxStories) points.push_back({id, slot});
    }
  }
  if (points.empty()) return NoSuchValue(solution, name);
  std::string text;
  for (const Point point : points) {
    absl::StrAppend(&text, "%", name, " is ", provenance.ValueAt(point).ToString(), " in ",
                    solution.Describe(solution.contexts[point.context]), "\n",
                    Storyteller(solution).Tell(point));
  }
  return text;
}

}  // namespace hypha::pipeline
