// Prints docs/onnx_operators.md from the composites.

#include <algorithm>
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ops/composite/library.h"

namespace hypha::ops {
namespace {

constexpr std::string_view kIntroduction = R"(# ONNX's operators

These are the operators that Hypha [reads from ONNX](onnx.md), in each of their versions from opset
6 to 29. This page is generated:
`tools/bazel run //ops/table:print_onnx_table > docs/onnx_operators.md`.

| Family | Operators |
|---|---|
| Control flow | `If`, `Loop`, `Scan` |
)";

// The first sentence of a file says what it holds.
std::string_view FamilyOf(const CompositeFile& file) {
  const std::string_view text = absl::StripPrefix(file.text, "\n# ");
  return text.substr(0, std::min(text.find(". "), text.find(".\n")));
}

void PrintTable() {
  std::cout << kIntroduction;
  for (const CompositeFile& file : StandardCompositeFiles()) {
    if (file.folder != "onnx" && file.folder != "onnx_ml") continue;
    CompositeLibrary library({&file, 1});
    std::vector<std::string_view> names = library.Names(file.folder);
    // A name with a dot is one step of an operator.
    std::erase_if(names, [](std::string_view name) {
      return IsHelperName(name) || name.find('.') != name.npos;
    });
    if (names.empty()) continue;
    std::cout << "| " << FamilyOf(file) << " | `" << absl::StrJoin(names, "`, `") << "` |\n";
  }
}

}  // namespace
}  // namespace hypha::ops

int main() { hypha::ops::PrintTable(); }
