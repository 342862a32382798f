#include "ir/diagnostic.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/spelling.h"

namespace hypha::ir {
namespace {

constexpr std::string_view kPayloadUrl = "hypha/diagnostics";
constexpr size_t kMaxLineBytesKept = 1 << 16;
constexpr int kColumnsAroundCaret = 100;

// Removes one character, or one byte that is not UTF-8.
std::string_view TakeCharacter(std::string_view& text) {
  const std::string_view first = text.substr(0, std::max(FirstCharacter(text).length, 1));
  text.remove_prefix(first.size());
  return first;
}

// Blank space as wide as a terminal shows the character.
std::string_view BlankFor(char32_t code) {
  if (code == '\t') return "\t";
  const auto within = [code](char32_t first, char32_t last) {
    return first <= code && code <= last;
  };
  if (within(0x300, 0x36F) || within(0x200B, 0x200F)) return "";
  const bool is_wide = within(0x2E80, 0xA4CF) || within(0xAC00, 0xD7A3) || within(0xFF01, 0xFF60) ||
                       within(0x1F300, 0x3FFFD);
  return is_wide ? "  " : " ";
}

// The part of the line around the place, and a caret under it.
std::string Excerpt(const Place& place) {
  std::string_view rest = place.line_text;
  int column = 1;
  for (; column < place.column - kColumnsAroundCaret && !rest.empty(); ++column) {
    TakeCharacter(rest);
  }
  if (rest.empty()) return "";
  std::string line = column > 1 ? "  ..." : "  ";
  std::string blanks(line.size(), ' ');
  for (; column < place.column + kColumnsAroundCaret && !rest.empty(); ++column) {
    const char32_t code = FirstCharacter(rest).code;
    const std::string_view character = TakeCharacter(rest);
    line += code < ' ' && code != '\t' ? "?" : character;
    if (column < place.column) blanks += BlankFor(code);
  }
  return absl::StrCat(line, rest.empty() ? "" : "...", "\n", blanks, "^\n");
}

std::string Heading(const Place& place, std::string_view label, std::string_view message) {
  std::string text = place.file;
  if (place.line > 0)
    absl::StrAppend(&text, text.empty() ? "" : ":", place.line, ":", place.column);
  if (!place.node.empty()) absl::StrAppend(&text, text.empty() ? "" : ": ", place.node);
  return absl::StrCat(text, text.empty() ? "" : ": ", label, ": ", message, "\n");
}

// A payload is a sequence of fields, each `LENGTH:BYTES`.
void PutField(const absl::AlphaNum& field, std::string& payload) {
  absl::StrAppend(&payload, field.size(), ":", field);
}

int ToNumber(std::string_view digits) {
  int number = 0;
  return absl::SimpleAtoi(digits, &number) ? number : 0;
}

std::string TakeField(std::string_view& payload) {
  const size_t colon = payload.find(':');
  const int length = ToNumber(payload.substr(0, colon));
  payload.remove_prefix(colon == std::string_view::npos ? payload.size() : colon + 1);
  std::string field(payload.substr(0, length));
  payload.remove_prefix(field.size());
  return field;
}

void PutNote(const Place& place, std::string_view message, std::string& payload) {
  PutField(place.file, payload);
  PutField(place.line, payload);
  PutField(place.column, payload);
  PutField(place.node, payload);
  PutField(place.line_text, payload);
  PutField(message, payload);
}

Note TakeNote(std::string_view& payload) {
  return {.place = {.file = TakeField(payload),
                    .line = ToNumber(TakeField(payload)),
                    .column = ToNumber(TakeField(payload)),
                    .node = TakeField(payload),
                    .line_text = TakeField(payload)},
          .message = TakeField(payload)};
}

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
size_t EditDistance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

Place Source::Resolve(Location location) const {
  Place place = {.file = path};
  if (location.index == Location::kUnknown) return place;
  if (!nodes.empty()) {
    if (location.index < nodes.size()) place.node = nodes[location.index];
    return place;
  }
  if (text.empty() || location.index > text.size()) return place;

  size_t start = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  place.line = 1;
  for (size_t i = start; i < location.index; ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n')) {
      ++place.line;
      start = i + 1;
    }
  }
  const std::string_view line = std::string_view(text).substr(start);
  std::string_view before = line.substr(0, std::max<size_t>(location.index, start) - start);
  for (place.column = 1; !before.empty(); ++place.column) TakeCharacter(before);
  const std::string_view kept = line.substr(0, kMaxLineBytesKept);
  place.line_text = kept.substr(0, kept.find_first_of("\r\n"));
  return place;
}

std::string Diagnostic::ToString() const {
  std::string text = Heading(place, severity == Severity::kError ? "error" : "warning", message);
  text += Excerpt(place);
  for (const Note& note : notes) text += Heading(note.place, "note", note.message);
  if (!hint.empty()) absl::StrAppend(&text, "hint: ", hint, "\n");
  return text;
}

absl::Status ErrorStatus(std::span<const Diagnostic> diagnostics, absl::StatusCode code) {
  std::string message;
  std::string payload;
  for (const Diagnostic& diagnostic : diagnostics) {
    message += diagnostic.ToString();
    PutNote(diagnostic.place, diagnostic.message, payload);
    PutField(diagnostic.hint, payload);
    PutField(static_cast<int>(diagnostic.severity), payload);
    PutField(diagnostic.notes.size(), payload);
    for (const Note& note : diagnostic.notes) PutNote(note.place, note.message, payload);
  }
  absl::Status status(code, absl::StripSuffix(message, "\n"));
  status.SetPayload(kPayloadUrl, absl::Cord(std::move(payload)));
  return status;
}

absl::Status ErrorAt(const Source& source, Location location, std::string message, std::string hint,
                     absl::StatusCode code) {
  const Diagnostic diagnostic = {
      .place = source.Resolve(location), .message = std::move(message), .hint = std::move(hint)};
  return ErrorStatus({&diagnostic, 1}, code);
}

std::vector<Diagnostic> DiagnosticsOf(const absl::Status& status) {
  if (status.ok()) return {};
  std::optional<absl::Cord> cord = status.GetPayload(kPayloadUrl);
  if (!cord) return {{.message = std::string(status.message())}};
  std::vector<Diagnostic> diagnostics;
  for (std::string_view payload = cord->Flatten(); !payload.empty();) {
    Note head = TakeNote(payload);
    Diagnostic diagnostic = {
        .place = std::move(head.place),
        .message = std::move(head.message),
        .hint = TakeField(payload),
        .severity = static_cast<Diagnostic::Severity>(ToNumber(TakeField(payload)))};
    diagnostic.notes.resize(ToNumber(TakeField(payload)));
    for (Note& note : diagnostic.notes) note = TakeNote(payload);
    diagnostics.push_back(std::move(diagnostic));
  }
  return diagnostics;
}

std::string ClosestName(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t kLongestCompared = 200;  // The distance takes quadratic time.
  if (name.size() > kLongestCompared) return "";
  std::string_view best;
  size_t limit = (name.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= name.size() + limit || name.size() >= candidate.size() + limit)
      continue;
    if (const size_t distance = EditDistance(name, candidate); distance < limit) {
      best = candidate;
      limit = distance;
    }
  }
  return std::string(best);
}

}  // namespace hypha::ir
