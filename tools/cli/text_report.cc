#include "tools/cli/text_report.h"

#include <fstream>
#include <optional>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backend/runtime/literals.h"
#include "ir/spelling.h"

namespace hypha::cli {
namespace {

std::string WeightTotals(std::span<const ir::Weight> weights) {
  absl::int128 elements = 0;
  absl::int128 bytes = 0;
  bool is_exact = true;
  for (const ir::Weight& weight : weights) {
    const ir::Dim count = weight.type.shape().ElementCount();
    is_exact = is_exact && count.is_constant();
    if (!count.is_constant()) continue;
    elements += count.value();
    bytes += absl::int128(count.value()) * ir::ByteSize(weight.type.dtype());
  }
  return absl::StrFormat("total %s, %s%d elements, %d bytes\n",
                         ir::CountOf(std::ssize(weights), "weight"), is_exact ? "" : "at least ",
                         elements, bytes);
}

std::string ParameterText(const ir::Parameter& parameter) {
  const char* stars = parameter.kind == ir::ParameterKind::kRest       ? "*"
                      : parameter.kind == ir::ParameterKind::kKeywords ? "**"
                                                                       : "";
  if (!parameter.default_value) return stars + parameter.name;
  return absl::StrCat(parameter.name, "=", parameter.default_value->ToString());
}

}  // namespace

std::string SignatureText(const pipeline::Analysis& analysis) {
  const ir::Graph& entry = analysis.module().graphs[analysis.entry()];
  const std::vector<ir::Type> types = analysis.input_types();
  std::string text;
  for (size_t i = 0; i < types.size(); ++i) {
    absl::StrAppend(&text, "input ", ir::SpellName('%', entry.signature[i].name), ": ",
                    types[i].ToString(), "\n");
  }
  for (const ir::Weight& weight : analysis.weights()) {
    absl::StrAppend(&text, "weight ", ir::SpellName('%', weight.name), ": ", weight.type.ToString(),
                    weight.sparse_grad ? " sparse_grad" : "", "\n");
  }
  text += WeightTotals(analysis.weights());
  for (const ir::SizeCondition& condition : analysis.conditions()) {
    absl::StrAppend(&text, "requires ", condition.ToString(), "\n");
  }
  return absl::StrCat(text, "result ", analysis.result_type().ToString(), "\n");
}

std::string ValueText(const backend::Value& value, std::span<const ir::Weight> weights,
                      int64_t max_elements) {
  if (const std::optional<ir::Literal> literal = backend::ToLiteral(value, weights)) {
    return literal->ToString(max_elements);
  }
  if (!value.is_tuple()) return absl::StrCat("<", value.type().ToShortString(), ">");
  std::vector<std::string> items;
  for (const backend::Value& item : value.items()) {
    items.push_back(ValueText(item, weights, max_elements));
  }
  return absl::StrCat("(", absl::StrJoin(items, ", "), items.size() == 1 ? ",)" : ")");
}

std::string StatsText(const Job& job) {
  const auto phase = [](std::string_view name, double seconds) {
    return absl::StrFormat("# %-12s%.3f ms\n", name, 1e3 * seconds);
  };
  std::string text = phase("read", job.seconds.read);
  if (job.specialized) {
    absl::StrAppend(&text, phase("analyze", job.seconds.analyze),
                    phase("compile", job.seconds.compile),
                    job.result ? phase("run", job.seconds.run) : "");
    absl::StrAppend(&text, "# nodes       ", CountCalls(*job.specialized), "\n# graphs      ",
                    job.specialized->graphs.size(), "\n# contexts    ",
                    job.analysis->context_count(), "\n");
  }
  return absl::StrCat(text, "# peak memory ", PeakMemoryBytes() >> 20, " MiB\n");
}

std::string PrimitivesText(const ops::Registry& registry) {
  std::string text;
  for (const ops::Primitive* primitive : registry.All()) {
    std::vector<std::string> parameters;
    for (const ir::Parameter& parameter : primitive->params) {
      parameters.push_back(ParameterText(parameter));
    }
    absl::StrAppend(&text, primitive->name, "(", absl::StrJoin(parameters, ", "), ")  # ",
                    primitive->summary, "\n");
  }
  return text;
}

std::vector<ir::Diagnostic> WarningsOf(const Job& job) {
  std::vector<ir::Diagnostic> warnings;
  for (const ir::Note& rewrite : job.request.rewrites) {
    warnings.push_back({.place = rewrite.place,
                        .message = rewrite.message,
                        .severity = ir::Diagnostic::Severity::kWarning});
  }
  if (job.analysis) {
    const std::vector<ir::Diagnostic>& doubts = job.analysis->warnings();
    warnings.insert(warnings.end(), doubts.begin(), doubts.end());
  }
  return warnings;
}

// getrusage would count the peak of the process that started this one.
int64_t PeakMemoryBytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status && word != "VmHWM:") status >> word;
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

}  // namespace hypha::cli
