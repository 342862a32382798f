// What a node can refer to: values by name, opsets, and the attributes of a function's caller.

#ifndef HYPHA_IR_ONNX_SCOPE_H_
#define HYPHA_IR_ONNX_SCOPE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "ir/module.h"
#include "ir/onnx/onnx.pb.h"

namespace hypha::ir::onnx {

struct Scope;

// An attribute's value, and the scope of the node that wrote it. A subgraph's names are looked up
// there, even when a function has passed it on.
struct Attribute {
  const proto::Attribute* value = nullptr;
  const Scope* scope = nullptr;
};
using Attributes = std::map<std::string_view, Attribute>;

// The model itself, or one call of a function.
struct Frame {
  std::map<std::string_view, int64_t> opsets;  // By domain.
  Attributes attributes;
  std::string place;  // For messages. It is empty for the model.
};

struct Scope {
  const Frame* frame = nullptr;
  const Scope* enclosing = nullptr;
  absl::flat_hash_map<std::string_view, Operand> values;

  std::optional<Operand> Find(std::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->enclosing) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        return found->second;
      }
    }
    return std::nullopt;
  }
};

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_SCOPE_H_
