// Runs each command of each case file as a test. A command that runs its program also proves that
// the virtual machine, the reference interpreter and the printed program all give one answer.
//
//   file_test [--gtest_filter=...] [--update] FILE_OR_FOLDER...
//
// With --update, an expected type, value or count that is wrong is rewritten in its file.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <string_view>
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
#include "ir/verifier.h"
#include "ops/definition/registry.h"
#include "tests/case_file.h"
#include "tools/cli/flags.h"
#include "tools/cli/job.h"
#include "tools/cli/matches.h"
#include "tools/cli/request.h"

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

Literal Outcome(const Literal& result, const Weights& weights) {
  std::vector<Literal> outcome = {result};
  for (const std::string& name : weights.names()) {
    outcome.push_back(weights.Get(name).value_or(Literal()));
  }
  return Literal::Tuple(std::move(outcome));
}

absl::StatusOr<Literal> Interpreted(const Module& module, ir::GraphId entry,
                                    const std::vector<Literal>& arguments, int64_t repeat) {
  const int64_t memory = backend::PhysicalMemory();
  HYPHA_ASSIGN_OR_RETURN(const auto inputs, backend::InputValues(arguments, memory));
  HYPHA_ASSIGN_OR_RETURN(auto weights,
                         backend::WeightValues(module.weights, *module.source, memory));
  backend::Value result;
  for (int64_t i = 0; i < repeat; ++i) {
    HYPHA_ASSIGN_OR_RETURN(
        result, backend::Interpret(module, ops::StandardRegistry(), backend::StandardKernels(),
                                   inputs, weights, {.entry = entry, .check_proven_types = true}));
  }
  return Outcome(module, result, std::move(weights));
}

absl::StatusOr<Literal> PrintedAndRun(const Module& specialized, const std::vector<Literal>& inputs,
                                      int64_t repeat) {
  HYPHA_ASSIGN_OR_RETURN(std::string text, SerializeModule(specialized));
  HYPHA_ASSIGN_OR_RETURN(Module module, ParseModule(std::move(text), "printed"));
  HYPHA_ASSIGN_OR_RETURN(const Program program, Compile(std::move(module), {.verify = true}));
  Weights weights = program.InitialWeights();
  Literal result;
  for (int64_t i = 0; i < repeat; ++i) {
    HYPHA_ASSIGN_OR_RETURN(result, program.Run(inputs, weights));
  }
  return Outcome(result, weights);
}

// The interpreter expands no transform or composite, and holds the source to its declared types.
bool CanInterpretSource(const cli::Request& request) {
  const auto keeps_its_type = [&](const Input& input) {
    const std::optional<Type> declared =
        FindInput(request.module, input.name, request.options.entry)->type;
    return !declared || declared == input.type;
  };
  const ops::Registry registry = ops::StandardRegistry();
  const auto needs_expanding = [&](const std::string& name) {
    return name == "J" || name == "Grad" || name == "ValueAndGrad" || name == "Jvp" ||
           name == "Vmap" || registry.Find(name) == nullptr;
  };
  return std::ranges::all_of(request.inputs, keeps_its_type) &&
         std::ranges::none_of(request.module.primitives, needs_expanding);
}

