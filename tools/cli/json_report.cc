// Protobuf's JSON writer cannot serve here: it holds every number as a double, which loses large
// integers, and writes an object's members in hash order.

#include "tools/cli/json_report.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cwchar>
#include <locale>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hypha.h"
#include "tools/cli/text_report.h"

namespace hypha::cli {
namespace {

// The bytes of the character that `text` starts with, or 0 when that is not UTF-8.
int CharacterLength(std::string_view text) {
  // Some standard libraries take a surrogate for a character.
  if (text.starts_with('\xED') && text.substr(1) >= "\xA0") return 0;
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* bytes = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state = {};
  return utf8.length(state, bytes, bytes + text.size(), 1);
}

// A byte that is not UTF-8 becomes the replacement character.
std::string String(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const unsigned char first = text.front();
    const int length = first < 0x80 ? 1 : CharacterLength(text);
    if (length == 0) {
      json += "\\ufffd";
    } else if (first == '\n') {
      json += "\\n";
    } else if (first < ' ') {
      absl::StrAppend(&json, "\\u", absl::Hex(first, absl::kZeroPad4));
    } else {
      if (first == '"' || first == '\\') json += '\\';
      json += text.substr(0, length);
    }
    text.remove_prefix(std::max(length, 1));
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
  // A narrow float is spelled as an f32: the fewest digits that identify it are far from its value.
  char buffer[32];
  const std::string digits(
      buffer, dtype == ir::DType::kF64
                  ? std::to_chars(buffer, std::end(buffer), value).ptr
                  : std::to_chars(buffer, std::end(buffer), static_cast<float>(value)).ptr);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string Integer(int64_t value, ir::DType dtype) {
  if (dtype == ir::DType::kBool) return value != 0 ? "true" : "false";
  return dtype == ir::DType::kU64 ? absl::StrCat(static_cast<uint64_t>(value))
                                  : absl::StrCat(value);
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

void AddFindings(const Job& job, Object& report) {
  const Findings& findings = *job.findings;
  report.Add("inputs", Array(job.inputs.size(), [&](size_t i) {
               return Object()
                   .Add("name", String(job.inputs[i].name))
                   .Add("type", String(findings.input_types[i].ToString()))
                   .Json();
             }));
  report.Add("type", String(findings.result_type.ToString()));
  if (const std::vector<ir::SizeCondition>& conditions = findings.conditions; !conditions.empty()) {
    report.Add("conditions", Array(conditions.size(),
                                   [&](size_t i) { return String(conditions[i].ToString()); }));
  }
  if (findings.result_constant && IsShortEnough(*findings.result_constant)) {
    report.Add("constant", LiteralJson(*findings.result_constant));
  }
}

void AddRun(const Job& job, Object& report) {
  Object written;
  for (const std::string& name : job.findings->written_weights) {
    written.Add(name, LiteralJson(job.weights->Get(name).value_or(Literal())));
  }
  report.Add("result", LiteralJson(*job.result)).Add("weights", written.Json());
}

std::string StatsJson(const Job& job) {
  const Statistics& statistics = job.statistics;
  Object stats;
  if (job.specialization) stats.Add("nodes", statistics.nodes).Add("graphs", statistics.graphs);
  if (job.findings) stats.Add("contexts", statistics.contexts);
  Object seconds;
  seconds.Add("read", Float(job.read_seconds)).Add("analyze", Float(statistics.analyze_seconds));
  seconds.Add("compile", Float(statistics.compile_seconds)).Add("run", Float(job.run_seconds));
  return stats.Add("peak_bytes", PeakMemoryBytes()).Add("seconds", seconds.Json()).Json();
}

}  // namespace

std::string JsonReport(const Job& job, bool with_stats, const std::optional<std::string>& output) {
  Object report;
  if (job.findings) AddFindings(job, report);
  if (job.result) AddRun(job, report);
  if (output) report.Add("output", String(*output));
  if (with_stats) report.Add("stats", StatsJson(job));
  if (!job.warnings.empty()) report.Add("warnings", DiagnosticsJson(job.warnings));
  if (!job.status.ok()) report.Add("errors", DiagnosticsJson(ir::DiagnosticsOf(job.status)));
  return report.Json() + "\n";
}

}  // namespace hypha::cli
