#include "backend/vm/tape_stack.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <ranges>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/vm/registers.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"

namespace hypha::backend::vm {
namespace {

// The items of a stack, unless it is empty.
enum Item : uint8_t {
  kPiece,  // An i64 vector. For each value it has the elements, the sizes and a Footer.
  kTop,    // How much of that is filled.
  // A tuple of the chain before it and then either the values that one Push held, or a full piece
  // and its top.
  kChain,
  kItemCount,
};

constexpr int64_t kShortestPiece = 64;
constexpr int64_t kLongestPiece = 4096;

struct Footer {
  int32_t words = 0;  // Of the elements. A value that is held has none.
  uint16_t rank = 0;
  ir::DType dtype = ir::DType::kBool;
};
static_assert(sizeof(Footer) == sizeof(int64_t));

// An integer tensor may be an option, which a replay can know only by its address.
Footer FooterOf(const Value& value) {
  const bool is_copied = value.Is(Kind::kTensor) && !value.is_deferred() &&
                         value.element_count() > 0 && value.element_count() <= kSmallCount &&
                         value.rank() <= Heap::Form::kMostAxes && !ir::IsInteger(value.dtype());
  if (!is_copied) return {};
  return {static_cast<int32_t>((value.byte_size() + 7) / 8), static_cast<uint16_t>(value.rank()),
          value.dtype()};
}

std::span<Value> OwnItems(Heap& heap, Value& aggregate, int64_t count) {
  if (!aggregate.is_unique() || aggregate.items().empty()) [[unlikely]] {
    Value copy = heap.Aggregate(aggregate.kind(), count);
    std::ranges::copy(aggregate.items(), copy.mutable_items().begin());
    aggregate = std::move(copy);
  }
  return aggregate.mutable_items();
}

// Gives the new link's items after the first.
std::span<Value> AddLink(Heap& heap, Value& chain, int64_t count) {
  Value link = heap.Aggregate(Kind::kTuple, 1 + count);
  link.mutable_items()[0] = std::move(chain);
  chain = std::move(link);
  return chain.mutable_items().subspan(1);
}

// What the link holds may be moved out of it.
Value TakeLink(Heap& heap, Value& chain) {
  Value link = std::move(chain);
  chain = std::move(OwnItems(heap, link, std::ssize(link.items()))[0]);
  return link;
}

}  // namespace

absl::Status PushOnTape(Heap& heap, Value& stack, std::span<const Value* const> values) {
  const std::span<Value> items = OwnItems(heap, stack, kItemCount);
  int64_t words = 0;
  int64_t held = 0;
  for (const Value* value : values) {
    const Footer footer = FooterOf(*value);
    words += footer.words + footer.rank + 1;
    held += footer.words == 0 ? 1 : 0;
  }
  Value& piece = items[kPiece];
  int64_t top = items[kTop].id();
  if (!piece.is_shared() || top + words > piece.element_count() || !piece.is_unique()) {
    const int64_t size =
        std::max(words, std::clamp(2 * piece.element_count(), kShortestPiece, kLongestPiece));
    HYPHA_ASSIGN_OR_RETURN(Value next, heap.Tensor(ir::DType::kI64, {&size, 1}));
    const std::span<Value> link = AddLink(heap, items[kChain], 2);
    link[0] = std::exchange(piece, std::move(next));
    link[1] = Value::Scalar(std::exchange(top, 0));
  }
  const std::span<Value> link = held > 0 ? AddLink(heap, items[kChain], held) : std::span<Value>();
  auto* word = piece.mutable_data<int64_t>() + top;
  for (held = 0; const Value* value : values) {
    Footer footer = FooterOf(*value);
    if (footer.words == 0) {
      Registers::Copy(link[held++], *value);
    } else {
      std::memcpy(word, value->data(), value->byte_size());
      word += footer.words;
      for (const int64_t size : value->sizes()) *word++ = size;
    }
    std::memcpy(word++, &footer, sizeof footer);
  }
  items[kTop] = Value::Scalar(top + words);
  return absl::OkStatus();
}

void PopFromTape(Heap& heap, Value& stack, std::span<Value> values) {
  const std::span<Value> items = OwnItems(heap, stack, kItemCount);
  if (items[kTop].id() == 0) {
    Value link = TakeLink(heap, items[kChain]);
    items[kPiece] = std::move(link.mutable_items()[1]);
    items[kTop] = std::move(link.mutable_items()[2]);
  }
  const auto* const first = items[kPiece].data<int64_t>();
  const int64_t* word = first + items[kTop].id();
  Value link;
  int64_t held = 0;
  for (Value& value : std::views::reverse(values)) {
    Footer footer;
    std::memcpy(static_cast<void*>(&footer), --word, sizeof footer);
    if (footer.words == 0) {
      if (held++ == 0) link = TakeLink(heap, items[kChain]);
      Registers::Move(value, link.mutable_items().end()[-held]);
      continue;
    }
    word -= footer.rank + footer.words;
    Value tensor = heap.Tensor(Heap::Form(footer.dtype, {word + footer.words, footer.rank}));
    std::memcpy(tensor.mutable_data(), word, tensor.byte_size());
    Registers::Move(value, tensor);
  }
  items[kTop] = Value::Scalar<int64_t>(word - first);
}

}  // namespace hypha::backend::vm
