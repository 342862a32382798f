// The words of the SSA text form that the printer and the parser share.

#ifndef HYPHA_PIPELINE_SSA_TEXT_WORDS_H_
#define HYPHA_PIPELINE_SSA_TEXT_WORDS_H_

#include <string_view>

namespace hypha::ssa {

// By Opcode. A call of a primitive starts with the primitive's name instead.
inline constexpr std::string_view kOpcodeWords[] = {"",       "check",   "call",      "branch",
                                                    "invoke", "closure", "transform", "external"};
// By Selection. The callee set of a direct call is declared only if it awaits a transform.
inline constexpr std::string_view kSelectionWords[] = {"direct", "switch", "layer", "method"};
// By Fusion.
inline constexpr std::string_view kFusionWords[] = {"", "fused", "accumulates", "attends"};
// By TransformKind.
inline constexpr std::string_view kTransformWords[] = {"reverse", "forward", "vmap", "checkpoint",
                                                       "custom"};

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_TEXT_WORDS_H_
