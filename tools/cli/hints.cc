#include "tools/cli/hints.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "hypha.h"

namespace hypha::cli {
namespace {

struct Rule {
  std::string_view phrase;  // In the library's message or hint, each of which ends in a newline.
  std::string_view hint;    // `$` stands for the input or weight that the message names.
};

// The first rule that applies is used. NamesTheFlagThatMendsAnError tests each.
constexpr Rule kRules[] = {
    {"deeper than max_call_depth", "raise --max_call_depth"},
    {"and max_memory is", "raise --max_memory"},
    {"the run took longer than", "raise --timeout"},
    {"give it one\n", "give it one with $=FILE.npy, or --random=SEED"},
    {"give one in the options", "declare one, or give one as in $='f32[2,3]'"},
    {"choose the entry graph", "choose the entry graph with --entry=NAME"},
    {"with no limit on elements", "print the program with --output=PATH, which keeps them"},
    {"ends this recursion a constant",
     "make the condition that ends this recursion a constant, as with --const"},
    {"no primitive has a name like",
     "--list_ops lists the primitives; values start with % and graphs with @"},
    {"rebatching rewrites such constants",
     "--rebatch=SIZE rewrites such constants for another batch size"},
    {"a batch size is a positive number", "give --rebatch a size such as 8 or N"},
    {"make the new batch size a number", "give --rebatch a number"},
    {"as text, and put -1",
     "write the program out with --emit=source, and put -1 where the batch is"},
    {"as text, and change this call",
     "write the program out with --emit=source, and change this call"},
};

// The `w` of "weight %w has no value".
std::string_view NameIn(std::string_view message) {
  const size_t sigil = message.find('%');
  const size_t end = message.rfind(" has no ");
  if (end == std::string_view::npos || sigil >= end) return "NAME";
  return message.substr(sigil + 1, end - sigil - 1);
}

bool AddHint(Diagnostic& error) {
  const std::string text = absl::StrCat(error.message, "\n", error.hint, "\n");
  for (const auto& [phrase, hint] : kRules) {
    if (!absl::StrContains(text, phrase)) continue;
    error.hint = absl::StrReplaceAll(hint, {{"$", NameIn(error.message)}});
    return true;
  }
  return false;
}

}  // namespace

absl::Status WithFlagHints(const absl::Status& status) {
  std::vector<Diagnostic> errors = DiagnosticsOf(status);
  bool has_changed = false;
  for (Diagnostic& error : errors) has_changed |= AddHint(error);
  return has_changed ? ir::ErrorStatus(errors, status.code()) : status;
}

}  // namespace hypha::cli
