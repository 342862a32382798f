// A map from positions to values that is copied in constant time. Setting an entry gives a new map,
// which shares all but a logarithmic number of its nodes with the old one.

#ifndef HYPHA_ABSTRACT_PERSISTENT_MAP_H_
#define HYPHA_ABSTRACT_PERSISTENT_MAP_H_

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

namespace hypha::abstract {

// It is a digital search tree: each node holds one entry, and the digits of a position, lowest
// first, choose the path to it. So a path is never longer than a position has digits.
template <typename T>
class PersistentMap {
 public:
  // Returns null when the position has no entry.
  const T* Find(size_t position) const {
    const Node* node = root_.get();
    for (size_t path = position; node != nullptr && node->position != position; path /= kRadix) {
      node = node->children[path % kRadix].get();
    }
    return node == nullptr ? nullptr : &node->value;
  }

  PersistentMap With(size_t position, T value) const {
    PersistentMap changed = *this;
    std::shared_ptr<const Node>* link = &changed.root_;
    for (size_t path = position;; path /= kRadix) {
      auto copy = *link ? std::make_shared<Node>(**link) : std::make_shared<Node>(position);
      *link = copy;
      if (copy->position == position) {
        copy->value = std::move(value);
        return changed;
      }
      link = &copy->children[path % kRadix];
    }
  }

  // Calls `visit(position, value)` for each entry, in no useful order.
  template <typename Visit>
  void ForEach(Visit visit) const {
    VisitFrom(root_.get(), visit);
  }

 private:
  static constexpr size_t kRadix = 4;

  struct Node {
    explicit Node(size_t position) : position(position) {}

    size_t position;
    T value;
    std::array<std::shared_ptr<const Node>, kRadix> children;
  };

  template <typename Visit>
  static void VisitFrom(const Node* node, Visit& visit) {
    if (node == nullptr) return;
    visit(node->position, node->value);
    for (const auto& child : node->children) VisitFrom(child.get(), visit);
  }

  std::shared_ptr<const Node> root_;
};

}  // namespace hypha::abstract

#endif  // HYPHA_ABSTRACT_PERSISTENT_MAP_H_
