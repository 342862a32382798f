// Prints docs/mindir_operators.md from the composites and the reader's tables of names.

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ir/mindir/operators.h"
#include "ops/composite/library.h"

namespace hypha::ops {
namespace {

constexpr std::string_view kFolder = "mindspore";
constexpr std::string_view kIntroduction = R"(# MindSpore's operators

These are the operators that Hypha [reads from MindIR](mindir.md). Other names for one, such as those
of older releases, of `mint` and of work in place, follow it in brackets. This page is generated:
`tools/bazel run //ops/table:print_mindspore_table > docs/mindir_operators.md`.

| Family | Operators |
|---|---|
)";

void PrintRow(std::string_view family, const std::vector<std::string_view>& names) {
  std::vector<std::string> entries;
  for (const std::string_view name : names) {
    if (IsHelperName(name)) continue;
    std::vector<std::string_view> others;
    for (const auto& [other, canonical] : ir::mindir::Synonyms()) {
      if (canonical == name) others.push_back(other);
    }
    entries.push_back(absl::StrCat("`", name, "`"));
    if (!others.empty()) absl::StrAppend(&entries.back(), " (", absl::StrJoin(others, ", "), ")");
  }
  if (!entries.empty())
    std::cout << "| " << family << " | " << absl::StrJoin(entries, ", ") << " |\n";
}

// The first sentence of a file says what it holds, as in "# MindSpore's pooling."
std::string FamilyOf(const CompositeFile& file) {
  std::string family(
      absl::StripPrefix(file.text.substr(0, file.text.find('.')), "\n# MindSpore's "));
  family[0] = absl::ascii_toupper(family[0]);
  return family;
}

void PrintTable() {
  std::cout << kIntroduction;
  std::vector<std::string_view> structural = {"ControlDepend", "Depend", "UpdateState"};
  for (const std::string_view name : ir::mindir::StructuralOperators()) structural.push_back(name);
  PrintRow("Control, tuples and weights", structural);
  for (const CompositeFile& file : StandardCompositeFiles()) {
    if (file.folder == kFolder)
      PrintRow(FamilyOf(file), CompositeLibrary({&file, 1}).Names(kFolder));
  }
}

}  // namespace
}  // namespace hypha::ops

int main() { hypha::ops::PrintTable(); }
