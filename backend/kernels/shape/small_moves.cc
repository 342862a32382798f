#include "backend/kernels/shape/small_moves.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "backend/kernels/shape/strided_copy.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/tensor.h"
#include "ops/definition/views.h"

namespace hypha::backend {
namespace {

using Copy = SmallKernel::Copy;

// Makes the last copy longer, if this one goes on where that ends.
void Append(std::vector<Copy>& copies, const Copy& next) {
  Copy* last = copies.empty() ? nullptr : &copies.back();
  if (last != nullptr && last->argument == next.argument && last->item == next.item &&
      last->to + last->bytes == next.to && last->from + last->bytes == next.from) {
    last->bytes += next.bytes;
  } else {
    copies.push_back(next);
  }
}

// The elements are copied as bytes, since a scalar's lie in its value.
template <size_t kWidth>
bool RunCopies(const std::vector<Copy>& copies, const Value* const* arguments, std::byte* output) {
  for (const auto& [argument, item, from, to, bytes] : copies) {
    if (argument < 0) {
      std::memset(output + to, 0, bytes);
      continue;
    }
    const Value& source = item < 0 ? *arguments[argument] : arguments[argument]->items()[item];
    // Moving one element takes no call.
    bytes == kWidth ? std::memmove(output + to, source.data() + from, kWidth)
                    : std::memmove(output + to, source.data() + from, bytes);
  }
  return true;
}

}  // namespace

SmallKernel PlanSmallMoves(const KernelCall& planned, const std::vector<Move>& moves, bool clears) {
  const ir::Type& type = planned.result_type();
  const int64_t count = ir::CheckedElementCount(type.shape().Sizes()).value_or(INT64_MAX);
  if ((clears && count > kSmallCount) || std::ssize(moves) > kSmallCount) return {};
  const int width = ir::ByteSize(type.dtype());
  std::vector<Copy> copies;
  std::vector<bool> is_set(clears ? count : 0);
  int64_t room = kSmallCount;
  for (const Move& move : moves) {
    const Value& whole = planned[move.argument];
    const int64_t steps = ir::CheckedElementCount(move.to.sizes).value_or(INT64_MAX);
    room -= steps;
    if (room < 0 || (move.item < 0 ? whole : whole.items()[move.item]).dtype() != type.dtype())
      return {};
    if (steps == 0) continue;
    ViewCursor to(move.to, 0);
    ViewCursor from(move.from, 0);
    for (int64_t step = 0; step < steps; ++step, to.Advance(), from.Advance()) {
      Append(copies,
             {move.argument, move.item, from.position() * width, to.position() * width, width});
      if (clears) is_set[to.position()] = true;
    }
  }
  for (int64_t place = 0; place < std::ssize(is_set); ++place) {
    if (!is_set[place])
      Append(copies, {.from = place * width, .to = place * width, .bytes = width});
  }
  const bool copies_first = copies.size() == 1 && copies[0].argument == 0 && copies[0].item < 0 &&
                            copies[0].from == copies[0].to && planned[0].type() == type;
  return DispatchWidth(type.dtype(), [&]<typename T>() {
    return SmallKernel{[copies](const Value* const* arguments, std::byte* output) {
                         return RunCopies<sizeof(T)>(copies, arguments, output);
                       },
                       copies_first, copies};
  });
}

SmallKernel PlanSmallRead(const KernelCall& planned, const ops::View& view) {
  return PlanSmallMoves(planned, {{ops::WholeView(view.sizes), view}});
}

}  // namespace hypha::backend
