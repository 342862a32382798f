// Calls of primitives, read from a table, and run with more or less of them known at compile time.
//
// A line of a table is an expression in the text form, with a slot in angle brackets for each
// input:
//
//   <[A,3]>   a tensor of generated numbers; a letter is a named size, with A = 2, B = 3 and so on
//   <>        a generated scalar
//   <+[A]>    the same, but positive
//   <(1, 0)>  this literal; one that is not a tensor is an option
//
// The inputs are called %x0, %x1 and so on. After ` | ` come remarks, whose meaning each table
// gives.

#ifndef HYPHA_TESTS_PRIMITIVES_SAMPLE_H_
#define HYPHA_TESTS_PRIMITIVES_SAMPLE_H_

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/type.h"

namespace hypha::tests {

// What analysis is told of one input, from most to least.
enum class Knowledge : uint8_t { kValue, kSizes, kNames, kRank, kDType };

struct Slot {
  std::optional<ir::Literal> given;
  std::optional<ir::Shape> shape;  // Of a generated tensor.
  bool is_positive = false;

  bool is_option() const { return given && given->kind() != ir::LiteralKind::kTensor; }
};

// One input of a program: its value when run, and what analysis sees of it.
struct Input {
  std::string name;
  ir::Literal value;
  ir::Type type;
  bool is_constant = false;
};

struct Sample {
  std::string line;
  std::string expression;  // With the names of the inputs in place of the slots.
  std::vector<Slot> slots;
  std::string remarks;

  bool Has(std::string_view remark) const { return remarks.find(remark) != std::string::npos; }

  // Whether the size with this name is in a slot.
  bool Uses(std::string_view name) const;
  // Whether the remarks allow generated inputs of this dtype.
  bool Takes(ir::DType dtype) const;

  // The same knowledge of every input but the options, which are constants.
  std::vector<Knowledge> Knowing(Knowledge knowledge) const;
  // Each degree of knowledge, with options known and not, and some mixtures of them.
  std::vector<std::vector<Knowledge>> EveryKnowledge() const;

  std::vector<Input> Inputs(const std::vector<ir::Literal>& values,
                            const std::vector<Knowledge>& knowledge) const;
  // The positions of the inputs that derivatives are taken by: those of f64 that are no options.
  std::vector<int> Variables(const std::vector<Input>& inputs) const;
};

Sample ParseSample(std::string_view line);
// The lines of a file in this folder, but for comments.
std::vector<Sample> ReadSamples(std::string_view file);

ir::SizeBindings UsualSizes();

// A value for each slot. Generated ones are f64 between -2 and 2.
std::vector<ir::Literal> GenerateValues(const Sample& sample, std::mt19937& random,
                                        const ir::SizeBindings& sizes = UsualSizes());

}  // namespace hypha::tests

#endif  // HYPHA_TESTS_PRIMITIVES_SAMPLE_H_
