// Whether a value fits a declared type, and what it says of that type's named sizes.

#ifndef HYPHA_TOOLS_CLI_FIT_H_
#define HYPHA_TOOLS_CLI_FIT_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/type.h"

namespace hypha::cli {

// `actual` is the type of a value. Any size fits a named one: NamedSizes checks those.
bool Fits(const ir::Type& actual, const ir::Type& declared);

// Converts the plain numbers in `value` to the scalar or rank-0 types declared for them, where
// those are of the same kind or a higher one. Fails for a number that is out of range.
absl::StatusOr<ir::Literal> ConvertPlainNumbers(const ir::Literal& value, const ir::Type& declared);

// The sizes that values give to names.
class NamedSizes {
 public:
  // Requires Fits(actual, declared). `input` is whose value it is.
  void Observe(std::string_view input, const ir::Type& actual, const ir::Type& declared);
  // Fails when two values disagree.
  absl::Status Check() const;
  const ir::SizeBindings& bindings() const { return bindings_; }

 private:
  struct Observation {
    std::string input;
    ir::Dim declared;
    int64_t size = 0;
  };

  std::vector<Observation> observations_;
  ir::SizeBindings bindings_;
  std::map<std::string, std::string> bound_by_;
};

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_FIT_H_
