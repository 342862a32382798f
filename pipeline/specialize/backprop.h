// The boundary between a backpropagator as the language defines it and a pullback, which maps the
// sensitivities of a function's operands. The difference is in functions: the language makes the
// sensitivity of one an env, keyed by what it captures and by the weights that it reaches.

#ifndef HYPHA_PIPELINE_SPECIALIZE_BACKPROP_H_
#define HYPHA_PIPELINE_SPECIALIZE_BACKPROP_H_

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/specialize/emitter.h"

namespace hypha::pipeline {

class Backprops {
 public:
  explicit Backprops(Layout& layout)
      : layout_(layout), module_(layout.module()), solution_(layout.solution()) {}

  // The method of the pullback inside a backpropagator.
  ssa::CalleeSetId PullbackOf(CallableId backpropagator);
  // Calls a backpropagator, whose result has `type`.
  Tree Call(Emitter& emitter, CallableId backpropagator, std::span<const Tree> captures,
            const Tree& seed, Value type);
  // Writes the methods that the calls above have asked of boxed closures.
  void WriteConversions();

 private:
  // The parts of a sensitivity that have reached weights through the captures of a closure.
  struct WeightShares {
    std::map<ir::WeightId, std::vector<Operand>> known;  // Each in its weight's own form.
    std::vector<Operand> envs;                           // For weights chosen at run time.
  };
  enum class Direction : uint8_t { kPublish, kAbsorb };
  struct Conversion {
    Direction direction;
    CallableId callable;
    ssa::FunctionId function;
  };

  // Builds the sensitivity of `primal`, as the language defines it, from those of its operands.
  // They are taken off the front of `leaves`.
  Operand Publish(Emitter& emitter, const Tree& primal, std::span<const Operand>& leaves,
                  WeightShares* shares);
  Operand PublishClosure(Emitter& emitter, CallableId callable, std::span<const Tree> captures,
                         std::span<const Operand>& leaves, WeightShares* outer);
  Operand PublishReference(Emitter& emitter, const Tree& primal, Operand sensitivity,
                           WeightShares* shares);
  // The inverse of Publish: appends the sensitivities of the operands of `primal` to `leaves`.
  void Absorb(Emitter& emitter, const Tree& primal, Operand sensitivity,
              std::vector<Operand>& leaves);
  void AbsorbClosure(Emitter& emitter, CallableId callable, std::span<const Tree> captures,
                     Operand env, std::vector<Operand>& leaves);

  Operand Convert(Emitter& emitter, Direction direction, const Tree& boxed, Operand env);
  void WriteConversion(const Conversion& conversion);
  Operand KeyOfCapture(CallableId callable, size_t index);
  Operand KeyOfWeight(ir::WeightId weight);
  bool CapturesBundle(CallableId callable) const;
  std::vector<ir::WeightId> WeightsWithin(Value type) const;
  void ShareEntries(Emitter& emitter, Operand env, std::span<const ir::WeightId> weights,
                    WeightShares& shares);

  Layout& layout_;
  ssa::Module& module_;
  Solution& solution_;
  absl::flat_hash_map<CallableId, ssa::CalleeSetId> pullbacks_;
  absl::flat_hash_map<std::pair<Direction, Value>, ssa::CalleeSetId> conversions_;
  std::vector<Conversion> pending_;
  absl::flat_hash_map<std::pair<int32_t, size_t>, int32_t> unnamed_keys_;  // By site and capture.
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_BACKPROP_H_
