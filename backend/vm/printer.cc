#include "backend/vm/printer.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "backend/runtime/literals.h"
#include "backend/vm/code.h"
#include "ir/literal.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {
namespace {

// By opcode. $out, $a, $b and $c are those fields as slots, and #out, #c and #table as numbers.
constexpr std::string_view kForms[] = {
    "$out = add.i64 $a, $b",
    "$out = add.f32 $a, $b",
    "$out = add.f64 $a, $b",
    "$out = sub.i64 $a, $b",
    "$out = sub.f32 $a, $b",
    "$out = sub.f64 $a, $b",
    "$out = mul.i64 $a, $b",
    "$out = mul.f32 $a, $b",
    "$out = mul.f64 $a, $b",
    "$out = mul_add.i64 $a, $b, $c",
    "$out = mul_add.f32 $a, $b, $c",
    "$out = mul_add.f64 $a, $b, $c",
    "$out = div.f32 $a, $b",
    "$out = div.f64 $a, $b",
    "$out = $primitive $operands",
    "assert $a",
    "if_less.i64 $a, $b -> #out else #c",
    "if_less.f32 $a, $b -> #out else #c",
    "if_less.f64 $a, $b -> #out else #c",
    "if_less_equal.i64 $a, $b -> #out else #c",
    "if_less_equal.f32 $a, $b -> #out else #c",
    "if_less_equal.f64 $a, $b -> #out else #c",
    "if_equal.i64 $a, $b -> #out else #c",
    "if_equal.f32 $a, $b -> #out else #c",
    "if_equal.f64 $a, $b -> #out else #c",
    "if $a -> #out else #c",
    "jump #out",
    "call #out, with its frame at $a",
    "invoke method #table, with its frame at $a",
    "tail_invoke method #table",
    "return $a",
    "return_frame",
    "halt",
    "$out = move $a",
    "$out = copy $a",
    "drop $a",
    "$out = load $a",
    "$out = item #table of $a",
    "$out = stand_in $a",
    "$out = zeros #table",
    "$out = literal #table",
    "$out = recall #table",
    "$out = zeros_of $a",
    "$out = size #table of $a",
    "$out = pack $inputs",
    "$out = $callee $inputs",
    "$out = push $inputs",
    "$out and #c more = pop $inputs",
    "$out = get_element $inputs",
    "$out = set_element $inputs",
    "$out = add_element $inputs",
    "$out = record $inputs",
    "$out = recorded $inputs",
    "$out = select $comparison $inputs",
    "$out = group $inputs",
    "check $a",
    "require #table",
    "fail #table",
};
static_assert(std::size(kForms) == static_cast<size_t>(Opcode::kFail) + 1);

std::string Spell(const Code& code, Slot slot) {
  constexpr int64_t kMostElements = 4;
  const int32_t index = IndexOf(slot);
  if ((slot & kInWeights) != 0) return absl::StrCat("w", index);
  if (IsRegister(slot)) return absl::StrCat("r", index, (slot & kLastUse) != 0 ? "!" : "");
  const std::optional<ir::Literal> constant =
      ToLiteral(code.constants[index], code.module->weights);
  return constant ? constant->ToString(kMostElements) : absl::StrCat("constant", index);
}

std::string Spell(const Code& code, std::span<const Slot> slots) {
  return absl::StrJoin(slots, ", ", [&](std::string* text, Slot x) { *text += Spell(code, x); });
}

std::string Spell(const Code& code, const Instruction& at) {
  const std::string_view form = kForms[static_cast<int>(at.opcode)];
  std::map<std::string_view, std::string> parts = {{"#out", absl::StrCat(at.out)},
                                                   {"#c", absl::StrCat(at.c)},
                                                   {"#table", absl::StrCat(at.table)}};
  const auto has = [&](std::string_view part) { return absl::StrContains(form, part); };
  if (has("$callee")) {
    parts["$callee"] = code.sites[at.table].callee->primitive->name;
  } else if (has("$comparison")) {
    const std::string_view branch = kForms[static_cast<int>(code.sites[at.table].comparison)];
    parts["$comparison"] = branch.substr(0, branch.find(' '));
  } else if (has("$c")) {
    parts["$c"] = Spell(code, at.c);
  }
  for (const auto& [name, slot] : {std::pair{"$out", at.out}, {"$a", at.a}, {"$b", at.b}}) {
    if (has(name)) parts[name] = Spell(code, slot);
  }
  if (has("$primitive")) {
    const ScalarLoop& loop = code.loops[at.table];
    const Slot operands[] = {at.a, at.b, at.c};
    parts["$primitive"] = loop.primitive;
    parts["$operands"] = Spell(code, std::span(operands).first(loop.operand_count));
  }
  if (has("$inputs")) parts["$inputs"] = Spell(code, code.InputsOf(code.sites[at.table]));
  if (at.opcode == Opcode::kGroup) {
    parts["group"] = absl::StrJoin(
        code.sites[at.table].group->steps, "+",
        [](std::string* text, const FusedGroup::Step& step) { *text += step.primitive->name; });
  }
  return absl::StrReplaceAll(form, parts);
}

}  // namespace

std::string Print(const Code& code) {
  std::map<size_t, std::string_view> names;
  for (size_t id = 0; id < code.function_starts.size(); ++id) {
    const ssa::Function& function = code.module->functions[id];
    if (!function.is_removed()) names[code.function_starts[id]] = function.name;
  }
  std::string text;
  for (size_t i = 0; i < code.instructions.size(); ++i) {
    if (names.contains(i)) absl::StrAppend(&text, "@", names[i], ":\n");
    absl::StrAppend(&text, absl::Dec(i, absl::kSpacePad4), "  ", Spell(code, code.instructions[i]),
                    "\n");
  }
  return text;
}

}  // namespace hypha::backend::vm
