#include "pipeline/formats/mindir/mindir.h"

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "ir/mindir/closures.h"
#include "ir/mindir/reader.h"
#include "ir/mindir/writer.h"
#include "ir/status_macros.h"
#include "ops/composite/library.h"
#include "ops/definition/registry.h"
#include "pipeline/formats/mindir/lowering.h"

namespace hypha::pipeline {
namespace {

// Tells the MindIR reader what to call for each operator.
class MindSporeRules {
 public:
  ir::mindir::Rule Find(std::string_view op) {
    const std::string name = absl::StrCat("mindspore.", op);
    if (const ops::Composite* composite = library_.FindOperator(name)) {
      // Calling the primitive itself keeps the source short, and lets Rebatch see each Reshape.
      const std::string_view primitive = composite->ForwardsTo();
      return {.callee = primitive.empty() ? name : std::string(primitive),
              .parameters = &composite->graph().signature,
              .takes_keywords = primitive.empty()};
    }
    // An unknown operator keeps its name, unless a primitive that may mean something else has it.
    if (!standard_) standard_ = ops::StandardRegistry();
    const bool is_taken = standard_->Find(op) != nullptr || library_.FindOperator(op) != nullptr;
    return {.callee = is_taken ? name : std::string(op)};
  }

 private:
  ops::CompositeLibrary library_;
  std::optional<ops::Registry> standard_;
};

}  // namespace

absl::StatusOr<ir::Module> LoadMindIr(const std::string& path) {
  MindSporeRules rules;
  return ir::mindir::ReadModel(path, [&](std::string_view op) { return rules.Find(op); });
}

absl::StatusOr<ir::Module> ParseMindIr(std::string_view bytes, const std::string& path) {
  MindSporeRules rules;
  return ir::mindir::ParseModel(bytes, path, [&](std::string_view op) { return rules.Find(op); });
}

absl::StatusOr<std::string> WriteMindIr(const ir::Module& module) {
  HYPHA_ASSIGN_OR_RETURN(const ir::Module packed, ir::mindir::PackClosures(module));
  HYPHA_ASSIGN_OR_RETURN(const ir::Module lowered, LowerToMindSpore(packed));
  return ir::mindir::WriteModel(lowered);
}

}  // namespace hypha::pipeline
