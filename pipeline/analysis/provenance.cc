#include "pipeline/analysis/provenance.h"

#include <optional>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "pipeline/analysis/evaluators.h"

namespace hypha::pipeline {
namespace {

std::optional<Point> PointOf(ContextId context, const Use& use) {
  return use.slot < 0 ? std::nullopt : std::optional(Point{context, use.slot});
}

bool HaveOneShape(Value a, Value b) {
  return a.Is(Kind::kTensor)
             ? b.Is(Kind::kTensor) && a.shape() == b.shape() && a.dtype() == b.dtype()
             : a.type() == b.type();
}

}  // namespace

const Step* Provenance::StepAt(Point point) const {
  const Body& body = *solution_.contexts[point.context].body;
  return point.slot < body.input_count() ? nullptr : &body.steps[point.slot - body.input_count()];
}

ir::Location Provenance::LocationOf(Point point) const {
  if (const Step* step = StepAt(point)) return step->location;
  const Body& body = *solution_.contexts[point.context].body;
  const ir::NodeId node = body.inputs[point.slot];
  return node == kNoNode ? body.location : solution_.module->nodes[node].location;
}

std::string Provenance::MakerOf(Point point) const {
  const Step* step = StepAt(point);
  if (step == nullptr || step->kind == StepKind::kWeight) {
    return solution_.NameOf(*solution_.contexts[point.context].body, point.slot);
  }
  if (step->primitive != nullptr) return step->primitive->name;
  if (step->unknown_name != nullptr) return *step->unknown_name;
  if (step->graph != ir::kNoGraph) {
    return absl::StrCat("@", solution_.module->graphs[step->graph].name);
  }
  return step->kind == StepKind::kRefine ? "an annotation" : "a call";
}

std::span<const Target> Provenance::TargetsAt(Point point) const {
  const Step* step = StepAt(point);
  if (step == nullptr || step->kind == StepKind::kComposite) return {};
  const Context& context = solution_.contexts[point.context];
  return context.TargetsOf(point.slot - context.body->input_count());
}

std::optional<Point> Provenance::ArgumentFor(Point input) const {
  const Context& callee = solution_.contexts[input.context];
  if (callee.caller == kNoContext) return std::nullopt;
  const Context& caller = solution_.contexts[callee.caller];
  const Target& target = caller.targets[callee.caller_target];
  const Step& call = caller.body->steps[target.step];
  const std::span<const Use> uses = caller.body->UsesOf(call);
  const int captures = callee.body->capture_count;
  size_t first_capture = 0;
  size_t first_argument = target.callable == kNoCallable ? captures : 1;
  if (call.kind == StepKind::kBranch) {
    const Arm arm = solution_.ArmOf(call, solution_.ArmOf(call, 0).graph != callee.body->graph);
    first_capture = arm.first_capture;
    first_argument = arm.first_argument;
  }
  if (input.slot < captures) {
    if (target.callable == kNoCallable) {
      return PointOf(callee.caller, uses[first_capture + input.slot]);
    }
    const Callable& closure = solution_.callables[target.callable];
    const Context& creator = solution_.contexts[closure.creator];
    if (closure.step >= creator.steps_reached()) return std::nullopt;
    return PointOf(closure.creator,
                   creator.body->UsesOf(creator.body->steps[closure.step])[input.slot]);
  }
  const std::span<const Use> arguments = uses.subspan(first_argument);
  int position = input.slot - captures;
  if (callee.body->graph != ir::kNoGraph) {
    position = BindToGraph(solution_.module->graphs[callee.body->graph], call,
                           static_cast<int>(arguments.size()))
                   ->sources[position];
  }
  return position < 0 ? std::nullopt : PointOf(callee.caller, arguments[position]);
}

std::optional<Point> Provenance::ResultOf(ContextId id) const {
  if (id == kNoContext) return std::nullopt;
  const Context& context = solution_.contexts[id];
  if (context.body->result.slot >= std::ssize(context.values)) return std::nullopt;
  return PointOf(id, context.body->result);
}

std::optional<Point> Provenance::Predecessor(Point point) const {
  const Step* step = StepAt(point);
  if (step == nullptr) return ArgumentFor(point);
  const Context& context = solution_.contexts[point.context];
  const std::span<const Target> targets = TargetsAt(point);
  if (!targets.empty()) return targets.size() == 1 ? ResultOf(targets[0].context) : std::nullopt;
  for (const Use& use : context.body->UsesOf(*step)) {
    if (HaveOneShape(ValueAt(point), context.ValueOf(use))) return PointOf(point.context, use);
  }
  return std::nullopt;
}

Point Provenance::OriginOfType(Point point) const {
  for (int walked = 0; walked < kMaxWalk; ++walked) {
    const std::optional<Point> earlier = Predecessor(point);
    if (!earlier || !HaveOneShape(ValueAt(point), ValueAt(*earlier))) break;
    point = *earlier;
  }
  return point;
}

}  // namespace hypha::pipeline
