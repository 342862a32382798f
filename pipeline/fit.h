// Whether a value fits a declared type, and what it says of that type's named sizes.

#ifndef HYPHA_PIPELINE_FIT_H_
#define HYPHA_PIPELINE_FIT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::pipeline {

// The annotation of a parameter of the entry graph, if it has one.
std::optional<ir::Type> DeclaredType(const ir::Node& parameter);

// Whether `actual`, the type of a value, is `declared` for some values of the named sizes. So
// f32[4] fits f32[2*N], and f32[3] does not.
bool Fits(const ir::Type& actual, const ir::Type& declared);
// Like Fits, but a declared size that has a name in it accepts any size.
bool FitsButForNames(const ir::Type& actual, const ir::Type& declared);

// Converts the plain numbers in `value` to the scalar or rank-0 types declared for them, where
// those are of the same kind or a higher one. Fails for a number that is out of range.
absl::StatusOr<ir::Literal> ConvertPlainNumbers(const ir::Literal& value, const ir::Type& declared);

// Whether `value`, as the default of an input of this type, is a number that fills a tensor.
bool FillsTensor(const ir::Literal& value, const ir::Type& declared);
// That tensor. A size that the bindings leave open is 1.
absl::StatusOr<ir::Literal> FilledTensor(const ir::Literal& number, const ir::Type& declared,
                                         const ir::SizeBindings& bindings);

// The sizes that several values give to names.
class NamedSizes {
 public:
  // Records the type of the input called `input`. Requires FitsButForNames(actual, declared).
  void Observe(std::string_view input, const ir::Type& actual, const ir::Type& declared);
  // Looks only at names that are a whole size somewhere, as N is in f32[N] but not in f32[2*N].
  // Fails when another size contradicts them.
  absl::Status CheckPlainNames() const;
  // The names that can have only one value. Fails when no values of the names give every size.
  absl::StatusOr<ir::SizeBindings> Solve() const;

 private:
  struct Observation {
    std::string input;
    ir::Dim declared;
    int64_t size = 0;
  };

  absl::Status Disagreement(const Observation& odd) const;

  std::vector<Observation> observations_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_FIT_H_