void ExpectOneAnswer(const cli::Flags& flags, const cli::Job& job) {
  const Literal outcome = Outcome(*job.result, *job.weights);
  const Module& specialized = job.specialization->module();
  std::vector<Literal> inputs;
  for (const Input& input : job.inputs) inputs.push_back(*input.value);
  EXPECT_TRUE(Agrees(outcome, Interpreted(specialized, ir::kNoGraph, inputs, flags.repeat)))
      << "\nfrom the interpreter, on the specialized program";
  EXPECT_TRUE(Agrees(outcome, PrintedAndRun(specialized, inputs, flags.repeat)))
      << "\nfrom the printed program";
  const cli::Request source = cli::ReadRequest(flags).value();
  if (CanInterpretSource(source)) {
    const ir::GraphId entry = ir::FindEntry(source.module, flags.entry).value();
    EXPECT_TRUE(Agrees(outcome, Interpreted(source.module, entry, inputs, flags.repeat)))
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

struct Verdict {
  testing::AssertionResult holds;
  std::optional<std::string> right_text;  // What would make the expectation hold.
};

Verdict Unmendable(std::string_view reason) { return {testing::AssertionFailure() << reason}; }

// `prefix` is what stands before the value in the expectation.
Verdict JudgeValue(const std::string& want, const absl::StatusOr<Literal>& got,
                   const std::string& prefix = "") {
  if (!got.ok()) return Unmendable(got.status().message());
  return {Agrees(ParseLiteral(want), got), prefix + got->ToString()};
}

Verdict JudgeCount(const std::string& name, const std::string& limit_text, const Statistics& got) {
  const std::map<std::string, int64_t> counts = {
      {"nodes", got.nodes}, {"graphs", got.graphs}, {"contexts", got.contexts}};
  int64_t limit = 0;
  if (!counts.contains(name) || !absl::SimpleAtoi(limit_text, &limit)) {
    return Unmendable("at_most takes nodes, graphs or contexts, and a number");
  }
  const int64_t count = counts.at(name);
  return {testing::AssertionResult(count <= limit) << "got " << count,
          absl::StrCat(name, " ", count)};
}

Verdict Judge(const Expectation& expectation, const cli::Job& job) {
  if (!job.specialization) return Unmendable(absl::StrCat("no program: ", job.status.message()));
  const std::string& kind = expectation.kind;
  const std::string& text = expectation.text;
  const std::optional<Literal>& constant = job.findings->result_constant;
  const auto [name, rest] =
      std::pair<std::string, std::string>(absl::StrSplit(text, absl::MaxSplits(' ', 1)));
  if (kind == "type") {
    const std::string type = job.findings->result_type.ToString();
    return {testing::AssertionResult(type == text) << "got " << type, type};
  }
  if (kind == "constant") return JudgeValue(text, AsLiteral(constant));
  if (kind == "unknown") return {testing::AssertionResult(!constant) << "the result is known"};
  if (kind == "at_most") return JudgeCount(name, rest, job.statistics);
  if (kind == "result" && job.result) return JudgeValue(text, *job.result);
  if (kind == "weight" && job.result) return JudgeValue(rest, job.weights->Get(name), name + " ");
  return Unmendable("this expectation is unknown, or needs --run");
}

class CommandTest : public testing::Test {
 public:
  CommandTest(Command command, bool updates) : command_(std::move(command)), updates_(updates) {}

  void TestBody() override {
    std::filesystem::current_path(command_.file.parent_path());
    absl::StatusOr<cli::Flags> flags = cli::ParseFlags(command_.arguments);
    ASSERT_TRUE(flags.ok()) << flags.status().message();
    ASSERT_FALSE(command_.expectations.empty()) << "a command needs a #= line";
    flags->verify = true;
    const cli::Job job = cli::RunJob(*flags);
    const bool wants_error =
        std::ranges::count(command_.expectations, "error", &Expectation::kind) > 0;
    ASSERT_EQ(!job.status.ok(), wants_error) << job.status.message();
    for (const Expectation& expectation : command_.expectations) Expect(expectation, job);
    if (job.specialization) {
      EXPECT_EQ(ir::Verify(job.specialization->module()), absl::OkStatus());
    }
    if (job.result) ExpectOneAnswer(*flags, job);
  }

 private:
  void Expect(const Expectation& expectation, const cli::Job& job) const {
    SCOPED_TRACE(absl::StrCat("#= ", expectation.kind, " ", expectation.text.substr(0, 100)));
    if (expectation.kind == "error") return ExpectError(command_, expectation.text, job.status);
    const Verdict verdict = Judge(expectation, job);
    if (verdict.holds) return;
    if (!updates_ || !verdict.right_text) FAIL() << verdict.holds.message();
    ASSERT_TRUE(RewriteExpectation(command_.file,
                                   {expectation.kind, *verdict.right_text, expectation.line}))
        << "cannot write " << command_.file;
    std::cout << "updated " << command_.file.string() << ":" << expectation.line << "\n";
  }

  Command command_;
  bool updates_;
};

void Register(const Command& command, bool updates) {
  const std::string suite = command.file.parent_path().filename();
  const std::string name = absl::StrCat(command.file.stem().string(), "/", command.line);
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, command.file.c_str(),
                        command.line, [=] { return new CommandTest(command, updates); });
}

}  // namespace
}  // namespace hypha::tests

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  std::vector<std::string_view> places(argv + 1, argv + argc);
  const bool updates = std::erase(places, "--update") > 0;
  for (const std::string_view place : places) {
    if (!std::filesystem::exists(place)) {
      std::cerr << "error: " << place << " does not exist\n";
      return 1;
    }
    for (const auto& command : hypha::tests::ReadCommands(std::filesystem::absolute(place))) {
      hypha::tests::Register(command, updates);
    }
  }
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  const int status = RUN_ALL_TESTS();
  std::cout << tests.successful_test_count() << " passed, " << tests.failed_test_count()
            << " failed\n";
  return tests.total_test_count() == 0 ? 1 : status;
}
