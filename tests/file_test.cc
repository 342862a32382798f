// Runs each command of each case file as a test. A command that runs its program also proves that
// the virtual machine, the reference interpreter and the printed program all give one answer.
//
//   file_test [--gtest_filter=...] FILE_OR_FOLDER...

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "backend/kernels/standard_kernels.h"
#include "backend/reference/interpreter.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/literals.h"
#include "gtest/gtest.h"
#include "hypha.h"
#include "ir/status_macros.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "ops/definition/registry.h"
#include "tests/case_file.h"
#include "tools/cli/job.h"
#include "tools/cli/matches.h"
#include "tools/cli/options.h"

namespace hypha::tests {
namespace {

constexpr int kElementsShown = 200;

testing::AssertionResult Agrees(const absl::StatusOr<Literal>& want,
                                const absl::StatusOr<Literal>& got) {
  for (const absl::Status& status : {want.status(), got.status()}) {
    if (!status.ok()) return testing::AssertionFailure() << status.message();
  }
  if (cli::Matches(*want, *got)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\n  wanted " << want->ToString(kElementsShown)
                                     << "\n     got " << got->ToString(kElementsShown);
}

absl::StatusOr<Literal> AsLiteral(const std::optional<Literal>& literal) {
  if (literal) return *literal;
  return absl::NotFoundError("there is no value that can be written down");
}

// A result, then the final weights.
absl::StatusOr<Literal> Outcome(const Module& module, const backend::Value& result,
                                std::vector<backend::Value> weights) {
  weights.insert(weights.begin(), result);
  return AsLiteral(backend::ToLiteral(backend::Value::Tuple(weights), module.weights));
}

absl::StatusOr<Literal> Interpreted(const Module& module, ir::GraphId entry, const cli::Job& job,
                                    int64_t repeat) {
  const int64_t memory = backend::PhysicalMemory();
  HYPHA_ASSIGN_OR_RETURN(const auto inputs, backend::InputValues(job.request.inputs, memory));
  HYPHA_ASSIGN_OR_RETURN(auto weights, backend::WeightValues(module, memory));
  backend::Value result;
  for (int64_t i = 0; i < repeat; ++i) {
    HYPHA_ASSIGN_OR_RETURN(
        result, backend::Interpret(module, ops::StandardRegistry(), backend::StandardKernels(),
                                   inputs, weights, {.entry = entry, .check_proven_types = true}));
  }
  return Outcome(module, result, std::move(weights));
}

absl::StatusOr<Literal> PrintedAndRun(const cli::Job& job, int64_t repeat) {
  HYPHA_ASSIGN_OR_RETURN(Module module, ParseModule(ir::PrintModule(*job.specialized), "printed"));
  HYPHA_ASSIGN_OR_RETURN(const Program program, Compile(std::move(module)));
  Weights weights = program.InitialWeights();
  std::vector<Literal> outcome(1);
  for (int64_t i = 0; i < repeat; ++i) {
    HYPHA_ASSIGN_OR_RETURN(outcome[0], program.Run(job.request.inputs, weights));
  }
  for (const ir::Weight& weight : program.module().weights) {
    outcome.push_back(weights.Get(weight.name).value_or(Literal()));
  }
  return Literal::Tuple(std::move(outcome));
}

// The interpreter expands no gradient or composite, and holds the source to its declared types.
bool CanInterpretSource(const cli::Request& request) {
  const auto needs_expanding = [](const std::string& name) {
    return name == "J" || name == "Grad" || absl::StrContains(name, '.');
  };
  return request.analysis.input_types.empty() &&
         std::ranges::none_of(request.module->primitives, needs_expanding);
}

void ExpectOneAnswer(const cli::Job& job, int64_t repeat) {
  const absl::StatusOr<Literal> outcome = Outcome(*job.specialized, *job.result, job.weights);
  EXPECT_TRUE(Agrees(outcome, Interpreted(*job.specialized, ir::kNoGraph, job, repeat)))
      << "\nfrom the interpreter, on the specialized program";
  EXPECT_TRUE(Agrees(outcome, PrintedAndRun(job, repeat))) << "\nfrom the printed program";
  if (CanInterpretSource(job.request)) {
    EXPECT_TRUE(
        Agrees(outcome, Interpreted(*job.request.module, job.request.analysis.entry, job, repeat)))
        << "\nfrom the interpreter, on the source";
  }
}

void ExpectError(const Command& command, const std::string& words, const absl::Status& status) {
  std::string said;
  for (const Diagnostic& error : DiagnosticsOf(status)) {
    absl::StrAppend(&said, error.place.node, " ", error.message, " ", error.hint, " ");
    for (const ir::Note& note : error.notes)
      absl::StrAppend(&said, note.place.node, " ", note.message, " ");
  }
  for (const std::string& word : SplitWords(words)) {
    EXPECT_TRUE(absl::StrContains(said, word)) << word << " is not in:\n" << status.message();
  }
  for (const int line : command.marked_lines) {
    const std::string place = absl::StrCat(command.file.filename().string(), ":", line, ":");
    EXPECT_TRUE(absl::StrContains(status.message(), place)) << place << " is not in:\n"
                                                            << status.message();
  }
}

void ExpectWeight(const std::string& name, const std::string& value, const cli::Job& job) {
  const std::vector<ir::Weight>& weights = job.specialized->weights;
  const auto weight = std::ranges::find(weights, name, &ir::Weight::name);
  ASSERT_TRUE(job.result && weight != weights.end()) << "no run gave " << name << " a value";
  EXPECT_TRUE(Agrees(ParseLiteral(value),
                     AsLiteral(backend::ToLiteral(job.weights[weight - weights.begin()]))));
}

void ExpectAtMost(const std::string& name, const std::string& limit_text, const cli::Job& job) {
  const std::map<std::string, int64_t> counts = {{"nodes", cli::CountCalls(*job.specialized)},
                                                 {"graphs", job.specialized->graphs.size()},
                                                 {"contexts", job.analysis->context_count()}};
  int64_t limit = 0;
  ASSERT_TRUE(counts.contains(name) && absl::SimpleAtoi(limit_text, &limit));
  EXPECT_LE(counts.at(name), limit);
}

void Expect(const Command& command, const Expectation& expectation, const cli::Job& job) {
  const auto& [kind, text] = expectation;
  SCOPED_TRACE(absl::StrCat("#= ", kind, " ", text.substr(0, 100)));
  if (kind == "error") return ExpectError(command, text, job.status);
  ASSERT_TRUE(job.specialized) << job.status.message();
  const std::pair<std::string, std::string> words = absl::StrSplit(text, absl::MaxSplits(' ', 1));
  if (kind == "type") {
    EXPECT_EQ(job.analysis->result_type().ToString(), text);
  } else if (kind == "constant") {
    EXPECT_TRUE(Agrees(ParseLiteral(text), AsLiteral(job.analysis->result_constant())));
  } else if (kind == "unknown") {
    EXPECT_FALSE(job.analysis->result_constant().has_value());
  } else if (kind == "result" && job.result) {
    EXPECT_TRUE(Agrees(ParseLiteral(text),
                       AsLiteral(backend::ToLiteral(*job.result, job.specialized->weights))));
  } else if (kind == "weight") {
    ExpectWeight(words.first, words.second, job);
  } else if (kind == "at_most") {
    ExpectAtMost(words.first, words.second, job);
  } else {
    ADD_FAILURE() << "this expectation is unknown, or needs --run";
  }
}

class CommandTest : public testing::Test {
 public:
  explicit CommandTest(Command command) : command_(std::move(command)) {}

  void TestBody() override {
    std::filesystem::current_path(command_.file.parent_path());
    const absl::StatusOr<cli::Options> options = cli::ParseOptions(command_.arguments);
    ASSERT_TRUE(options.ok()) << options.status().message();
    ASSERT_FALSE(command_.expectations.empty()) << "a command needs a #= line";
    const cli::Job job = cli::RunJob(*options);
    const bool wants_error =
        std::ranges::count(command_.expectations, "error", &Expectation::kind) > 0;
    ASSERT_EQ(!job.status.ok(), wants_error) << job.status.message();
    for (const Expectation& expectation : command_.expectations) Expect(command_, expectation, job);
    if (job.specialized) {
      EXPECT_EQ(ir::Verify(*job.specialized), absl::OkStatus());
    }
    if (job.result) ExpectOneAnswer(job, options->repeat);
  }

 private:
  Command command_;
};

void Register(const Command& command) {
  const std::string suite = command.file.parent_path().filename();
  const std::string name = absl::StrCat(command.file.stem().string(), "/", command.line);
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, command.file.c_str(),
                        command.line, [command] { return new CommandTest(command); });
}

}  // namespace
}  // namespace hypha::tests

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (int i = 1; i < argc; ++i) {
    for (const auto& command : hypha::tests::ReadCommands(std::filesystem::absolute(argv[i]))) {
      hypha::tests::Register(command);
    }
  }
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  const int status = RUN_ALL_TESTS();
  std::cout << tests.successful_test_count() << " passed, " << tests.failed_test_count()
            << " failed\n";
  return tests.total_test_count() == 0 ? 1 : status;
}
