#include "pipeline/weight_files.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/checkpoint/checkpoint.h"
#include "ir/load/load.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "pipeline/fit.h"
#include "pipeline/pipeline.h"

namespace hypha {
namespace {

// Bytes other than ASCII letters, digits, `_`, `-` and `.` become %xx, so that distinct weights get
// distinct files and no name leads into another folder.
std::string FileNameOf(std::string_view weight, size_t position) {
  std::string name;
  for (const unsigned char byte : weight) {
    if (absl::ascii_isalnum(byte) || byte == '_' || byte == '-' || byte == '.') {
      name += static_cast<char>(byte);
    } else {
      absl::StrAppend(&name, "%", absl::Hex(byte, absl::kZeroPad2));
    }
  }
  constexpr size_t kLongestName = 200;  // File systems allow 255 bytes.
  if (name.size() > kLongestName) name = absl::StrCat(name.substr(0, kLongestName), "~", position);
  return absl::StrCat("weight.", name, ".npy");
}

absl::StatusOr<std::set<std::string>> WeightFilesIn(const std::string& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    constexpr std::string_view kPrefix = "weight.";
    if (name.starts_with(kPrefix) && name.substr(kPrefix.size()).ends_with(".npy"))
      names.insert(name);
  }
  if (!error) return names;
  return ir::ErrorAt({.path = folder}, {}, "cannot read this folder: " + error.message());
}

// What a folder or a checkpoint holds for a module.
struct Stored {
  std::map<size_t, ir::Tensor> values;  // By the position of a weight.
  std::vector<std::string> others;      // The names of entries that belong to no weight.
};

absl::StatusOr<Stored> ReadFolder(const std::string& folder, std::span<const ir::Weight> weights) {
  HYPHA_ASSIGN_OR_RETURN(std::set<std::string> files, WeightFilesIn(folder));
  Stored stored;
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::string file = FileNameOf(weights[i].name, i);
    if (files.erase(file) == 0) continue;
    HYPHA_ASSIGN_OR_RETURN(ir::Tensor value, ir::LoadTensor(std::filesystem::path(folder) / file));
    stored.values.emplace(i, std::move(value));
  }
  stored.others.assign(files.begin(), files.end());
  return stored;
}

absl::StatusOr<Stored> ReadCheckpoint(const std::string& path,
                                      std::span<const ir::Weight> weights) {
  HYPHA_ASSIGN_OR_RETURN(ir::NamedTensors tensors, ir::LoadCheckpoint(path));
  Stored stored;
  for (size_t i = 0; i < weights.size(); ++i) {
    auto entry = tensors.extract(weights[i].name);
    if (entry.empty()) continue;
    HYPHA_ASSIGN_OR_RETURN(ir::Tensor value, std::move(entry.mapped()));
    stored.values.emplace(i, std::move(value));
  }
  for (const auto& [name, tensor] : tensors) stored.others.push_back(name);
  return stored;
}

std::string SomeOf(std::span<const std::string> names) {
  constexpr size_t kMostShown = 5;
  const size_t shown = std::min(names.size(), kMostShown);
  const auto quote = [](std::string* out, const std::string& name) {
    *out += ir::QuoteString(name);
  };
  return absl::StrCat(
      absl::StrJoin(names.first(shown), ", ", quote),
      shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

}  // namespace

absl::Status pipeline::SaveWeights(std::span<const ir::Weight> weights, const std::string& folder,
                                   PendingFiles& files) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return ir::ErrorAt({.path = folder}, {}, "cannot make this folder: " + error.message());
  }
  HYPHA_ASSIGN_OR_RETURN(const std::set<std::string> earlier, WeightFilesIn(folder));
  for (const std::string& file : earlier) files.Remove(folder + "/" + file);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!weights[i].value) continue;
    HYPHA_RETURN_IF_ERROR(SaveTensor(Literal::OfTensor(*weights[i].value),
                                     folder + "/" + FileNameOf(weights[i].name, i), &files));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Diagnostic>> LoadWeights(const std::string& path, Module& module) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (!is_folder && !absl::EndsWithIgnoreCase(path, ".ckpt")) {
    return ir::ErrorAt({.path = path}, {},
                       "this is neither a folder of saved weights nor a .ckpt file");
  }
  HYPHA_ASSIGN_OR_RETURN(Stored stored, is_folder ? ReadFolder(path, module.weights)
                                                  : ReadCheckpoint(path, module.weights));
  std::vector<std::string> missing;
  for (size_t i = 0; i < module.weights.size(); ++i) {
    const ir::Weight& weight = module.weights[i];
    const auto found = stored.values.find(i);
    if (found == stored.values.end()) {
      missing.push_back(weight.name);
    } else if (const Type type = found->second.type(); !pipeline::Fits(type, weight.type)) {
      return ir::ErrorAt({.path = path}, {},
                         absl::StrCat("the weight ", ir::SpellName('%', weight.name), " is ",
                                      weight.type.ToShortString(), ", but its value here is ",
                                      type.ToShortString()),
                         "if that is meant, give the weight this type");
    }
  }
  if (stored.values.empty() && !(missing.empty() && stored.others.empty())) {
    return ir::ErrorAt({.path = path}, {},
                       absl::StrCat("this holds no weight of the program, which has ",
                                    missing.empty() ? "none" : SomeOf(missing)),
                       stored.others.empty() ? "" : "it holds " + SomeOf(stored.others));
  }
  for (auto& [position, value] : stored.values) module.weights[position].value = std::move(value);

  std::vector<Diagnostic> warnings;
  const auto warn = [&](std::string_view what, const std::vector<std::string>& names) {
    if (names.empty()) return;
    warnings.push_back({.place = {.file = path},
                        .message = absl::StrCat(what, SomeOf(names)),
                        .severity = Diagnostic::Severity::kWarning});
  };
  warn("these weights are not loaded, since this has no value for them: ", missing);
  warn("these are ignored, since the program has no such weights: ", stored.others);
  return warnings;
}

}  // namespace hypha
