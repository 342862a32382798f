// The sorts of value that generated programs compute with, and the expressions that give each.

#ifndef HYPHA_TESTS_GENERATED_GRAMMAR_H_
#define HYPHA_TESTS_GENERATED_GRAMMAR_H_

#include <span>
#include <string_view>

namespace hypha::generated {

// Values of one sort always join. In a pattern, `$` and a sort's letter is a hole for an expression
// of that sort, and `$T` one of the pattern's own sort.
enum class Sort : char {
  kSingle = 'S',     // f64[]
  kPair = 'P',       // f64[2]
  kRow = 'V',        // f64[n], where n is the size of the input %x and may be 0
  kMatrix = 'M',     // f64[n,2]
  kRagged = 'D',     // A vector of any length
  kFloat = 'F',      // f64
  kInteger = 'I',    // i64
  kCondition = 'B',  // bool
  kTuple = 'U',      // (f64[n], (f64[], i64))
  kReference = 'R',  // ref<f64[2]>
  kAlias = 'A',      // A ref<f64[2]> that analysis must know to have the key of %a
  kFunction = 'f',   // From f64[] to f64[]; it writes no weight
  kProcedure = 'p',  // The same, but it may
  kMap = 'm',        // From f64[n] to f64[n]; it writes no weight
};

// Repeats make a sort more likely.
inline constexpr std::string_view kAllSorts = "SSSPPVVVMDFIBURAfpm";
inline constexpr std::string_view kFunctionSorts = "fpm";
inline constexpr std::string_view kSummableSorts = "SPVMF";
inline constexpr std::string_view kResultSorts = "SSPVMDFIUR";
inline constexpr std::string_view kDifferentiableSorts = "SSPVVMF";

constexpr bool IsAmong(Sort sort, std::string_view sorts) {
  return sorts.find(static_cast<char>(sort)) != std::string_view::npos;
}

struct Pattern {
  std::string_view sorts;  // Those that it can give.
  std::string_view text;
};

// Patterns with no holes, and those with some. So that differences approximate derivatives, values
// grow slowly, and each kink or step lies at a threshold that no other constant is near.
std::span<const Pattern> Leaves();
std::span<const Pattern> Compounds();
// Expressions that fail for some values of the input %n, which analysis does not know. Those that
// give a tensor are listed as ragged.
std::span<const Pattern> Risks();
// Statements that write a weight.
std::span<const std::string_view> Writes();

// The weights and the top-level graphs that patterns name.
std::string_view WeightDefinitions();
std::span<const std::string_view> HelperGraphs();

}  // namespace hypha::generated

#endif  // HYPHA_TESTS_GENERATED_GRAMMAR_H_
