#include "tools/python/binding/statuses.h"

#include <string_view>

#include "absl/status/status.h"
#include "hypha.h"
#include "nanobind/nanobind.h"

namespace hypha::python {
namespace {

namespace nb = nanobind;

// A message may quote a path or a name that is not UTF-8.
nb::object Text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::object Remark(const ir::Place& place, std::string_view message) {
  return nb::make_tuple(place.line, Text(place.line_text), Text(message));
}

}  // namespace

void RaiseUnlessOk(const absl::Status& status) {
  if (status.ok()) return;
  const Diagnostic first = DiagnosticsOf(status).front();
  nb::list remarks;
  remarks.append(Remark(first.place, first.message));
  for (const ir::Note& note : first.notes) remarks.append(Remark(note.place, note.message));
  const nb::object type = nb::module_::import_("hypha._errors").attr("Failure");
  const nb::object failure =
      type(Text(status.message()), Text(absl::StatusCodeToString(status.code())), remarks);
  PyErr_SetObject(type.ptr(), failure.ptr());
  throw nb::python_error();
}

}  // namespace hypha::python
