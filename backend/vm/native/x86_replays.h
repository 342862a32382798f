// Writes x86-64 code for a replay. Its guards become comparisons with constants, and its work is
// written out or called directly.

#ifndef HYPHA_BACKEND_VM_NATIVE_X86_REPLAYS_H_
#define HYPHA_BACKEND_VM_NATIVE_X86_REPLAYS_H_

#include "backend/vm/code.h"
#include "backend/vm/native/region.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/replay.h"

namespace hypha::backend::vm::x86 {

// Requires that the site has a replay, and that no value is held in a register of the processor.
// Where Replay::Run would give false, the code changes nothing and jumps to `failure`.
void WriteReplay(Assembler& out, const Code& code, const RegionNode& node, SiteState& site,
                 Assembler::Label failure);

}  // namespace hypha::backend::vm::x86

#endif  // HYPHA_BACKEND_VM_NATIVE_X86_REPLAYS_H_
