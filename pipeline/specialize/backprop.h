// The boundary between a backpropagator as the language defines it and a pullback, which maps the
// sensitivities of a routine's atoms. The difference is in functions: the language makes the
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
      : layout_(layout), program_(layout.program()), solution_(layout.solution()) {}

  // The method of the pullback inside a backpropagator.
  flat::FamilyId PullbackOf(FunctionId backpropagator);
  // Calls a backpropagator, whose result has `type`.
  Tree Call(Emitter& emitter, FunctionId backpropagator, std::span<const Tree> captures,
            const Tree& seed, Value type);
  // Writes the methods that the calls above have asked of boxed closures.
  void WriteConversions();

 private:
  // What has reached weights through the captures of a closure.
  struct WeightShares {
    std::map<ir::WeightId, std::vector<Atom>> known;  // Each in its weight's own form.
    std::vector<Atom> envs;                           // For weights chosen at run time.
  };
  enum class Direction : uint8_t { kPublish, kAbsorb };
  struct Conversion {
    Direction direction;
    FunctionId function;
    flat::RoutineId routine;
  };

  // From the sensitivities of the atoms of `primal`, taken off the front of `leaves`, to its own.
  Atom Publish(Emitter& emitter, const Tree& primal, std::span<const Atom>& leaves,
               WeightShares* shares);
  Atom PublishClosure(Emitter& emitter, FunctionId function, std::span<const Tree> captures,
                      std::span<const Atom>& leaves, WeightShares* outer);
  Atom PublishReference(Emitter& emitter, const Tree& primal, Atom sensitivity,
                        WeightShares* shares);
  // The other way: appends to `leaves`.
  void Absorb(Emitter& emitter, const Tree& primal, Atom sensitivity, std::vector<Atom>& leaves);
  void AbsorbClosure(Emitter& emitter, FunctionId function, std::span<const Tree> captures,
                     Atom env, std::vector<Atom>& leaves);

  Atom Convert(Emitter& emitter, Direction direction, const Tree& boxed, Atom env);
  void WriteConversion(const Conversion& conversion);
  Atom KeyOfCapture(FunctionId function, size_t index);
  Atom KeyOfWeight(ir::WeightId weight);
  std::vector<ir::WeightId> WeightsWithin(Value type) const;

  Layout& layout_;
  flat::Program& program_;
  Solution& solution_;
  absl::flat_hash_map<FunctionId, flat::FamilyId> pullbacks_;
  absl::flat_hash_map<std::pair<Direction, Value>, flat::FamilyId> conversions_;
  std::vector<Conversion> pending_;
  absl::flat_hash_map<std::pair<int32_t, size_t>, int32_t> unnamed_keys_;  // By site and capture.
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_BACKPROP_H_
