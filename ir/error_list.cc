#include "ir/error_list.h"

#include <string>
#include <utility>

#include "ir/diagnostic.h"

namespace hypha::ir {

void ErrorList::Add(Location location, std::string message, std::string hint) {
  has_dropped_ = is_full();
  if (has_dropped_) return;
  errors_.push_back(
      {.place = source_.Resolve(location), .message = std::move(message), .hint = std::move(hint)});
}

void ErrorList::AddNote(Location location, std::string message) {
  if (has_dropped_) return;
  errors_.back().notes.push_back(
      {.place = source_.Resolve(location), .message = std::move(message)});
}

}  // namespace hypha::ir
