// Protobuf's JSON writer cannot serve here: it holds every number as a double, which loses large
// integers, and writes an object's members in hash order.

#include "tools/cli/json_report.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/runtime/literals.h"
#include "ir/spelling.h"
#include "tools/cli/text_report.h"

namespace hypha::cli {
namespace {

// A byte that is not UTF-8 becomes the replacement character.
std::string String(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const ir::Character character = ir::FirstCharacter(text);
    if (character.length == 0) {
      json += "\\ufffd";
    } else if (character.code == '\n') {
      json += "\\n";
    } else if (character.code < ' ') {
      absl::StrAppend(&json, "\\u", absl::Hex(uint32_t{character.code}, absl::kZeroPad4));
    } else {
      if (character.code == '"' || character.code == '\\') json += '\\';
      json += text.substr(0, character.length);
    }
    text.remove_prefix(std::max(character.length, 1));
  }
  return json + '"';
}

class Object {
 public:
  Object& Add(std::string_view name, const absl::AlphaNum& json) {
    absl::StrAppend(&members_, members_.empty() ? "" : ", ", String(name), ": ", json);
    return *this;
  }
  std::string Json() const { return absl::StrCat("{", members_, "}"); }

 private:
  std::string members_;
};

// `item` gives the JSON at each position below `count`.
template <typename Item>
std::string Array(size_t count, const Item& item) {
  std::string json = "[";
  for (size_t i = 0; i < count; ++i) absl::StrAppend(&json, i == 0 ? "" : ", ", item(i));
  return json + "]";
}

std::string Float(double value, ir::DType dtype = ir::DType::kF64) {
  if (std::isnan(value)) return R"("nan")";
  if (std::isinf(value)) return value > 0 ? R"("inf")" : R"("-inf")";
  // The fewest digits that identify an f16 are far from its value for a reader of doubles.
  std::string digits = ir::SpellFloat(value, ir::Promote(dtype, ir::DType::kF32));
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string Integer(int64_t value, ir::DType dtype) {
  if (dtype == ir::DType::kBool) return value != 0 ? "true" : "false";
  return absl::StrCat(value);
}

std::string TensorJson(const ir::Tensor& tensor) {
  const ir::DType dtype = tensor.dtype();
  const auto element = [&](int64_t i) {
    return ir::IsFloat(dtype) ? Float(tensor.DoubleAt(i), dtype) : Integer(tensor.IntAt(i), dtype);
  };
  return Object()
      .Add("dtype", String(ir::DTypeName(dtype)))
      .Add("shape", absl::StrCat("[", absl::StrJoin(tensor.sizes(), ", "), "]"))
      .Add("data", Array(tensor.element_count(), element))
      .Json();
}

std::string LiteralJson(const ir::Literal& literal) {
  switch (literal.kind()) {
    case ir::LiteralKind::kNone:
      return "null";
    case ir::LiteralKind::kScalar:
      return ir::IsFloat(literal.dtype()) ? Float(literal.AsDouble(), literal.dtype())
                                          : Integer(literal.AsInt(), literal.dtype());
    case ir::LiteralKind::kString:
      return String(literal.text());
    case ir::LiteralKind::kTensor:
      return TensorJson(literal.tensor());
    case ir::LiteralKind::kTuple:
      return Array(literal.items().size(),
                   [&](size_t i) { return LiteralJson(literal.items()[i]); });
    default:
      return String(literal.ToString());
  }
}

std::string ValueJson(const backend::Value& value, std::span<const ir::Weight> weights) {
  if (value.is_tuple()) {
    return Array(value.items().size(),
                 [&](size_t i) { return ValueJson(value.items()[i], weights); });
  }
  const std::optional<ir::Literal> literal = backend::ToLiteral(value, weights);
  return literal ? LiteralJson(*literal) : String(ValueText(value, weights, 0));
}

// One element of a splat can stand for more than any output could hold.
bool IsShortEnough(const ir::Literal& literal) {
  constexpr int64_t kMostRepeats = 1 << 20;
  if (literal.kind() == ir::LiteralKind::kTuple) {
    return std::ranges::all_of(literal.items(), IsShortEnough);
  }
  return literal.kind() != ir::LiteralKind::kTensor || !literal.tensor().is_splat() ||
         literal.tensor().element_count() <= kMostRepeats;
}

Object MessageAt(const ir::Place& place, std::string_view message) {
  Object object;
  object.Add("message", String(message));
  if (!place.file.empty()) object.Add("file", String(place.file));
  if (place.line > 0) object.Add("line", place.line).Add("column", place.column);
  if (!place.node.empty()) object.Add("node", String(place.node));
  return object;
}

std::string DiagnosticsJson(const std::vector<ir::Diagnostic>& diagnostics) {
  return Array(diagnostics.size(), [&](size_t i) {
    const auto& [place, message, notes, hint, severity] = diagnostics[i];
    const auto note = [&](size_t k) { return MessageAt(notes[k].place, notes[k].message).Json(); };
    Object object = MessageAt(place, message).Add("notes", Array(notes.size(), note));
    if (!hint.empty()) object.Add("hint", String(hint));
    return object.Json();
  });
}

void AddAnalysis(const pipeline::Analysis& analysis, Object& report) {
  const ir::Graph& entry = analysis.module().graphs[analysis.entry()];
  const std::vector<ir::Type> types = analysis.input_types();
  report.Add("inputs", Array(types.size(), [&](size_t i) {
               return Object()
                   .Add("name", String(entry.signature[i].name))
                   .Add("type", String(types[i].ToString()))
                   .Json();
             }));
  report.Add("type", String(analysis.result_type().ToString()));
  if (const std::vector<ir::SizeCondition>& conditions = analysis.conditions();
      !conditions.empty()) {
    report.Add("conditions", Array(conditions.size(),
                                   [&](size_t i) { return String(conditions[i].ToString()); }));
  }
  if (const auto constant = analysis.result_constant(); constant && IsShortEnough(*constant)) {
    report.Add("constant", LiteralJson(*constant));
  }
}

void AddRun(const Job& job, Object& report) {
  const std::vector<ir::Weight>& weights = job.specialized->weights;
  Object written;
  for (const ir::WeightId id : job.analysis->written_weights()) {
    written.Add(weights[id].name, ValueJson(job.weights[id], weights));
  }
  report.Add("result", ValueJson(*job.result, weights)).Add("weights", written.Json());
}

std::string StatsJson(const Job& job) {
  Object stats;
  if (job.specialized) {
    stats.Add("nodes", CountCalls(*job.specialized)).Add("graphs", job.specialized->graphs.size());
  }
  if (job.analysis) stats.Add("contexts", job.analysis->context_count());
  Object seconds;
  seconds.Add("read", Float(job.seconds.read)).Add("analyze", Float(job.seconds.analyze));
  seconds.Add("compile", Float(job.seconds.compile)).Add("run", Float(job.seconds.run));
  return stats.Add("peak_bytes", PeakMemoryBytes()).Add("seconds", seconds.Json()).Json();
}

}  // namespace

std::string JsonReport(const Job& job, bool with_stats, const std::optional<std::string>& output) {
  Object report;
  if (job.analysis) AddAnalysis(*job.analysis, report);
  if (job.result) AddRun(job, report);
  if (output) report.Add("output", String(*output));
  if (with_stats) report.Add("stats", StatsJson(job));
  if (const std::vector<ir::Diagnostic> warnings = WarningsOf(job); !warnings.empty()) {
    report.Add("warnings", DiagnosticsJson(warnings));
  }
  if (!job.status.ok()) report.Add("errors", DiagnosticsJson(ir::DiagnosticsOf(job.status)));
  return report.Json() + "\n";
}

}  // namespace hypha::cli
