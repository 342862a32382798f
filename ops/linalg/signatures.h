// The parameters of the products and the factorizations of matrices.

#ifndef HYPHA_OPS_LINALG_SIGNATURES_H_
#define HYPHA_OPS_LINALG_SIGNATURES_H_

#include "ops/definition/registry.h"
#include "ops/definition/signature.h"

namespace hypha::ops {

// MatMul and BatchMatMul share this.
struct MatMulSignature : Signature {
  int x = Add("x");
  int y = Add("y");
  int transpose_a = Add("transpose_a", false);
  int transpose_b = Add("transpose_b", false);
};
inline constexpr MatMulSignature kMatMul;

// Only lowering writes these two, so they are no part of the language.
// PackColumns(y, transpose_b) lays out an f32 matrix as the right operand of a product reads it.
inline constexpr char kPackColumnsName[] = "hypha.PackColumns";
// BatchMatMul, whose `packed` is either empty or PackColumns(y, transpose_b).
inline constexpr char kPackedMatMulName[] = "hypha.PackedMatMul";
struct PackedMatMulSignature : MatMulSignature {
  int packed = Add("packed", EmptyTuple());
};
inline constexpr PackedMatMulSignature kPackedMatMul;
Registry WithPackedProducts(Registry registry);

struct QuantizedMatMulSignature : Signature {
  int x = Add("x");
  int y = Add("y");
  int x_zero_point = Add("x_zero_point");
  int y_zero_point = Add("y_zero_point");
};
inline constexpr QuantizedMatMulSignature kQuantizedMatMul;

struct SolveSignature : Signature {
  int a = Add("a");
  int b = Add("b");
  int transpose = Add("transpose", false);
};
inline constexpr SolveSignature kSolve;

struct TriangularSolveSignature : Signature {
  int a = Add("a");
  int b = Add("b");
  int lower = Add("lower", true);
  int transpose = Add("transpose", false);
};
inline constexpr TriangularSolveSignature kTriangularSolve;

}  // namespace hypha::ops

#endif  // HYPHA_OPS_LINALG_SIGNATURES_H_
