// Gives any bytes to the reader that the environment variable HYPHA_READER names. What is read is
// written and read again, and then analyzed unless it is SSA or a checkpoint. A refusal is fine. A
// crash, a hang or a failed CHECK is not.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "glog/logging.h"
#include "ir/checkpoint/checkpoint.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/npy/npy.h"
#include "ir/tensor.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "ir/type.h"
#include "ir/verifier.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "pipeline/formats/mindir/mindir.h"
#include "pipeline/formats/onnx/onnx.h"
#include "pipeline/ssa/text/parser.h"
#include "pipeline/ssa/text/printer.h"

namespace hypha::fuzz {
namespace {

// Passes an input of any type to rules of many kinds.
constexpr std::string_view kModel = R"(
graph @main(%x, %c: bool) {
  graph @loop(%y) {
    graph @again() { return @loop(Concat((%y, %x))) }
    graph @done() { return %y }
    return Switch(%c, @again, @done)()
  }
  return (@loop(%x), Reshape(%x, (-1, 2)), Fill(f32, %x, 1), Tile(%x, Shape(%x)), Add(%x, %x),
          MatMul(%x, %x), Conv2D(%x, %x, stride=2), ReduceSum(%x, 0), Grad(Tanh)(%x),
          Gather(%x, %x), Pad(f32[2]{1}, %x), TupleGetItem(%x, 0), %x(1))
})";

const ops::Registry& Registry() {
  static const auto* const kRegistry = new ops::Registry(ops::StandardRegistry());
  return *kRegistry;
}

void Analyze(ir::Module module, pipeline::AnalysisOptions options = {}) {
  // A program may well recurse without end, and the default depth takes a while to reach.
  constexpr int64_t kMaxCallDepth = 1000;
  options.max_call_depth = kMaxCallDepth;
  pipeline::Analyze(std::make_shared<const ir::Module>(std::move(module)), Registry(), options)
      .IgnoreError();
}

void AnalyzeWithInput(const pipeline::AnalysisOptions& options) {
  static const auto* const kModule = new ir::Module(*ir::ParseModule(std::string(kModel)));
  Analyze(*kModule, options);
}

void AnalyzeWithValue(const ir::Literal& value) {
  AnalyzeWithInput({.input_types = {{0, value.type()}}, .input_constants = {{0, value}}});
}

// Whatever is read must verify, and print as text that can be read again.
void CheckModule(absl::StatusOr<ir::Module> module) {
  if (!module.ok()) return;
  CHECK(ir::Verify(*module).ok());
  const absl::StatusOr<ir::Module> reread = ir::ParseModule(ir::PrintModule(*module));
  CHECK(reread.ok()) << reread.status();
  Analyze(*std::move(module));
}

void Text(const std::string& bytes) { CheckModule(ir::ParseModule(bytes)); }

void Mindir(const std::string& bytes) { CheckModule(pipeline::ParseMindIr(bytes, "")); }

void Onnx(const std::string& bytes) { CheckModule(pipeline::ParseOnnx(bytes)); }

void Ssa(const std::string& bytes) {
  const auto module = ssa::Parse(bytes, "", Registry());
  if (!module.ok()) return;
  const auto reread = ssa::Parse(ssa::Print(**module), "", Registry());
  CHECK(reread.ok()) << reread.status();
}

void Checkpoint(const std::string& bytes) {
  const absl::StatusOr<ir::NamedTensors> tensors = ir::ParseCheckpoint(bytes, "");
  if (!tensors.ok()) return;
  for (const auto& [name, tensor] : *tensors) {
    if (tensor.ok()) CHECK(ir::ParseNpy(ir::SerializeNpy(*tensor)) == tensor) << name;
  }
}

void Npy(const std::string& bytes) {
  const absl::StatusOr<ir::Tensor> tensor = ir::ParseNpy(bytes);
  if (!tensor.ok()) return;
  const absl::StatusOr<ir::Tensor> reread = ir::ParseNpy(ir::SerializeNpy(*tensor));
  CHECK(reread.ok() && *reread == *tensor);
  AnalyzeWithValue(ir::Literal::OfTensor(*tensor));
}

void Spec(const std::string& bytes) {
  if (const absl::StatusOr<ir::Type> type = ir::ParseType(bytes); type.ok()) {
    CHECK(ir::ParseType(type->ToString()) == type) << type->ToString();
    AnalyzeWithInput({.input_types = {{0, *type}}});
  }
  if (const absl::StatusOr<ir::Literal> literal = ir::ParseLiteral(bytes); literal.ok()) {
    CHECK(ir::ParseLiteral(literal->ToString()) == literal) << literal->ToString();
    AnalyzeWithValue(*literal);
  }
}

using Reader = void (*)(const std::string&);

Reader ChosenReader() {
  const std::map<std::string_view, Reader> readers = {
      {"ckpt", Checkpoint}, {"mindir", Mindir}, {"npy", Npy},  {"onnx", Onnx},
      {"spec", Spec},       {"ssa", Ssa},       {"text", Text}};
  const auto chosen = readers.find(absl::NullSafeStringView(std::getenv("HYPHA_READER")));
  CHECK(chosen != readers.end())
      << "Set HYPHA_READER to ckpt, mindir, npy, onnx, spec, ssa or text.";
  return chosen->second;
}

}  // namespace
}  // namespace hypha::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const hypha::fuzz::Reader kReader = hypha::fuzz::ChosenReader();
  kReader(std::string(data, data + size));
  return 0;
}
