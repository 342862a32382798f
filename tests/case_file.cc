#include "tests/case_file.h"

#include <fstream>
#include <set>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace hypha::tests {
namespace {

void AppendCommands(const std::filesystem::path& file, std::vector<Command>& commands) {
  const size_t first = commands.size();
  std::vector<int> marked_lines;
  std::ifstream stream(file);
  int number = 0;
  for (std::string text; std::getline(stream, text);) {
    ++number;
    std::string_view line = absl::StripTrailingAsciiWhitespace(text);
    if (line.ends_with("# <- here")) marked_lines.push_back(number);
    if (absl::ConsumePrefix(&line, "#$")) {
      std::vector<std::string> arguments = SplitWords(line);
      if (file.extension() == ".anf") arguments.insert(arguments.begin(), file.filename());
      commands.push_back({.file = file, .line = number, .arguments = std::move(arguments)});
    } else if (absl::ConsumePrefix(&line, "#=") && commands.size() > first) {
      line = absl::StripLeadingAsciiWhitespace(line);
      std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
      commands.back().expectations.push_back(
          {std::move(parts.first), std::move(parts.second), number});
    }
  }
  for (size_t i = first; i < commands.size(); ++i) commands[i].marked_lines = marked_lines;
}

}  // namespace

std::vector<Command> ReadCommands(const std::filesystem::path& place) {
  std::set<std::filesystem::path> files = {place};
  if (std::filesystem::is_directory(place)) {
    files.insert(std::filesystem::recursive_directory_iterator(place), {});
  }
  std::vector<Command> commands;
  for (const std::filesystem::path& file : files) {
    if (file.extension() == ".anf" || file.extension() == ".case") AppendCommands(file, commands);
  }
  return commands;
}

bool RewriteExpectation(const std::filesystem::path& file, const Expectation& expectation) {
  const std::string contents = (std::ostringstream() << std::ifstream(file).rdbuf()).str();
  std::vector<std::string> lines = absl::StrSplit(contents, '\n');
  if (expectation.line > std::ssize(lines)) return false;
  std::string& line = lines[expectation.line - 1];
  line = absl::StrCat("#= ", expectation.kind, " ", expectation.text,
                      line.ends_with('\r') ? "\r" : "");
  return (std::ofstream(file) << absl::StrJoin(lines, "\n") << std::flush).good();
}

std::vector<std::string> SplitWords(std::string_view text) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (const char character : text) {
    if (quote == 0 && character == ' ') {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (quote == 0 && (character == '\'' || character == '"')) {
      quote = character;
    } else if (character == quote) {
      quote = 0;
    } else {
      words.back() += character;
    }
  }
  return words;
}

}  // namespace hypha::tests
