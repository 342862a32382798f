#include "pipeline/specialize/emitter.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace hypha::pipeline {
namespace {

constexpr int32_t kChoiceCountCeiling = 1 << 20;
// A shorter tuple is copied by each update.
constexpr size_t kShortestUpdatedTuple = 32;
// A tuple is made anew when more than one in this many of its items have changed.
constexpr int64_t kItemsPerUpdate = 8;

}  // namespace

Tree Tree::Of(Value type, std::vector<Tree> parts) {
  Tree tree = {type};
  for (const Tree& part : parts) {
    tree.choice_count = std::min(tree.choice_count + part.choice_count, kChoiceCountCeiling);
  }
  tree.parts = std::make_shared<const std::vector<Tree>>(std::move(parts));
  return tree;
}

std::vector<Value> TypesOf(std::span<const Tree> trees) {
  std::vector<Value> types;
  types.reserve(trees.size());
  for (const Tree& tree : trees) types.push_back(tree.type);
  return types;
}

template <typename MakePart>
Tree Emitter::Rebuild(Value type, MakePart make_part) {
  const std::vector<Value>& types = *layout_.PartsOf(type);
  std::vector<Tree> parts;
  parts.reserve(types.size());
  for (size_t i = 0; i < types.size(); ++i) parts.push_back(make_part(i, types[i]));
  return Tree::Of(type, std::move(parts));
}

Tree Emitter::Known(Value constant) { return {constant, {layout_.Representation(constant)}}; }

Tree Emitter::Unreachable(Value type) {
  return {type,
          Add({.primitive = Find(ops::PrimitiveId::kUnreachable)}, layout_.Representation(type))};
}

Operand Emitter::Box(CallableId callable, std::span<const Tree> captures) {
  return Closure(layout_.KindOf(callable), Flatten(captures));
}

Tree Emitter::MakeClosure(Value type, std::vector<Tree> captures) {
  const CallableId callable = type.functions().front();
  const std::vector<Value>& cells = layout_.solution().callables[callable].captures;
  for (size_t i = 0; i < captures.size(); ++i) captures[i] = Coerce(captures[i], cells[i]);
  if (layout_.PartsOf(type) != nullptr) return Tree::Of(type, std::move(captures));
  return {type, Box(callable, captures)};
}

Tree Emitter::Part(const Tree& tree, size_t index) {
  if (tree.parts != nullptr) return (*tree.parts)[index];
  if (tree.updates != nullptr) {
    const Tree* updated = tree.updates->items.Find(index);
    return updated != nullptr ? *updated : Part(tree.updates->base, index);
  }
  return {(*layout_.PartsOf(tree.type))[index], Item(tree.value, static_cast<int64_t>(index))};
}

std::vector<Tree> Emitter::Parts(const Tree& tree) {
  if (tree.parts != nullptr) return *tree.parts;
  std::vector<Tree> parts;
  for (size_t i = 0; i < layout_.PartsOf(tree.type)->size(); ++i) parts.push_back(Part(tree, i));
  return parts;
}

Tree Emitter::WithPart(const Tree& tuple, size_t index, const Tree& part, Value type) {
  if (type.item_count() < kShortestUpdatedTuple) {
    std::vector<Tree> parts = Parts(tuple);
    parts[index] = part;
    return Tree::Of(type, std::move(parts));
  }
  Updates updates = {.base = tuple};
  if (tuple.updates != nullptr) {
    const Operand packed = tuple.updates->packed;
    updates = packed ? Updates{.base = {tuple.type, packed}} : *tuple.updates;
  }
  updates.items = updates.items.With(index, PackChoices(part));
  ++updates.count;
  return {.type = type,
          .updates = std::make_shared<const Updates>(std::move(updates)),
          .choice_count = tuple.choice_count};
}

bool Emitter::IsUpdatedWhole(Value type) {
  return type.parts().leaves > kMaxSplitLeaves && type.item_count() >= kShortestUpdatedTuple &&
         !type.parts().holds_function && layout_.Representation(type) == type;
}

