// Places in a source, and the errors and warnings that point at them.

#ifndef HYPHA_IR_DIAGNOSTIC_H_
#define HYPHA_IR_DIAGNOSTIC_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace hypha::ir {

// A byte offset into a text source, or the index of a place in one that has no text.
struct Location {
  static constexpr uint32_t kUnknown = UINT32_MAX;

  uint32_t index = kUnknown;

  friend bool operator==(Location, Location) = default;
};

// A location worked out for a reader. `line` is 0 when there is no text.
struct Place {
  std::string file;
  int line = 0;
  int column = 0;         // From 1, in characters.
  std::string node;       // In a saved model: the graph and the node.
  std::string line_text;  // To show above the caret.
};

// What a module was read from. Modules derived from it share it, so their locations stay valid.
struct Source {
  std::string path;
  std::string text;
  std::vector<std::string> nodes;  // The places of a source that has no text.

  // Takes time in proportion to the text, so call it only for what will be shown.
  Place Resolve(Location location) const;
};

struct Note {
  Place place;
  std::string message;
};

struct Diagnostic {
  enum class Severity : uint8_t { kError, kWarning };

  Place place;
  std::string message;
  std::vector<Note> notes;
  std::string hint;  // What to change.
  Severity severity = Severity::kError;

  // The lines shown on a terminal, ending in a newline.
  std::string ToString() const;
};

// A status whose message is the rendered diagnostics, and which carries them as a payload.
absl::Status ErrorStatus(std::span<const Diagnostic> diagnostics,
                         absl::StatusCode code = absl::StatusCode::kInvalidArgument);
absl::Status ErrorAt(const Source& source, Location location, std::string message,
                     std::string hint = "",
                     absl::StatusCode code = absl::StatusCode::kInvalidArgument);

// What ErrorStatus was given. Any other failed status gives one diagnostic with no place.
std::vector<Diagnostic> DiagnosticsOf(const absl::Status& status);

// The candidate that `name` is likely a misspelling of, or an empty string.
std::string ClosestName(std::string_view name, std::span<const std::string> candidates);

}  // namespace hypha::ir

#endif  // HYPHA_IR_DIAGNOSTIC_H_
