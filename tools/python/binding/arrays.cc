#include "tools/python/binding/arrays.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "hypha.h"
#include "nanobind/nanobind.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/string.h"
#include "tools/python/binding/statuses.h"

namespace hypha::python {
namespace {

namespace nb = nanobind;

// Below this size, copying a result is quicker than handing its memory over.
constexpr size_t kLargestCopied = 16 << 10;

// The characters of the `struct` module, which are NumPy's too. `long` has 64 bits.
constexpr std::pair<char, DType> kFormats[] = {
    {'d', DType::kF64},  {'f', DType::kF32}, {'l', DType::kI64}, {'i', DType::kI32},
    {'?', DType::kBool}, {'B', DType::kU8},  {'b', DType::kI8},  {'h', DType::kI16},
    {'H', DType::kU16},  {'I', DType::kU32}, {'L', DType::kU64}, {'e', DType::kF16},
    {'q', DType::kI64},  {'Q', DType::kU64},
};

// These references are never given up, since an extension module is never unloaded.
struct NumPy {
  nb::handle array_type;
  nb::handle scalar_type;
  nb::handle empty;
  nb::handle array;
  std::array<nb::handle, std::size(ir::kAllDTypes)> dtypes;
  std::array<nb::handle, std::size(ir::kAllDTypes)> scalar_types;
} numpy;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

bool IsNumPys(nb::handle value) {
  return value.type().is(numpy.array_type) ||
         PyType_IsSubtype(Py_TYPE(value.ptr()),
                          reinterpret_cast<PyTypeObject*>(numpy.scalar_type.ptr())) != 0;
}

nb::object ScalarToPython(const Literal& scalar) {
  if (scalar.dtype() == DType::kBool) return nb::bool_(scalar.AsBool());
  if (ir::IsFloat(scalar.dtype())) return nb::float_(scalar.AsDouble());
  if (scalar.dtype() == DType::kU64) return nb::int_(static_cast<uint64_t>(scalar.AsInt()));
  return nb::int_(scalar.AsInt());
}

nb::object CopyToArray(const ir::Tensor& tensor) {
  const nb::object shape = nb::steal(PyTuple_New(std::ssize(tensor.sizes())));
  for (Py_ssize_t axis = 0; const int64_t size : tensor.sizes()) {
    PyTuple_SetItem(shape.ptr(), axis++, PyLong_FromLongLong(size));
  }
  nb::object array = numpy.empty(shape, numpy.dtypes[static_cast<int>(tensor.dtype())]);
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_WRITABLE) != 0) throw nb::python_error();
  // A splat stores one element, which fills the array.
  auto* to = static_cast<std::byte*>(view.buf);
  for (const std::byte* end = to + view.len; to != end;) {
    to = std::ranges::copy(tensor.bytes(), to).out;
  }
  PyBuffer_Release(&view);
  return array;
}

nb::object HandOver(const ir::Tensor& tensor) {
  using Code = nb::dlpack::dtype_code;
  constexpr Code kCodes[] = {Code::Bool, Code::UInt, Code::Int, Code::Float};  // By DTypeKind.
  const nb::dlpack::dtype dtype = {
      static_cast<uint8_t>(kCodes[static_cast<int>(ir::KindOf(tensor.dtype()))]),
      static_cast<uint8_t>(8 * ir::ByteSize(tensor.dtype())), 1};
  const nb::capsule owner(new ir::Tensor(tensor),
                          [](void* kept) noexcept { delete static_cast<ir::Tensor*>(kept); });
  const std::vector<size_t> shape(tensor.sizes().begin(), tensor.sizes().end());
  return nb::cast(nb::ndarray<nb::numpy>(const_cast<std::byte*>(tensor.bytes().data()),
                                         shape.size(), shape.data(), owner, nullptr, dtype));
}

nb::object TensorToPython(const ir::Tensor& tensor, Ownership ownership) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kBF16) throw nb::type_error("NumPy has no bf16: cast the value to f32");
  if (tensor.sizes().empty()) {
    return numpy.scalar_types[static_cast<int>(dtype)](
        ScalarToPython(ir::IsFloat(dtype) ? Literal::Float(tensor.DoubleAt(0))
                                          : Literal::Int(tensor.IntAt(0), dtype)));
  }
  const bool is_copied = ownership == Ownership::kShared || tensor.bytes().size() <= kLargestCopied;
  return is_copied ? CopyToArray(tensor) : HandOver(tensor);
}

}  // namespace

void ImportNumPy() {
  const nb::module_ module = nb::module_::import_("numpy");
  const auto keep = [](nb::object object) { return object.release(); };
  numpy = {.array_type = keep(module.attr("ndarray")),
           .scalar_type = keep(module.attr("generic")),
           .empty = keep(module.attr("empty")),
           .array = keep(module.attr("array"))};
  for (const auto& [code, dtype] : kFormats) {
    const int index = static_cast<int>(dtype);
    if (numpy.dtypes[index]) continue;
    numpy.dtypes[index] = keep(module.attr("dtype")(nb::str(&code, 1)));
    numpy.scalar_types[index] = keep(numpy.dtypes[index].attr("type"));
  }
}