Tree Emitter::Coerce(const Tree& tree, Value type) {
  if (tree.type == type) return tree;
  if (tree.type.Is(Kind::kBottom)) return Unreachable(type);
  if (tree.type.Is(Kind::kFunction) && layout_.PartsOf(tree.type) != nullptr) {
    return {type, Box(tree.type.functions().front(), Parts(tree))};
  }
  if (layout_.PartsOf(type) == nullptr) return {type, Pack(tree)};
  if (tree.parts == nullptr && !type.parts().holds_function) return {type, Pack(tree)};
  return Rebuild(type, [&](size_t i, Value part) { return Coerce(Part(tree, i), part); });
}

Tree Emitter::Refine(const Tree& tree, Value refined, Value declared,
                     absl::FunctionRef<ssa::NameId()> subject) {
  if (refined.Is(Kind::kFunction) && tree.type == refined) return tree;
  if (declared.Is(Kind::kDict) || lattice().LiesWithin(tree.type, declared)) {
    if (tree.type == refined) return tree;
  }
  if (layout_.PartsOf(tree.type) != nullptr && declared.kind() == tree.type.kind()) {
    return Rebuild(refined, [&](size_t i, Value part) {
      return Refine(Part(tree, i), part, declared.items()[i], subject);
    });
  }
  // Where analysis knows a size that the annotation calls by another name, it keeps what it knows.
  // That the two agree is checked all the same.
  const Operand value = Pack(tree);
  const Value claimed = lattice().Read(declared);
  if (claimed.Is(Kind::kTensor) && !lattice().LiesWithin(lattice().Read(refined), claimed)) {
    Check(value, claimed, subject());
  }
  return {refined, Check(value, layout_.Representation(refined), subject())};
}

Tree Emitter::ReadTree(const Tree& tree) {
  if (!tree.type.parts().holds_reference) return tree;
  const Value type = lattice().Read(tree.type);
  if (!type.Is(Kind::kTuple)) return {type, Read(tree.value)};
  return Rebuild(type, [&](size_t i, Value) { return ReadTree(Part(tree, i)); });
}

Operand Emitter::Condition(const Tree& tree) {
  const Operand given = Read(Pack(tree));
  if (given.type.shape().is_static()) return given;
  return Add(
      {.may_fail = true,
       .primitive = Find(ops::PrimitiveId::kSwitch),
       .operands = {given, Constant(ir::Literal::Bool(true)), Constant(ir::Literal::Bool(false))}},
      lattice().Scalar(ir::DType::kBool));
}

Tree Emitter::Select(Operand condition, const Tree& on_true, const Tree& on_false) {
  const Value type = on_true.type;
  if (Layout::IsSplit(layout_.Representation(type), kMaxSplitLeaves)) {
    return Rebuild(type, [&](size_t i, Value) {
      return Select(condition, Part(on_true, i), Part(on_false, i));
    });
  }
  return {type, Add({.primitive = Find(ops::PrimitiveId::kSwitch),
                     .operands = {condition, Pack(on_true), Pack(on_false)}},
                    layout_.Representation(type))};
}

Operand Emitter::Filled(const Tree& like, std::string_view filler) {
  if (like.type.Is(Kind::kFunction)) return EmptyEnv();
  if (like.type.Is(Kind::kTagged)) return Filled(Part(like, 0), filler);
  if (layout_.PartsOf(like.type) == nullptr) return Call(filler, {like.value});
  std::vector<Operand> items;
  for (const Tree& part : Parts(like)) items.push_back(Filled(part, filler));
  return Tuple(items);
}

Operand Emitter::PackChoice(const Tree& choice) {
  std::vector<Operand> closures;
  for (const Tree& arm : *choice.parts) closures.push_back(Pack(Coerce(arm, choice.type)));
  if (choice.choice == ssa::Selection::kSwitch) {
    return Call("Switch", {choice.value, closures[0], closures[1]});
  }
  return Call("TupleGetItem", {Tuple(closures), choice.value});
}

Tree Emitter::PackChoices(const Tree& tree) {
  if (tree.choice_count == 0) return tree;
  if (tree.is_choice()) return {tree.type, PackChoice(tree)};
  return Rebuild(tree.type, [&](size_t i, Value) { return PackChoices(Part(tree, i)); });
}

