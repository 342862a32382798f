#include "backend/vm/native/x86_frame.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "backend/vm/code.h"
#include "backend/vm/native/region.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_tensors.h"

namespace hypha::backend::vm::x86 {

using enum Holding;

Memory Frame::Tag(Slot slot) {
  return {IsRegister(slot) ? kFrame : kConstants, slot & -kSlotBytes};
}

Memory Frame::Payload(Slot slot) { return PayloadOf(Tag(slot)); }

const Frame::Entry* Frame::Find(Slot slot) const {
  const auto found = std::ranges::find(entries_, slot & ~kLastUse, &Entry::slot);
  return found == entries_.end() ? nullptr : &*found;
}

bool Frame::Holds(Slot slot, Holding holding) const {
  return Find(slot) != nullptr && Find(slot)->holding == holding;
}

bool Frame::IsNumber(Slot slot) const { return Find(slot) != nullptr && Find(slot)->tag != 0; }

Operand Frame::Read(Slot slot, Holding holding, Register spare) const {
  const Entry* entry = Find(slot);
  if (entry != nullptr && entry->holding == holding) return entry->reg;
  if (entry == nullptr && holding != kMask) return Payload(slot);
  if (holding == kInteger) {
    out_->Emit(kFloatToBits, entry->reg, spare);
    if (entry->holding == kMask) out_->EmitWithNumber(kShiftRight, spare, 63);
    return spare;
  }
  // No instruction has anything in rdx while it reads a float.
  Load(slot, kInteger, kRdx);
  if (holding == kMask) {
    out_->Emit(kLoadUnsigned8, kRdx, kRdx);
    out_->Emit(kNegate, kRdx);
    out_->EmitWithNumber(kShiftRightSigned, kRdx, 63);
  }
  out_->Emit(kBitsToFloat, spare, kRdx);
  return spare;
}

void Frame::Load(Slot slot, Holding holding, Register to) const {
  const Operand from = Read(slot, holding, to);
  const Register* reg = std::get_if<Register>(&from);
  if (reg != nullptr && *reg == to) return;
  out_->Emit(holding == kInteger ? kLoad
             : reg != nullptr    ? kFloatCopy
                                 : OnFloats(kFloatLoad, true),
             to, from);
}

void Frame::StoreTag(Entry& entry) {
  if (!entry.is_tag_stored) out_->EmitWithNumber(kStoreNumber, Tag(entry.slot), entry.tag);
  entry.is_tag_stored = true;
}

void Frame::Store(Entry& entry) {
  StoreTag(entry);
  if (entry.is_stored) return;
  if (entry.holding == kFloat) {
    out_->Emit(OnFloats(kFloatStore, /*is_double=*/true), entry.reg, Payload(entry.slot));
  } else {
    out_->Emit(kStore, std::get<Register>(Read(entry.slot, kInteger, kRdi)), Payload(entry.slot));
  }
  entry.is_stored = true;
}

// Whether it is one of the registers that a frame gives out, and holds nothing.
bool Frame::IsFree(Holding holding, Register reg) const {
  return (holding == kInteger ? reg >= kR8 && reg <= kR13 : reg > kXmm1 && reg < kXmm15) &&
         std::ranges::none_of(entries_, [&](const Entry& x) { return x.Occupies(holding, reg); });
}

Register Frame::FreeOr(Holding holding, Register spare) const {
  for (int number = 0; number <= kR15; ++number) {
    if (IsFree(holding, static_cast<Register>(number))) return static_cast<Register>(number);
  }
  return spare;
}

Register Frame::Allocate(Holding holding) {
  if (const Register free = FreeOr(holding, kRax); free != kRax) return free;
  const auto oldest =
      std::ranges::find_if(entries_, [&](const Entry& x) { return x.Occupies(holding, x.reg); });
  const Register reg = oldest->reg;
  Store(*oldest);
  entries_.erase(oldest);
  return reg;
}

Register Frame::Claim(Slot slot, Holding holding, bool is_done_with) {
  if (is_done_with && Holds(slot, holding)) return Find(slot)->reg;
  const Register reg = Allocate(holding);
  Load(slot, holding, reg);
  return reg;
}

// Forgets all that depends on what the slot holds.
void Frame::Drop(Slot slot) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.slot == slot; });
  std::erase_if(rows_, [&](const Row& row) {
    return row.tensor == slot || std::ranges::count(row.indices, slot) > 0;
  });
}

