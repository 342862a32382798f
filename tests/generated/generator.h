// Generates well-typed programs that end, and that analysis accepts. Some can fail when run.

#ifndef HYPHA_TESTS_GENERATED_GENERATOR_H_
#define HYPHA_TESTS_GENERATED_GENERATOR_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tests/generated/choices.h"

namespace hypha::generated {

// The same choices give the same program in any style.
struct Style {
  // Swaps the branches of every Switch, negating its condition, and reverses the order of graphs.
  bool is_mirrored = false;
  // When positive, each derivative is a central difference with this step, so there is no J.
  double step = 0;
  // Takes most derivatives in forward mode, calls through checkpoints, and uses Vmap instead of a
  // call for each sample.
  bool uses_transforms = false;
};

struct GeneratedProgram {
  std::string text;
  std::vector<std::string> inputs;  // A literal for each parameter of @main.
  int64_t named_size = 0;           // What N stands for.
  // False when a differentiated function writes a weight, which a difference would do twice.
  bool has_differences = true;
  // Whether it has a statement that fails for some values, and whose result is mostly unused.
  bool may_fail = false;
  std::set<std::string> features;
};

GeneratedProgram Generate(Choices& choices, const Style& style = {});

}  // namespace hypha::generated

#endif  // HYPHA_TESTS_GENERATED_GENERATOR_H_
