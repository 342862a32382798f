// What must hold of every generated program.

#ifndef HYPHA_TESTS_GENERATED_CHECKS_H_
#define HYPHA_TESTS_GENERATED_CHECKS_H_

#include <set>
#include <string>
#include <vector>

#include "backend/kernels/standard_kernels.h"
#include "backend/runtime/kernel.h"
#include "ops/definition/registry.h"

namespace hypha::generated {

// What is under test. A test of the checks themselves plants bugs in it.
struct Toolchain {
  ops::Registry primitives = ops::StandardRegistry();
  backend::KernelRegistry kernels = backend::StandardKernels();
};

struct Verdict {
  std::string failed_check;  // Empty when all passed.
  std::string detail;
  std::set<std::string> features;  // The program's, and the checks that apply only to some.
};

// Checks the program that `script` generates:
// - analysis:    it is accepted;
// - order:       swapping branches and graphs changes no type;
// - reference:   the interpreter runs it, and each value lies within its inferred type. A program
//                with J is compiled first, without simplification;
// - machine:     the virtual machine on the compiled program gives the same result and weights,
//                or fails as the reference does, after the same writes;
// - differences: so does the interpreter when central differences stand in for derivatives;
// - transforms:  so does the machine when forward mode stands in for reverse mode, Vmap for a call
//                on each sample, and a checkpoint for a call;
// - text:        printing and parsing change nothing, of the source or of the compiled program,
//                as a module or as SSA;
// - mindir:      nor do export and import, where MindIR can express the program and the run
//                does not fail.
Verdict Check(const std::vector<int>& script, const Toolchain& toolchain);

}  // namespace hypha::generated

#endif  // HYPHA_TESTS_GENERATED_CHECKS_H_
