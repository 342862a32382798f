// Works out what a MindIR file leaves implicit: what each name refers to, how the graphs nest, and
// an order of statements that respects data, monad and ControlDepend edges.

#ifndef HYPHA_IR_MINDIR_OUTLINE_H_
#define HYPHA_IR_MINDIR_OUTLINE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/mindir/mindir.pb.h"

namespace hypha::ir::mindir {

using SymbolId = int32_t;
inline constexpr SymbolId kNoSymbol = -1;

// Anything that has a name. It points into the model, which must outlive it.
struct Symbol {
  enum class Kind : uint8_t { kPrimitive, kGraph, kWeight, kConstant, kInput, kCall };

  Kind kind;
  std::string_view name;
  int graph = 0;  // The graph that lists it, or that it is.
  proto::Primitive* primitive = nullptr;
  proto::Tensor* weight = nullptr;
  const proto::ValueInfo* input = nullptr;
  proto::Node* node = nullptr;  // Of a constant or a call.

  // Of a call. `op` is empty unless it calls an operator, and in old files there is then no callee.
  std::string_view op;
  SymbolId callee = kNoSymbol;
  std::vector<SymbolId> arguments;

  bool is_local() const { return kind == Kind::kInput || kind == Kind::kCall; }
};

struct GraphOutline {
  SymbolId symbol = kNoSymbol;
  int parent = -1;
  std::vector<SymbolId> inputs;
  std::vector<SymbolId> calls;  // In an order in which they can run.
  std::vector<SymbolId> results;
};

struct Outline {
  // The graph and the node, for a message.
  std::string PlaceOf(SymbolId symbol) const;
  absl::Status ErrorAt(SymbolId symbol, std::string_view message, std::string hint = "") const;

  std::string path;
  std::vector<Symbol> symbols;
  std::vector<GraphOutline> graphs;  // In the file's order, so the entry is first.
  std::vector<int> reachable;        // The graphs that the entry can reach, parents first.
};

// A name as the user knows it: without its graph.
std::string_view ShortName(std::string_view name);

absl::StatusOr<Outline> MakeOutline(proto::Model& model, const std::string& path);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_OUTLINE_H_
