// Primitives that read and write weights through references.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

using abstract::kUnknownIdentity;
using ir::DType;

// Describes the weight that a write goes to.
struct Target {
  std::string name;  // For messages.
  Value tensor;      // Undetermined when only the run can tell.
};

Target TargetOf(Call& call, Value handle) {
  const std::span<const ir::Weight> weights = call.host().weights();
  if (handle.identity() != kUnknownIdentity && handle.identity() < std::ssize(weights)) {
    const ir::Weight& weight = weights[handle.identity()];
    return {absl::StrCat("%", weight.name), call.lattice().FromType(weight.type)};
  }
  return {"the weight",
          handle.Is(Kind::kRef) ? handle.items()[1] : call.lattice().Of(Kind::kUndetermined)};
}

bool MayHoldOneElement(const ir::Shape& shape) {
  return std::ranges::all_of(shape.dims(), MayBeOne);
}

// The value may be promoted to the weight's dtype, but never the weight to the value's.
bool CheckDType(Call& call, const Target& target, int argument) {
  const Value value = call[argument];
  const DType dtype = target.tensor.dtype();
  const DType promoted = value.Is(Kind::kScalar) ? ir::PromoteBesideTensor(dtype, value.dtype())
                                                 : ir::Promote(dtype, value.dtype());
  if (promoted == dtype) return true;
  call.Fail(absl::StrCat(target.name, " is ", target.tensor.Brief(), " and cannot take ",
                         value.Brief(), ": a weight that is written is never promoted"),
            {argument}, absl::StrCat("Cast the value to ", ir::DTypeName(dtype)));
  return false;
}

// Checks that argument 1 can be written to the weight, and gives the weight's type.
Value CheckWrite(Call& call) {
  const Target target = TargetOf(call, call[0]);
  const Value value = call[1];
  if (!value.is_numeric()) return call.FailArgument(1, "a tensor or a scalar");
  if (!target.tensor.Is(Kind::kTensor) || !CheckDType(call, target, 1)) return target.tensor;
  const ir::Shape& shape = target.tensor.shape();
  const bool is_one_element = shape.rank() != value.shape().rank() && MayHoldOneElement(shape) &&
                              MayHoldOneElement(value.shape());
  if (value.Is(Kind::kScalar) || is_one_element || UnifyShapes(call, shape, value.shape())) {
    return target.tensor;
  }
  return call.Fail(absl::StrCat(target.name, " is ", target.tensor.Brief(), " and cannot take ",
                                value.Brief(), ": the shapes differ"),
                   {1});
}

Value InferAssign(Call& call) {
  if (!call[0].Is(Kind::kRef)) return call.FailArgument(0, "a reference to a weight");
  return CheckWrite(call);
}

Value InferStateSetItem(Call& call) {
  if (!call[0].Is(Kind::kRefKey) && !call[0].Is(Kind::kKey)) {
    return call.FailArgument(0, "a refkey or a key");
  }
  if (call[0].identity() >= std::ssize(call.host().weights())) {
    return call.Fail("the key names a value that is not a weight", {0}, "use RefToEmbed(%weight)");
  }
  CheckWrite(call);
  return call.lattice().Scalar(DType::kBool);
}

Value InferScatterAdd(Call& call) {
  if (!call[0].Is(Kind::kRef)) return call.FailArgument(0, "a reference to a weight");
  if (!call[1].is_numeric() || !ir::IsInteger(call[1].dtype())) {
    return call.FailArgument(1, "integers");
  }
  if (!call[2].Is(Kind::kTensor)) return call.FailArgument(2, "a tensor");
  const Target target = TargetOf(call, call[0]);
  if (!target.tensor.Is(Kind::kTensor) || !CheckDType(call, target, 2)) return target.tensor;
  const ir::Shape& table = target.tensor.shape();
  if (!table.has_rank() || !call[1].shape().has_rank()) return target.tensor;
  if (table.rank() == 0) return call.Fail(absl::StrCat(target.name, " has no rows"));
  std::vector<ir::Dim> dims = call[1].shape().dims();
  dims.insert(dims.end(), table.dims().begin() + 1, table.dims().end());
  const ir::Shape expected(std::move(dims));
  if (UnifyShapes(call, expected, call[2].shape())) return target.tensor;
  return call.FailArgument(
      2, absl::StrCat("of shape ", expected.ToString(), ", a row of ", target.name, " per index"));
}

Value InferLoad(Call& call) {
  if (!call[0].Is(Kind::kRef) && !call[0].Is(Kind::kTensor)) {
    return call.FailArgument(0, "a reference or a tensor");
  }
  return call.lattice().Read(call[0]);
}

