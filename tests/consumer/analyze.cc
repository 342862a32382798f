// Analyzes a model, and links no kernel.

#include <iostream>
#include <memory>

#include "ir/load/load.h"
#include "pipeline/pipeline.h"

int main() {
  auto module = std::make_shared<hypha::ir::Module>(hypha::ir::LoadModule("dense.anf").value());
  const auto analysis = hypha::pipeline::Analyze(module, hypha::ops::StandardRegistry());
  if (!analysis.ok()) std::cerr << analysis.status().message() << "\n";
  return analysis.ok() && analysis->result_type().ToString() == "f32[N,2]" ? 0 : 1;
}
