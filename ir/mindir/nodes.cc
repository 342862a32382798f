#include "ir/mindir/nodes.h"

#include <string_view>

namespace hypha::ir::mindir {

std::string_view PrimitiveOf(const Module& module, const Node& node) {
  if (node.is_parameter || node.callee.kind != OperandKind::kPrimitive) return {};
  return module.primitives[node.callee.index];
}

Type RecordedType(const Module& module, Operand operand) {
  switch (operand.kind) {
    case OperandKind::kNode:
      return module.nodes[operand.index].annotation.type;
    case OperandKind::kLiteral:
      return module.literals[operand.index].type();
    case OperandKind::kWeight: {
      const Type& type = module.weights[operand.index].type;
      return Type::Ref(type.dtype(), type.shape());
    }
    default:
      return Type::Of(TypeKind::kFunction);
  }
}

}  // namespace hypha::ir::mindir
