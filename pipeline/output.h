// The public API for printing and saving modules and tensors. pipeline/pipeline.h includes it.

#ifndef HYPHA_PIPELINE_OUTPUT_H_
#define HYPHA_PIPELINE_OUTPUT_H_

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/literal.h"
#include "ir/module.h"

namespace hypha {

enum class Format : uint8_t { kText, kDot, kMindIr, kOnnx };

struct SerializeOptions {
  Format format = Format::kText;
  // In text, a tensor with more elements is shown as `f32[6,5]{...}`, which cannot be read again.
  int64_t max_elements = INT64_MAX;
};

// The contents of a file that holds `module`. MindIR and ONNX hold only specialized programs, so
// for them any other module is first specialized for its declared types. An ONNX model whose
// weights pass 2 GiB needs a second file, so only SaveModule can write it.
absl::StatusOr<std::string> SerializeModule(const ir::Module& module,
                                            const SerializeOptions& options = {});

// Files that are written together or not at all: nothing appears or changes before Commit(), so a
// process that is killed before then leaves no trace.
class PendingFiles {
 public:
  PendingFiles() = default;
  PendingFiles(const PendingFiles&) = delete;
  PendingFiles& operator=(const PendingFiles&) = delete;
  // Discards what was not committed.
  ~PendingFiles();

  // Standard output, a device or a pipe cannot be replaced, and is written at once.
  absl::Status Add(const std::string& path, std::string_view contents);
  // Has Commit() delete this file, unless Add() is then given it.
  void Remove(const std::string& path);
  // Holds back this thread's signals until the files are in place.
  absl::Status Commit();

 private:
  struct File {
    std::string destination;
    int descriptor = -1;    // Of an open file that has the contents and no name yet.
    std::string contents;   // Kept here when there is no such file.
    std::string temporary;  // Its name during Commit().
  };

  absl::Status GiveTemporaryName(File& file) const;
  void Discard();

  std::vector<File> files_;
  std::set<std::string> removals_;
};

// Each of these writes its file whole or not at all: at once or, given `files`, when they commit.

// The extension chooses the format: .anf, .dot, .mindir or .onnx. The weights of an ONNX model go
// to a second file, `path` + ".data", if they pass 2 GiB.
absl::Status SaveModule(const ir::Module& module, const std::string& path,
                        PendingFiles* files = nullptr);
// The same in a format of the caller's choice.
absl::Status SaveModuleAs(const ir::Module& module, Format format, const std::string& path,
                          PendingFiles* files = nullptr);
// Writes a tensor as a NumPy .npy file, and a scalar as a tensor of rank 0.
absl::Status SaveTensor(const ir::Literal& tensor, const std::string& path,
                        PendingFiles* files = nullptr);

}  // namespace hypha

#endif  // HYPHA_PIPELINE_OUTPUT_H_
