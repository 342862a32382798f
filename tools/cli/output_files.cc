#include "tools/cli/output_files.h"

#include <unistd.h>

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "hypha.h"
#include "ir/status_macros.h"

namespace hypha::cli {

namespace {

namespace fs = std::filesystem;

// Adds STEM.npy for a scalar or a tensor, and STEM.0.npy and so on for the items of a tuple.
absl::Status SaveValue(const Literal& value, const std::string& stem, PendingFiles& files) {
  if (value.kind() == ir::LiteralKind::kScalar || value.kind() == ir::LiteralKind::kTensor) {
    return SaveTensor(value, stem + ".npy", &files);
  }
  if (value.kind() != ir::LiteralKind::kTuple) return absl::OkStatus();
  for (size_t i = 0; i < value.items().size(); ++i) {
    HYPHA_RETURN_IF_ERROR(SaveValue(value.items()[i], absl::StrCat(stem, ".", i), files));
  }
  return absl::OkStatus();
}

bool IsResultFile(std::string_view name) {
  if (!absl::ConsumeSuffix(&name, ".npy")) return false;
  return name == "result" || (absl::ConsumePrefix(&name, "result.") && !name.empty() &&
                              name.find_first_not_of(".0123456789") == std::string_view::npos);
}

absl::Status SaveRun(const Job& job, const std::string& folder, PendingFiles& files) {
  HYPHA_RETURN_IF_ERROR(job.weights->Save(folder, &files));
  // An earlier result may have had other items, whose files would pass for part of this one.
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (IsResultFile(name)) files.Remove(absl::StrCat(folder, "/", name));
  }
  return SaveValue(*job.result, folder + "/result", files);
}

absl::Status SaveModel(const Flags& flags, const Job& job, const Weights& weights,
                       PendingFiles& files) {
  Module model = SavesSource(flags) ? *job.source : job.specialization->module();
  HYPHA_RETURN_IF_ERROR(weights.CopyTo(model));
  return SaveModule(model, *flags.save_model, &files);
}

absl::Status SaveOutput(const Flags& flags, const Job& job, std::string_view output,
                        PendingFiles& files) {
  if (flags.emit != Emit::kOnnx) return files.Add(*flags.output, output);
  return SaveModuleAs(job.specialization->module(), Format::kOnnx, *flags.output, &files);
}

// Writing to a pipe or a device cannot be undone, so those are not tried.
bool IsStream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

absl::Status TryWriting(const Flags& flags, const Job& job) {
  PendingFiles dropped;
  if (flags.save) {
    std::error_code error;
    fs::create_directories(*flags.save, error);
    if (error)
      return ir::ErrorAt({.path = *flags.save}, {}, "cannot make this folder: " + error.message());
    const std::string result = *flags.save + "/result.npy";
    if (!IsStream(result)) HYPHA_RETURN_IF_ERROR(dropped.Add(result, ""));
  }
  if (flags.output && !IsStream(*flags.output)) {
    HYPHA_RETURN_IF_ERROR(SaveOutput(flags, job, "", dropped));
  }
  if (!flags.save_model || IsStream(*flags.save_model)) return absl::OkStatus();
  // Text can hold any module. Whether another format can is known only by writing it.
  if (SavesSource(flags)) return dropped.Add(*flags.save_model, "");
  return SaveModel(flags, job, job.program->InitialWeights(), dropped);
}

}  // namespace

bool SavesSource(const Flags& flags) {
  return flags.save_model && absl::EndsWithIgnoreCase(*flags.save_model, ".anf");
}

absl::Status CheckOutputFiles(const Flags& flags, const Job& job) {
  std::error_code ignored;
  std::vector<fs::path> new_folders;  // The innermost first.
  for (fs::path folder = flags.save.value_or("");
       folder.has_relative_path() && !fs::exists(fs::symlink_status(folder, ignored));
       folder = folder.parent_path()) {
    new_folders.push_back(folder);
  }
  absl::Status status = TryWriting(flags, job);
  for (const fs::path& folder : new_folders) rmdir(folder.c_str());
  return status;
}

absl::Status WriteOutputFiles(const Flags& flags, const Job& job,
                              const std::optional<std::string>& output) {
  PendingFiles files;
  if (flags.save) HYPHA_RETURN_IF_ERROR(SaveRun(job, *flags.save, files));
  if (flags.save_model) HYPHA_RETURN_IF_ERROR(SaveModel(flags, job, *job.weights, files));
  if (flags.output)
    HYPHA_RETURN_IF_ERROR(SaveOutput(flags, job, output ? *output : std::string_view(), files));
  return files.Commit();
}

}  // namespace hypha::cli
