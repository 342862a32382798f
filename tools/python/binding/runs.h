// Runs a program for Python: without the GIL, and so that Ctrl-C stops it.

#ifndef HYPHA_TOOLS_PYTHON_BINDING_RUNS_H_
#define HYPHA_TOOLS_PYTHON_BINDING_RUNS_H_

#include "hypha.h"
#include "nanobind/nanobind.h"

namespace hypha::python {

// Gives later runs a new pool of this many threads. The child of a `fork` must abandon the old
// pool, whose threads it does not have and so cannot join.
void SetThreads(int count, bool abandons_old);

// `print` is None, or is called with the arguments of each Print. What it raises ends the run.
nanobind::object Run(const Program& program, const nanobind::tuple& inputs, nanobind::handle print);

// Whether `container[key] is value` still holds for each guard (container, key, value). The key
// None stands for the contents of a cell, and with `...` the value is the container's length.
bool Unchanged(const nanobind::tuple& guards);

// The quickest way to run. `known` maps the signature of some arguments to a tuple of five: a
// program, its guards, its other inputs, its `print`, and a function that is given any exception of
// the run and may raise another in its place. Gives NotImplemented if no program serves the call.
nanobind::object RunKnown(const nanobind::dict& known, const nanobind::tuple& values);

// Takes inputs by name, and converts plain numbers as Program::Bind does. `weights`
// has arrays that replace the program's initial values. Gives the result, and a dict with the
// values that the weights named in `written` end with.
nanobind::tuple RunModel(const Program& program, const nanobind::dict& inputs,
                         const nanobind::dict& weights, const nanobind::list& written);

}  // namespace hypha::python

#endif  // HYPHA_TOOLS_PYTHON_BINDING_RUNS_H_
