// Reads the commands and expectations of a file test. docs/contributing.md gives the format.

#ifndef HYPHA_TESTS_CASE_FILE_H_
#define HYPHA_TESTS_CASE_FILE_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace hypha::tests {

// `#= KIND TEXT`
struct Expectation {
  std::string kind;
  std::string text;
  int line = 0;
};

// `#$ ARGUMENTS`, and the expectations under it.
struct Command {
  std::filesystem::path file;
  int line = 0;
  std::vector<std::string> arguments;  // The first is the program.
  std::vector<Expectation> expectations;
  std::vector<int> marked_lines;  // Those of the file that an error must point at.
};

// The commands of each .anf and .case file at or under `place`, in order of path.
std::vector<Command> ReadCommands(const std::filesystem::path& place);

// Replaces the expectation on its line of `file`, and leaves every other byte. False on failure.
bool RewriteExpectation(const std::filesystem::path& file, const Expectation& expectation);

// Splits at spaces that are not in single or double quotes, and drops the quotes.
std::vector<std::string> SplitWords(std::string_view text);

}  // namespace hypha::tests

#endif  // HYPHA_TESTS_CASE_FILE_H_