Buffer::Buffer(nb::handle array) {
  if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_RECORDS_RO) != 0) PyErr_Clear();
}

std::optional<DType> Buffer::dtype() const {
  if (view_.obj == nullptr) return std::nullopt;
  std::string_view format = view_.format;
  // NumPy marks an array that is not aligned in this way.
  if (format.starts_with('=')) format.remove_prefix(1);
  for (const auto& [code, dtype] : kFormats) {
    if (format.size() == 1 && format[0] == code) return dtype;
  }
  return std::nullopt;
}

Arguments::Arguments(const nb::tuple& values) : values_(values), buffers_(values.size()) {
  absl::InlinedVector<char, 64> signature;
  // An iterator would be an object of its own, which takes longer to make than the signature.
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const nb::handle value = values[i];
    PyObject* const object = value.ptr();
    if (PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object)) {
      signature.push_back(PyFloat_CheckExact(object) ? 'f' : PyBool_Check(object) ? 'b' : 'i');
      continue;
    }
    if (!IsNumPys(value)) return;
    const Buffer& view = buffers_[i].emplace(value);
    const std::optional<DType> dtype = view.dtype();
    const bool is_array = value.type().is(numpy.array_type);
    // A scalar such as a date shows its buffer as a vector of bytes.
    if (!dtype || (!is_array && view->ndim != 0)) return;
    signature.insert(signature.end(), {is_array ? 'a' : 's', static_cast<char>(*dtype),
                                       static_cast<char>(view->ndim)});
  }
  signature_ = nb::bytes(signature.data(), signature.size());
}

void Arguments::Lend(Lender& lender, std::vector<Literal>& literals) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const std::optional<Buffer>& view = buffers_[i];
    literals.push_back(view ? lender.Lend(values_[i], *view) : lender.Lend(values_[i]));
  }
}

Literal Lender::Lend(nb::handle value) {
  PyObject* const object = value.ptr();
  if (PyFloat_CheckExact(object)) return Literal::Float(PyFloat_AsDouble(object));
  if (PyBool_Check(object)) return Literal::Bool(object == Py_True);
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow != 0) throw std::overflow_error("an integer in a compiled function has 64 bits");
    return Literal::Int(number);
  }
  if (!IsNumPys(value)) {
    if (value.is_none()) return {};
    if (nb::isinstance<nb::str>(value)) return Literal::String(nb::cast<std::string>(value));
    std::vector<Literal> items;
    for (const nb::handle item : nb::cast<nb::tuple>(value)) items.push_back(Lend(item));
    return Literal::Tuple(std::move(items));
  }
  return Lend(value, buffers_.emplace_front(value));
}

Literal Lender::Lend(nb::handle value, const Buffer& view) {
  const std::optional<DType> dtype = view.dtype();
  if (!dtype) {
    const nb::str name(nb::getattr(value, "dtype"));
    throw nb::type_error(absl::StrCat("Hypha has no dtype for ", name.c_str()).c_str());
  }
  if (PyBuffer_IsContiguous(view.get(), 'C') == 0 ||
      reinterpret_cast<uintptr_t>(view->buf) % view->itemsize != 0) {
    return Lend(numpy.array(value, nb::arg("order") = "C"));
  }
  const std::span bytes(static_cast<const std::byte*>(view->buf), view->len);
  return ValueOrRaise(Borrow(*dtype, bytes, {view->shape, view->shape + view->ndim}));
}

ir::Tensor CopyToTensor(nb::handle array) {
  Lender lender;
  const Literal lent = lender.Lend(array);
  if (lent.kind() != ir::LiteralKind::kTensor) throw nb::type_error("expected an array");
  const std::span<const std::byte> bytes = lent.tensor().bytes();
  return {lent.dtype(), lent.tensor().sizes(),
          std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())};
}

nb::object ToPython(const Literal& literal, Ownership ownership) {
  switch (literal.kind()) {
    case ir::LiteralKind::kScalar:
      return ScalarToPython(literal);
    case ir::LiteralKind::kTensor:
      return TensorToPython(literal.tensor(), ownership);
    case ir::LiteralKind::kString:
      return nb::str(literal.text().data(), literal.text().size());
    case ir::LiteralKind::kDType:
      return nb::str(literal.ToString().c_str());
    case ir::LiteralKind::kNone:
    case ir::LiteralKind::kMonad:
      return nb::none();
    case ir::LiteralKind::kTuple:
      break;
  }
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(literal.items())));
  for (Py_ssize_t position = 0; const Literal& item : literal.items()) {
    PyTuple_SetItem(tuple.ptr(), position++, ToPython(item, ownership).release().ptr());
  }
  return tuple;
}

}  // namespace hypha::python
