// Analyzes a model, and links no kernel.

#include <iostream>

#include "pipeline/pipeline.h"

int main() {
  const auto analysis = hypha::Analyze(hypha::LoadModule("dense.anf").value());
  if (!analysis.ok()) std::cerr << analysis.status().message() << "\n";
  return analysis.ok() && analysis->result_type().ToString() == "f32[N,2]" ? 0 : 1;
}