void Frame::Define(Slot slot, uint16_t tag, Holding holding, Register from, const LiveSet& live) {
  Drop(slot);
  KeepOnly(live);
  const Register reg = IsFree(holding, from) ? from : Allocate(holding);
  if (reg != from) out_->Emit(holding == kInteger ? kLoad : kFloatCopy, reg, from);
  entries_.push_back({slot, holding, reg, tag, /*is_stored=*/false, /*is_tag_stored=*/false});
}

void Frame::CopyNumber(Slot to, Slot from, const LiveSet& live) {
  const Entry source = *Find(from);
  Define(to, source.tag, source.holding, source.reg, live);
}

void Frame::NoteCopy(Slot to, Slot from) {
  if ((from & ~kLastUse) == to) return;
  Drop(to);
  if ((from & kLastUse) == 0) return NoteShare(from);
  from -= kLastUse;
  for (Entry& entry : entries_) {
    if (entry.slot == from) entry = {to, entry.holding, entry.reg};
  }
  for (Row& row : rows_) {
    if (row.tensor == from) row.tensor = to;
    std::ranges::replace(row.indices, from, to);
  }
}

void Frame::NoteShare(Slot slot) {
  std::erase_if(rows_, [&](const Row& row) { return row.tensor == slot && row.is_written; });
}

void Frame::KeepOnly(const LiveSet& live) {
  const auto is_dead = [&](Slot slot) { return IsRegister(slot) && !live.Has(slot); };
  std::erase_if(entries_, [&](const Entry& entry) { return is_dead(entry.slot); });
  std::erase_if(rows_, [&](const Row& row) {
    return is_dead(row.tensor) || std::ranges::any_of(row.indices, is_dead);
  });
}

const Row* Frame::RowLike(Row row, bool may_find) {
  const auto found = std::ranges::find_if(rows_, [&](const Row& x) { return x.IsSameAs(row); });
  if (found != rows_.end()) return &*found;
  if (!may_find || rows_.size() == Row::kMost) return nullptr;
  while (std::ranges::count(rows_, row.place, &Row::place) > 0) ++row.place;
  FindRow(*out_, *this, row);
  return &rows_.emplace_back(std::move(row));
}

void Frame::Flush() {
  for (Entry& entry : entries_) Store(entry);
}

void Frame::Reload() const {
  const Frame in_memory(*out_);
  for (const Entry& entry : entries_) in_memory.Load(entry.slot, entry.holding, entry.reg);
  for (const Row& row : rows_) FindRow(*out_, *this, row);
}

Frame Frame::AtJoin(Assembler& out) const {
  Frame join(out);
  for (const Entry& entry : entries_) {
    // On another path the slot may hold what is no bool, which a mask would not keep.
    if (entry.holding != kMask)
      join.entries_.push_back({entry.slot, entry.holding, entry.reg, 0, entry.is_stored});
  }
  join.rows_ = rows_;
  return join;
}

void Frame::Become(const Frame& join) {
  for (Entry& entry : entries_) {
    const Entry* wanted = join.Find(entry.slot);
    wanted != nullptr && !wanted->is_stored ? StoreTag(entry) : Store(entry);
  }
  for (std::vector<Entry> wanted = join.entries_; !wanted.empty();) {
    const auto blocks = [&](const Entry& held, const Entry& target) {
      return held.Occupies(target.holding, target.reg) && held.slot != target.slot &&
             std::ranges::count(wanted, held.slot, &Entry::slot) > 0;
    };
    const auto is_free = [&](const Entry& target) {
      return std::ranges::none_of(entries_, [&](const Entry& x) { return blocks(x, target); });
    };
    // If every register is still to be read, one value is given up and comes from memory later.
    const auto next = std::min(std::ranges::find_if(wanted, is_free), wanted.end() - 1);
    for (Entry& held : entries_) {
      if (blocks(held, *next)) Store(held);
    }
    Load(next->slot, next->holding, next->reg);
    std::erase_if(entries_,
                  [&](const Entry& held) { return held.Occupies(next->holding, next->reg); });
    wanted.erase(next);
  }
  entries_ = join.entries_;
  for (const Row& row : join.rows_) {
    const auto is_there = [&](const Row& x) { return x.IsSameAs(row) && x.place == row.place; };
    if (std::ranges::none_of(rows_, is_there)) FindRow(*out_, *this, row);
  }
  rows_ = join.rows_;
}

}  // namespace hypha::backend::vm::x86
