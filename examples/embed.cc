// Compiles a model once, and runs it on a buffer of the caller's.

#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hypha.h"

absl::Status PrintScores(const std::string& path) {
  auto module = hypha::LoadModule(path);
  if (!module.ok()) return module.status();
  auto program = hypha::Compile(*std::move(module), {.types = {{"x", "f32[N,3]"}}});
  if (!program.ok()) return program.status();

  const std::vector<float> rows = {1, 2, 3, 0, 0, 0};
  auto result = program->Run({hypha::Borrow<float>(rows, {2, 3}).value()});
  if (!result.ok()) return result.status();
  const auto scores = hypha::Elements<float>(*result).value();
  for (const float score : scores) std::cout << score << "\n";
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status = PrintScores(argc > 1 ? argv[1] : "examples/dense.anf");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
