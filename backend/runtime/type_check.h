// Checks the values of one run against types, and keeps what they show of the named sizes.

#ifndef HYPHA_BACKEND_RUNTIME_TYPE_CHECK_H_
#define HYPHA_BACKEND_RUNTIME_TYPE_CHECK_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "backend/runtime/context.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/size_solver.h"
#include "ir/type.h"

namespace hypha::backend {

// A type that a value must have.
struct TypedName {
  std::string name;  // As a message shows it: `%x`, or "the result of @f".
  ir::Type type;
  ir::Location location;
};

// What a run must be given.
struct EntrySignature {
  std::string name;
  ir::Location location;
  std::vector<TypedName> inputs;
  std::vector<bool> needs_weight;  // By weight: whether the program can read or write it.
};

// Checks values during one run. Each failure that it returns has a place in the source.
class TypeCheck {
 public:
  TypeCheck(const Context& context, const ir::Source& source)
      : context_(context), source_(source) {}

  absl::Status CheckStart(const EntrySignature& entry, std::span<const Value> inputs);
  absl::Status Check(const TypedName& wanted, const Value& value);
  absl::Status Require(const ir::SizeCondition& condition, ir::Location location);

 private:
  bool Fits(const Value& value, const ir::Type& type);
  bool FitsShape(std::span<const int64_t> sizes, const ir::Shape& shape);
  absl::Status Mismatch(const TypedName& wanted, const Value& value) const;
  // Returns text such as ", where N is 2" for the names in these sizes that have values.
  std::string Where(std::span<const ir::Dim> sizes) const;

  const Context& context_;
  const ir::Source& source_;
  ir::SizeSolver sizes_;
  // While this is set, expressions such as `2*N` are skipped. Plain names are thus bound first, and
  // a message blames the expression that disagrees with them.
  bool skips_expressions_ = false;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_TYPE_CHECK_H_
