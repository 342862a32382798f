#include "tools/cli/text_report.h"

#include <fstream>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "hypha.h"

namespace hypha::cli {
namespace {

// The API gives a string for what cannot be written down. Only the type tells it from a real one.
std::string ValueText(const Literal& value, const Type& type, int64_t max_elements) {
  if (type.kind() == ir::TypeKind::kTagged) return ValueText(value, type.inner(), max_elements);
  if (value.kind() == ir::LiteralKind::kString) {
    const bool is_text =
        type.kind() == ir::TypeKind::kString || type.kind() == ir::TypeKind::kRefKey;
    return is_text ? value.ToString() : value.text();
  }
  if (value.kind() != ir::LiteralKind::kTuple || type.kind() != ir::TypeKind::kTuple ||
      value.items().size() != type.items().size()) {
    return value.ToString(max_elements);
  }
  std::vector<std::string> items;
  for (size_t i = 0; i < value.items().size(); ++i) {
    items.push_back(ValueText(value.items()[i], type.items()[i], max_elements));
  }
  return absl::StrCat("(", absl::StrJoin(items, ", "), items.size() == 1 ? ",)" : ")");
}

}  // namespace

std::string ResultText(const Job& job, int64_t max_elements) {
  return ValueText(*job.result, job.findings->result_type, max_elements) + "\n";
}

std::string StatsText(const Job& job) {
  const auto phase = [](std::string_view name, double seconds) {
    return absl::StrFormat("# %-12s%.3f ms\n", name, 1e3 * seconds);
  };
  std::string text = phase("read", job.read_seconds);
  if (job.specialization) {
    const Statistics& statistics = job.statistics;
    absl::StrAppend(&text, phase("analyze", statistics.analyze_seconds),
                    phase("compile", statistics.compile_seconds),
                    job.result ? phase("run", job.run_seconds) : "");
    absl::StrAppend(&text, "# nodes       ", statistics.nodes, "\n# graphs      ",
                    statistics.graphs, "\n# contexts    ", statistics.contexts, "\n");
  }
  return absl::StrCat(text, "# peak memory ", PeakMemoryBytes() >> 20, " MiB\n");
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
