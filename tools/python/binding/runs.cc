#include "tools/python/binding/runs.h"

#include <time.h>  // NOLINT(modernize-deprecated-headers): the coarse clock is POSIX's.

#include <atomic>
#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hypha.h"
#include "nanobind/nanobind.h"
#include "nanobind/stl/string.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/statuses.h"

namespace hypha::python {
namespace {

namespace nb = nanobind;

// Guarded by the GIL, and never freed: a run on another thread may outlast the interpreter.
Threads* threads = new Threads;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// This clock is cheap enough to read after every kernel.
int64_t CoarseMilliseconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

// Calls into Python during one run, and keeps an exception until the run has ended.
class Callbacks {
 public:
  explicit Callbacks(nb::handle print) : print_(print) {}

  RunOptions Options() {
    RunOptions options = {.threads = *threads,
                          .should_stop = [this] { return ShouldStop(); },
                          .unshare_result = true};
    if (!print_.is_none()) {
      options.print = [this](std::span<const Literal> values) { return Print(values); };
    }
    return options;
  }

  Literal ResultOrRaise(absl::StatusOr<Literal> result) {
    if (error_) std::rethrow_exception(error_);
    return ValueOrRaise(std::move(result));
  }

 private:
  static constexpr int64_t kMillisecondsBetweenSignalChecks = 50;

  bool ShouldStop() {
    if (is_stopped_.load(std::memory_order_relaxed)) return true;
    if (std::this_thread::get_id() != caller_) return false;
    const int64_t now = CoarseMilliseconds();
    if (now < next_signal_check_) return false;
    next_signal_check_ = now + kMillisecondsBetweenSignalChecks;
    return !Succeeds([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }

  absl::Status Print(std::span<const Literal> values) {
    const Literal tuple = Literal::Tuple({values.begin(), values.end()});
    return Succeeds([&] { print_(*ToPython(tuple, Ownership::kShared)); })
               ? absl::OkStatus()
               : absl::CancelledError("Python raised an exception");
  }

  // No exception may pass through the library, which is compiled without them.
  template <typename Call>
  bool Succeeds(const Call& call) {
    const nb::gil_scoped_acquire gil;
    try {
      call();
    } catch (...) {
      error_ = std::current_exception();
      is_stopped_ = true;
    }
    return !error_;
  }

  const nb::handle print_;
  const std::thread::id caller_ = std::this_thread::get_id();
  int64_t next_signal_check_ = CoarseMilliseconds() + kMillisecondsBetweenSignalChecks;
  std::atomic<bool> is_stopped_ = false;
  std::exception_ptr error_;
};

template <typename... WeightsIfAny>
Literal RunUnlocked(const Program& program, const std::vector<Literal>& inputs, nb::handle print,
                    WeightsIfAny&... weights) {
  Callbacks callbacks(print);
  const RunOptions options = callbacks.Options();
  return callbacks.ResultOrRaise([&] {
    const nb::gil_scoped_release unlocked;
    return program.Run(inputs, weights..., options);
  }());
}

}  // namespace

void SetThreads(int count, bool abandons_old) {
  if (abandons_old) threads = new Threads;
  *threads = MakeThreads(count);
}

nb::object Run(const Program& program, const nb::tuple& inputs, nb::handle print) {
  Lender lender;
  std::vector<Literal> literals;
  const size_t count = inputs.size();
  literals.reserve(count);
  for (size_t i = 0; i < count; ++i) literals.push_back(lender.Lend(inputs[i]));
  return ToPython(RunUnlocked(program, literals, print), Ownership::kUnshared);
}

bool Unchanged(const nb::tuple& guards) {
  for (const nb::handle guard : guards) {
    PyObject* const container = PyTuple_GetItem(guard.ptr(), 0);
    PyObject* const key = PyTuple_GetItem(guard.ptr(), 1);
    if (key == Py_Ellipsis) {
      if (PyObject_Length(container) != PyLong_AsSsize_t(PyTuple_GetItem(guard.ptr(), 2)))
        return false;
      continue;
    }
    const nb::object now =
        nb::steal(key == Py_None ? PyObject_GetAttrString(container, "cell_contents")
                                 : PyObject_GetItem(container, key));
    if (!now.is_valid()) PyErr_Clear();
    if (now.ptr() != PyTuple_GetItem(guard.ptr(), 2)) return false;
  }
  return true;
}

nb::object RunKnown(const nb::dict& known, const nb::tuple& values) {
  const Arguments arguments(values);
  PyObject* const found = PyDict_GetItem(known.ptr(), arguments.signature().ptr());
  if (found == nullptr) return nb::not_implemented();
  // Another thread may replace the entry during the run.
  const auto entry = nb::borrow<nb::tuple>(found);
  if (!Unchanged(nb::borrow<nb::tuple>(entry[1]))) return nb::not_implemented();
  const auto globals = nb::borrow<nb::tuple>(entry[2]);
  Lender lender;
  std::vector<Literal> literals;
  literals.reserve(values.size() + globals.size());
  arguments.Lend(lender, literals);
  for (size_t i = 0; i < globals.size(); ++i) literals.push_back(lender.Lend(globals[i]));
  try {
    return ToPython(RunUnlocked(nb::cast<const Program&>(entry[0]), literals, entry[3]),
                    Ownership::kUnshared);
  } catch (const nb::python_error& error) {
    entry[4](error.value());
    throw;
  }
}

nb::tuple RunModel(const Program& program, const nb::dict& inputs, const nb::dict& weights,
                   const nb::list& written) {
  Lender lender;
  NamedValues named;
  for (const auto [name, value] : inputs) named[nb::cast<std::string>(name)] = lender.Lend(value);
  Weights state = program.InitialWeights();
  for (const auto [name, value] : weights) {
    RaiseUnlessOk(state.Set(nb::cast<std::string>(name), lender.Lend(value)));
  }
  const Literal result = RunUnlocked(program, ValueOrRaise(program.Bind(named)), nb::none(), state);
  nb::dict updated;
  for (const nb::handle name : written) {
    updated[name] =
        ToPython(ValueOrRaise(state.Get(nb::cast<std::string>(name))), Ownership::kShared);
  }
  return nb::make_tuple(ToPython(result, Ownership::kUnshared), updated);
}

}  // namespace hypha::python