Value InferMakeRefKey(Call& call) {
  if (!call[0].Is(Kind::kString) || !call[0].constant()) {
    return call.FailArgument(0, "a constant string, the name of a weight");
  }
  const std::string& tag = call[0].constant()->text();
  const std::span<const ir::Weight> weights = call.host().weights();
  const auto found = std::ranges::find(weights, tag, &ir::Weight::name);
  if (found != weights.end()) {
    return call.lattice().RefKey(static_cast<int32_t>(found - weights.begin()));
  }
  std::vector<std::string> names;
  for (const ir::Weight& weight : weights) names.push_back(weight.name);
  const std::string closest = ir::ClosestName(tag, names);
  return call.Fail(absl::StrCat("no weight is named \"", tag, "\""), {},
                   closest.empty() ? "" : absl::StrCat("did you mean \"", closest, "\"?"));
}

Value InferMakeRef(Call& call) {
  abstract::Lattice& lattice = call.lattice();
  const Value origin = lattice.Read(call[2]);
  if (!call[0].Is(Kind::kRefKey)) return call.FailArgument(0, "a refkey");
  if (!call[1].Is(Kind::kTensor)) return call.FailArgument(1, "a tensor");
  if (!origin.Is(Kind::kTensor)) return call.FailArgument(2, "a tensor or a reference");
  return lattice.Ref(call[0].identity(), call[1], origin, call[2].is_sparse(), /*detached=*/true);
}

// A rule that takes one part of a reference.
auto PartOfRef(Value (*part)(abstract::Lattice&, Value)) {
  return [part](Call& call) {
    return call[0].Is(Kind::kRef) ? part(call.lattice(), call[0])
                                  : call.FailArgument(0, "a reference");
  };
}

void AddWrites(Registry& registry) {
  const auto add = [&](Primitive primitive) {
    primitive.flow = Flow::kZero;
    primitive.effect = Effect::kWrites;
    primitive.keeps_references = 0b1;
    registry.Add(std::move(primitive));
  };
  add({.name = "Assign",
       .params = {"ref", "value"},
       .summary = "Writes a weight, and yields its new value",
       .infer = InferAssign});
  add({.name = "AssignAdd",
       .params = {"ref", "value"},
       .summary = "Adds to a weight, and yields its new value",
       .infer = InferAssign});
  add({.name = "AssignSub",
       .params = {"ref", "value"},
       .summary = "Subtracts from a weight, and yields its new value",
       .infer = InferAssign});
  add({.name = "ScatterAdd",
       .params = {"ref", "indices", "updates"},
       .summary = "Adds to some rows of a weight, in place",
       .infer = InferScatterAdd});
  add({.name = "StateSetItem",
       .params = {"key", "value"},
       .summary = "Writes the weight that a `refkey` or `key` names; true when run",
       .infer = InferStateSetItem});
}

}  // namespace

void AddWeights(Registry& registry) {
  AddWrites(registry);
  registry.Add({.name = "Load",
                .params = {"ref", {"u", ir::Literal()}},
                .summary = "A snapshot that later writes leave alone",
                .infer = InferLoad,
                .flow = Flow::kStructural,
                .effect = Effect::kReads,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "UpdateState",
                .params = {"u", ir::Parameter::Rest("after")},
                .summary = "A `monad`, as in MindIR",
                .infer = [](Call& call) { return call.lattice().Of(Kind::kMonad); },
                .flow = Flow::kZero,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "MakeRefKey",
                .params = {"tag"},
                .summary = "The constant `refkey` of the weight so named",
                .infer = InferMakeRefKey,
                .flow = Flow::kZero});
  registry.Add({.name = "MakeRef",
                .params = {"key", "value", "origin"},
                .summary = "A `ref` that reads as `value` and writes to the weight named by `key`",
                .infer = InferMakeRef,
                .gradient = [](GradientBuilder& g) { g.Pass(1, g.dy()); },
                .effect = Effect::kReads,
                .keeps_references = 0b100});
  registry.Add({.name = "GetRefKey",
                .params = {"ref"},
                .summary = "The `refkey` of a reference",
                .infer = PartOfRef([](abstract::Lattice& lattice, Value ref) {
                  return lattice.RefKey(ref.identity());
                }),
                .flow = Flow::kZero,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "GetRefValue",
                .params = {"ref"},
                .summary = "What a reference reads as",
                .infer = PartOfRef([](abstract::Lattice&, Value ref) { return ref.inner(); }),
                .flow = Flow::kStructural,
                .effect = Effect::kReads,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "GetRefOrigin",
                .params = {"ref"},
                .summary = "The origin of a reference, as a tensor; a weight is its own",
                .infer = PartOfRef([](abstract::Lattice&, Value ref) { return ref.items()[1]; }),
                .flow = Flow::kStructural,
                .effect = Effect::kReads,
                .keeps_references = kEveryArgument});
}

}  // namespace hypha::ops
