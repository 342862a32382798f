// Spells and reads the types of SSA values. They say more than the types of the language:
//
//     const 3                  a literal
//     size(N+1)                an integer that is an expression in named sizes
//     maybe_ref f32[2]         a tensor, or a reference that reads as one
//     ref(f32[2], id 0, sparse, detached, origin f32[2])
//     key(f32[2], id 7, sparse)
//     refkey(id 0)
//     dict("a": i64), j(f32), never, error
//
// All that follows the first type in a `ref` or `key` is optional.

#ifndef HYPHA_PIPELINE_SSA_TEXT_TYPES_H_
#define HYPHA_PIPELINE_SSA_TEXT_TYPES_H_

#include <cstdint>
#include <string>

#include "ir/text/lexer.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// Tensors with more elements are left out, and cannot be read again.
std::string SpellType(Type type, int64_t max_elements);

// Raises the module's `key_count` past any key that it reads. After a failure of the lexer the
// result is some type that means nothing.
Type ReadType(ir::Lexer& lexer, Module& module, int depth = 0);

// Reads a number from 0 up that is small enough for an id.
int32_t ReadId(ir::Lexer& lexer);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_TEXT_TYPES_H_
