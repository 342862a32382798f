// Runs programs that are written as text, for the backend's tests.

#ifndef HYPHA_BACKEND_TEST_RUNS_H_
#define HYPHA_BACKEND_TEST_RUNS_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/executable.h"
#include "backend/kernels/standard_kernels.h"
#include "backend/run_options.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::backend {

std::shared_ptr<const ir::Module> ModuleOf(std::string_view text);

Value ValueOf(std::string_view literal);
std::vector<Value> ValuesOf(const std::vector<std::string>& literals);
std::vector<Value> InitialWeights(std::span<const ir::Weight> declarations);

// The result as a literal, or the text of the failure without its notes.
std::string Show(const absl::StatusOr<Value>& result);

// The program is specialized and fused but not simplified, so that it keeps its calls.
absl::StatusOr<Executable> Compiled(std::string_view text,
                                    const KernelRegistry& kernels = StandardKernels(),
                                    const ops::Registry& primitives = ops::StandardRegistry(),
                                    NativePolicy native = {});

// These show the result and then each weight, separated by semicolons.
std::string Interpreted(std::string_view text, const std::vector<std::string>& inputs = {},
                        const RunOptions& options = {});
std::string Executed(std::string_view text, const std::vector<std::string>& inputs = {},
                     const RunOptions& options = {});
// Expects the interpreter and the virtual machine to agree.
std::string RunBoth(std::string_view text, const std::vector<std::string>& inputs = {});

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_TEST_RUNS_H_
