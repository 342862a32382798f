#include "tests/primitives/sample.h"

#include <algorithm>
#include <fstream>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "glog/logging.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/text/parser.h"
#include "ir/type.h"

namespace hypha::tests {
namespace {

constexpr int kMixtures = 3;

Slot ParseSlot(std::string_view text) {
  Slot slot{.is_positive = absl::ConsumePrefix(&text, "+")};
  if (text.starts_with('[')) {
    slot.shape = ir::ParseType(absl::StrCat("f64", text)).value().shape();
  } else if (!text.empty()) {
    slot.given = ir::ParseLiteral(text).value();
  }
  return slot;
}

bool IsI64(const ir::Type& type) { return type == ir::Type::Scalar(ir::DType::kI64); }

ir::Type KnownType(const Slot& slot, const ir::Type& type, Knowledge knowledge) {
  if (type.kind() == ir::TypeKind::kTuple && knowledge == Knowledge::kDType &&
      std::ranges::all_of(type.items(), IsI64)) {
    return ir::Type::Of(ir::TypeKind::kIntTuple);
  }
  if (type.kind() != ir::TypeKind::kTensor) return type;
  ir::Shape shape = type.shape();
  if (knowledge == Knowledge::kNames) shape = slot.shape.value_or(shape);
  if (knowledge == Knowledge::kRank) shape = ir::Shape::UnknownSizes(shape.rank());
  if (knowledge == Knowledge::kDType) shape = ir::Shape::UnknownRank();
  return ir::Type::Tensor(type.dtype(), shape);
}

ir::Literal Generate(const Slot& slot, std::mt19937& random, const ir::SizeBindings& bindings) {
  std::uniform_real_distribution<double> number(slot.is_positive ? 0.5 : -2, 2);
  if (!slot.shape) return ir::Literal::Float(number(random));
  std::vector<int64_t> sizes;
  for (const ir::Dim& size : slot.shape->dims()) sizes.push_back(size.Substitute(bindings).value());
  std::vector<double> elements(ir::CheckedElementCount(sizes).value());
  for (double& element : elements) element = number(random);
  return ir::Literal::OfTensor(ir::Tensor::FromDoubles(ir::DType::kF64, sizes, elements));
}

}  // namespace

bool Sample::Uses(std::string_view name) const {
  return std::ranges::any_of(slots, [&](const Slot& slot) {
    return slot.shape && absl::StrContains(slot.shape->ToString(), name);
  });
}

bool Sample::Takes(ir::DType dtype) const {
  if (Has("f64 only")) return dtype == ir::DType::kF64;
  if (Has("floats only")) return ir::IsFloat(dtype);
  if (dtype == ir::DType::kU64 && Has("no u64")) return false;
  return dtype != ir::DType::kBool || !Has("no bools");
}

std::vector<int> Sample::Variables(const std::vector<Input>& inputs) const {
  std::vector<int> variables;
  for (int i = 0; i < std::ssize(slots); ++i) {
    if (!slots[i].is_option() && inputs[i].value.dtype() == ir::DType::kF64) variables.push_back(i);
  }
  return variables;
}

std::vector<Knowledge> Sample::Knowing(Knowledge knowledge) const {
  std::vector<Knowledge> each;
  for (const Slot& slot : slots) each.push_back(slot.is_option() ? Knowledge::kValue : knowledge);
  return each;
}

std::vector<std::vector<Knowledge>> Sample::EveryKnowledge() const {
  constexpr Knowledge kDegrees[] = {Knowledge::kValue, Knowledge::kSizes, Knowledge::kNames,
                                    Knowledge::kRank, Knowledge::kDType};
  std::vector<std::vector<Knowledge>> all;
  const auto add = [&](const std::vector<Knowledge>& each) {
    if (std::ranges::find(all, each) == all.end()) all.push_back(each);
  };
  for (const Knowledge degree : kDegrees) {
    add(Knowing(degree));
    add(std::vector(slots.size(), degree));
  }
  std::seed_seq seed(line.begin(), line.end());
  std::mt19937 random(seed);
  for (int i = 0; i < kMixtures; ++i) {
    std::vector<Knowledge> mixture(slots.size());
    for (Knowledge& degree : mixture) degree = kDegrees[random() % std::size(kDegrees)];
    add(mixture);
  }
  return all;
}

std::vector<Input> Sample::Inputs(const std::vector<ir::Literal>& values,
                                  const std::vector<Knowledge>& knowledge) const {
  std::vector<Input> inputs;
  for (size_t i = 0; i < slots.size(); ++i) {
    inputs.push_back({.name = absl::StrCat("%x", i),
                      .value = values[i],
                      .type = KnownType(slots[i], values[i].type(), knowledge[i]),
                      .is_constant = knowledge[i] == Knowledge::kValue});
  }
  return inputs;
}

Sample ParseSample(std::string_view line) {
  Sample sample{.line = std::string(line)};
  if (const size_t bar = line.find(" | "); bar != std::string_view::npos) {
    sample.remarks = line.substr(bar + 3);
    line = line.substr(0, bar);
  }
  for (size_t open = line.find('<'); open != std::string_view::npos; open = line.find('<')) {
    const size_t close = line.find('>', open);
    CHECK_NE(close, std::string_view::npos) << sample.line;
    absl::StrAppend(&sample.expression, line.substr(0, open), "%x", sample.slots.size());
    sample.slots.push_back(ParseSlot(line.substr(open + 1, close - open - 1)));
    line.remove_prefix(close + 1);
  }
  sample.expression += line;
  return sample;
}

std::vector<Sample> ReadSamples(std::string_view file) {
  std::ifstream stream(absl::StrCat("tests/primitives/", file));
  std::vector<Sample> samples;
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty() && !line.starts_with('#')) samples.push_back(ParseSample(line));
  }
  CHECK(!samples.empty()) << file;
  return samples;
}

ir::SizeBindings UsualSizes() { return {{"A", 2}, {"B", 3}, {"C", 4}, {"D", 5}}; }

std::vector<ir::Literal> GenerateValues(const Sample& sample, std::mt19937& random,
                                        const ir::SizeBindings& sizes) {
  std::vector<ir::Literal> values;
  for (const Slot& slot : sample.slots) {
    values.push_back(slot.given ? *slot.given : Generate(slot, random, sizes));
  }
  return values;
}

}  // namespace hypha::tests
