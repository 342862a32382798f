#include "backend/vm/backtrace.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {
namespace {

constexpr size_t kMaxCallersShown = 8;

}  // namespace

absl::Status WithCallers(const absl::Status& failure, const Code& code, ssa::Position position,
                         std::span<const Instruction* const> calls) {
  const ssa::Module& module = *code.module;
  std::vector<ir::Diagnostic> diagnostics = ir::DiagnosticsOf(failure);
  std::vector<ir::Note>& notes = diagnostics.front().notes;
  // Each place is shown once, so that a recursion does not crowd out the call that began it.
  std::vector<ir::Location> shown = {position.location};
  const auto note = [&](std::string_view callee, ir::Location call) {
    if (notes.size() == kMaxCallersShown || std::ranges::count(shown, call) > 0) return;
    shown.push_back(call);
    notes.push_back({module.source->Resolve(call),
                     callee.empty() ? "in the function that is called here"
                                    : absl::StrCat("in @", callee, ", called here")});
  };
  const auto note_inlined = [&](ssa::CallStackId stack) {
    module.call_stacks.ForEachCall(stack, [&](ssa::NameId callee, ir::Location call) {
      note(module.names[callee], call);
      return notes.size() < kMaxCallersShown;
    });
  };

  note_inlined(position.calls);
  absl::flat_hash_set<const Instruction*> seen;
  // The first call is that of the entry, which has no place in the source.
  for (size_t depth = calls.size(); depth > 1 && notes.size() < kMaxCallersShown; --depth) {
    const Instruction* call = calls[depth - 1];
    if (!seen.insert(call).second) continue;
    const ssa::Position caller = code.positions[call - code.instructions.data()];
    note(call->opcode == Opcode::kCall ? module.functions[call->table].name : "", caller.location);
    note_inlined(caller.calls);
  }
  return ir::ErrorStatus(diagnostics, failure.code());
}

}  // namespace hypha::backend::vm
