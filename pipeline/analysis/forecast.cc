#include "pipeline/analysis/forecast.h"

#include <algorithm>
#include <span>
#include <vector>

namespace hypha::pipeline {
namespace {

constexpr int kSamples = 8;

}  // namespace

Value Forecast::Count(const Body& body, std::span<const Value> inputs) {
  counted_ = {};
  // What is left of the inputs is what neither widening nor sharing could remove.
  std::vector<Value> rest;
  rest.reserve(inputs.size());
  for (const Value input : inputs) {
    rest.push_back(input.parts().holds_function ? input : callables_.Skeleton(input));
  }
  const auto [call, is_new] = seen_.try_emplace({&body, sharing_.Key(rest, Ignored::kSizes)});
  Value& skipped = call->second;
  const Samples& samples = samples_[{&body, stack_.size()}];
  if (samples.count < kSamples) {
    if (is_new) counted_ = {.body = &body, .contexts_before = contexts_++};
    // A call that was skipped at another depth is skipped again, or its callees would count twice.
    return skipped;
  }
  if (is_new) {
    contexts_ += samples.least_contexts;
    skipped = samples.result;
  }
  return samples.result;
}

void Forecast::Leave(Value result) {
  const Call call = stack_.back();
  stack_.pop_back();
  if (call.body == nullptr) return;
  if (call.body->graph == milestone_.graph && contexts_ <= milestone_.contexts) milestone_ = {};
  Samples& samples = samples_[{call.body, stack_.size()}];
  const size_t contexts = contexts_ - call.contexts_before;
  samples.least_contexts =
      samples.count++ == 0 ? contexts : std::min(samples.least_contexts, contexts);
  samples.result = result;
}

}  // namespace hypha::pipeline
