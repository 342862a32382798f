// A chain of element-wise primitives, run a block at a time so that intermediates stay in cache.

#ifndef HYPHA_BACKEND_KERNELS_MATH_FUSED_LOOP_H_
#define HYPHA_BACKEND_KERNELS_MATH_FUSED_LOOP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/loops.h"
#include "backend/kernels/simd/chain.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/views.h"

namespace hypha::backend {

// The most primitives in one fused loop.
inline constexpr int kMaxFusedSteps = 16;

class FusedLoop {
 public:
  // An operand: an input, or what an earlier step gave.
  struct Operand {
    ir::Type type;  // A scalar or a static tensor.
    int input = -1;
    int slot = -1;
    std::optional<ops::View> part;  // The elements of the input that it is, if not all.
  };

  // Every step is evaluated at these sizes, to which all terms broadcast.
  explicit FusedLoop(std::vector<int64_t> sizes);

  // Returns an operand for the elements that the output holds before the fused loop runs.
  static Operand Output(ir::Type type) { return {.type = std::move(type), .slot = kOutputSlot}; }
  // Appends a call of `primitive`. If the call fails, Run returns `step`.
  Operand Append(const Elementwise& primitive, std::span<const Operand> operands, ir::Type result,
                 int step);
  // `result` is what the last Append gave.
  void Finish(const Operand& result);

  // A loop that is one chain on elements that lie in order.
  struct PlainChain {
    // The steps name an operand by its position in `operands`. The first is the output.
    struct Operand {
      int input = -1;  // Otherwise the chain itself stores it.
      int64_t first_byte = 0;
      // These turn the one element of a uniform operand into one of the chain's dtype.
      std::array<Loop, 2> conversions = {};
      bool needs_conversion = false;
    };

    ir::DType dtype;
    int64_t count;
    std::span<const ChainStep> steps;
    std::vector<Operand> operands;
  };
  std::optional<PlainChain> AsPlainChain() const;

  // Estimates the cycles that one element takes.
  double cost() const { return cost_; }

  // Computes the elements [begin, end), the first of which goes to `output`. That may lie in an
  // input of its own type. Gives the step that divided an integer by zero, if one did.
  std::optional<int> Run(std::span<const Value* const> inputs, std::byte* output, int64_t begin,
                         int64_t end) const;
  // The same for all the elements of a loop that cannot fail. It is quicker to start.
  void RunWhole(std::span<const Value* const> inputs, std::byte* output) const;

 private:
  static constexpr int kOutputSlot = 0;
  // A step takes at most three slots for each operand, and two for its result.
  static constexpr int kMaxSlots = 1 + kMaxFusedSteps * (3 * kMaxOperands + 2);

  // Consecutive axes of the result along which an input moves evenly, or stands still.
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  // A buffer or an input that holds the elements of one block.
  struct Slot {
    enum class Source : uint8_t { kComputed, kOutput, kDirect, kUniform, kStrided };

    Source source = Source::kComputed;
    ir::DType dtype = ir::DType::kBool;
    int input = -1;
    int64_t first_byte = 0;                // In the input.
    std::array<Loop, 2> conversions = {};  // Of a uniform slot's one element.
    std::vector<Axis> axes;                // Of a strided slot, innermost first.
    int64_t offset = 0;                    // In the buffer, for a slot that lies there.
    // Only chains read it, and one element serves a whole block.
    bool is_one_element = false;
    // It is read where it lies: it is one element of the right dtype, or is strided and no block
    // passes the end of its innermost axis.
    bool is_in_place = false;

    bool is_buffered() const {
      return source != Source::kOutput && source != Source::kDirect && !is_in_place;
    }
  };

  // A slot that is read where it lies, and moves by so many bytes for each element.
  struct Direct {
    int slot;
    int input;
    int64_t first_byte;
    int64_t width;
  };

  struct Instruction {
    Loop loop;
    int out;
    std::array<int, kMaxOperands> operands;
    int step;
    ChainForm in_chain;
    int operand_count = 0;
    // When it stands for several instructions, their steps in `chain_steps_`.
    int chain_begin = 0;
    int chain_end = 0;
    void (*run_chain)(const Chain& chain, int64_t count) = nullptr;

    bool is_step() const { return in_chain.from_first != ChainOperation::kNone; }
  };

  int AddSlot(Slot slot);
  int Emit(Loop loop, std::array<int, kMaxOperands> operands, ir::DType dtype, int step);
  int Convert(int slot, ir::DType dtype);
  int Load(const Operand& term, bool is_bias, ir::DType promoted, ir::DType working);
  std::vector<Axis> AxesOf(const ops::View& view) const;
  void FindSlotsInPlace();
  void MakeChains();
  void PlaceSlots();
  // Gives the instruction that fails, or null.
  const Instruction* RunInstructions(std::byte* const* blocks, int64_t count) const;
  // `run` counts the passes along the innermost axis.
  static const std::byte* StartOfRun(const Slot& slot, const std::byte* first, int64_t run);
  static void Gather(const Slot& slot, const std::byte* first, int64_t begin, int64_t count,
                     std::byte* out);

  std::vector<int64_t> sizes_;
  int64_t element_count_;
  std::vector<Slot> slots_;
  std::vector<Instruction> instructions_;
  std::vector<ChainStep> chain_steps_;
  // The slots, grouped by the work that each needs, so that a short run visits no others.
  std::vector<Direct> direct_slots_;
  std::vector<int> buffered_slots_;
  std::vector<int> strided_slots_;
  int64_t output_width_ = 0;
  int64_t block_ = 0;
  int64_t run_ = 0;  // If it is not 0, no block passes a multiple of this.
  // The whole loop is one block, and no uniform operand has to be converted or repeated to fill it.
  bool is_simple_ = false;
  double cost_ = 0;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_MATH_FUSED_LOOP_H_