Operand Emitter::PackUpdates(const Tree& tuple) {
  const Updates& updates = *tuple.updates;
  if (updates.packed) return updates.packed;
  Operand packed = updates.base.value;
  if (packed && updates.base.type == tuple.type && IsUpdatedWhole(tuple.type) &&
      updates.count * kItemsPerUpdate < static_cast<int64_t>(tuple.type.item_count())) {
    updates.items.ForEach([&](size_t index, const Tree& item) {
      packed = Add({.primitive = Find(ops::PrimitiveId::kTupleSetItem),
                    .operands = {packed, Int(static_cast<int64_t>(index)), Pack(item)}},
                   tuple.type);
    });
  } else {
    packed = Pack(Tree::Of(tuple.type, Parts(tuple)));
  }
  return updates.packed = packed;
}

Operand Emitter::Pack(const Tree& tree) {
  if (tree.is_choice()) return PackChoice(tree);
  if (tree.updates != nullptr) return PackUpdates(tree);
  if (tree.parts == nullptr) return tree.value;
  std::vector<Operand> items;
  items.reserve(tree.parts->size());
  for (const Tree& part : *tree.parts) items.push_back(Pack(part));
  return Tuple(items);
}

void Emitter::AppendLeaves(const Tree& tree, int64_t limit, std::vector<Operand>& leaves) {
  if (tree.type.Is(Kind::kBottom)) return;
  const Value representation = layout_.Representation(tree.type);
  if (!Layout::IsSplit(representation, limit)) return leaves.push_back(Pack(tree));
  for (size_t i = 0; i < representation.items().size(); ++i) {
    AppendLeaves(Part(tree, i), limit, leaves);
  }
}

std::vector<Operand> Emitter::Flatten(std::span<const Tree> trees, int64_t limit) {
  std::vector<Operand> leaves;
  for (const Tree& tree : trees) AppendLeaves(tree, limit, leaves);
  return leaves;
}

std::vector<Tree> Emitter::Unflatten(std::span<const Value> types, std::span<const Operand>& leaves,
                                     int64_t limit) {
  std::vector<Tree> trees;
  trees.reserve(types.size());
  for (const Value type : types) {
    if (type.Is(Kind::kBottom)) {
      trees.push_back({type});
    } else if (Layout::IsSplit(layout_.Representation(type), limit)) {
      trees.push_back(Tree::Of(type, Unflatten(*layout_.PartsOf(type), leaves, limit)));
    } else {
      trees.push_back({type, leaves.front()});
      leaves = leaves.subspan(1);
    }
  }
  return trees;
}

Operand Emitter::ToExternal(const Tree& tree) {
  if (tree.type.Is(Kind::kBottom)) return Unreachable(lattice().Of(Kind::kUndetermined)).value;
  if (layout_.Representation(tree.type) == tree.type) return Read(Pack(tree));
  if (tree.type.Is(Kind::kFunction)) return Pack(Coerce(tree, lattice().Of(Kind::kFunction)));
  std::vector<Operand> items;
  for (const Tree& part : Parts(tree)) items.push_back(ToExternal(part));
  if (tree.type.Is(Kind::kTuple)) return Tuple(items);
  if (tree.type.Is(Kind::kTagged)) return Call("J", items);
  std::vector<ir::Literal> names;
  for (const std::string& name : tree.type.parts().names)
    names.push_back(ir::Literal::String(name));
  return Call("MakeDict", {Constant(ir::Literal::Tuple(std::move(names))), Tuple(items)});
}

Tree Emitter::FromExternal(Operand value, Value type) {
  if (layout_.Representation(type) == type || layout_.PartsOf(type) == nullptr)
    return {type, value};
  return Rebuild(type, [&](size_t i, Value part) -> Tree {
    if (type.Is(Kind::kFunction)) return {part, value};
    return FromExternal(
        type.Is(Kind::kTagged) ? Call("Jinv", {value}) : Item(value, static_cast<int64_t>(i)),
        part);
  });
}

Tree Emitter::CallExternal(int32_t external, std::span<const Operand> operands, Value type) {
  const Value result = lattice().FromType(type.type());
  return FromExternal(EmitCall(ssa::Opcode::kExternal, external, operands, {&result, 1}).front(),
                      type);
}

}  // namespace hypha::pipeline
