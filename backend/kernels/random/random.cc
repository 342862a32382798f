// Kernels that make random numbers from a key.

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "absl/status/status.h"
#include "backend/kernels/families.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ops/random/signatures.h"

namespace hypha::backend {
namespace {

using ops::kRandom;
using ops::kRandomKey;

using Block = std::array<uint64_t, 2>;

// Each use of a key has counters of its own, so that their numbers are unrelated.
enum class Stream : uint8_t { kUniform, kNormal, kKeys };

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw: 128 random bits for each key and counter.
Block Philox(uint64_t key, Stream stream, uint64_t index) {
  const auto low = [](uint64_t bits) { return static_cast<uint32_t>(bits); };
  const auto high = [](uint64_t bits) { return static_cast<uint32_t>(bits >> 32); };
  std::array<uint32_t, 4> words = {low(index), high(index), static_cast<uint32_t>(stream), 0};
  std::array<uint32_t, 2> keys = {low(key), high(key)};
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {high(second) ^ words[1] ^ keys[0], low(second), high(first) ^ words[3] ^ keys[1],
             low(first)};
    keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
  }
  return {uint64_t{words[0]} << 32 | words[1], uint64_t{words[2]} << 32 | words[3]};
}

// A fraction in [0, 1) made of the highest `digits` bits.
constexpr double Fraction(uint64_t bits, int digits) {
  return static_cast<double>(static_cast<int64_t>(bits >> (64 - digits))) /
         static_cast<double>(int64_t{1} << digits);
}

// Each block gives two neighbouring elements, so an element depends only on the key and its
// position.
template <typename Convert>
absl::Status Draw(const KernelCall& call, Stream stream, double cost, const Convert& convert) {
  const auto key = static_cast<uint64_t>(call[kRandom.key].AsWrappedInt());
  const int64_t count = call.result().element_count();
  DispatchFloat(call.result().dtype(), [&]<typename T>() {
    T* const output = call.output<T>();
    call.ParallelFor((count + 1) / 2, cost, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        const std::array<double, 2> pair = convert(Philox(key, stream, block));
        output[2 * block] = static_cast<T>(pair[0]);
        if (2 * block + 1 < count) output[2 * block + 1] = static_cast<T>(pair[1]);
      }
    });
  });
  return absl::OkStatus();
}

// The bits in the significand of a float type.
template <typename T>
constexpr int kDigits = [] {
  int digits = 53;
  while (static_cast<T>(Fraction(UINT64_MAX, digits)) == 1) --digits;
  return digits;
}();

// Only as many bits are taken as the dtype holds, since rounding more could give 1.
absl::Status Uniform(KernelCall& call) {
  const int digits = DispatchFloat(call.result().dtype(), []<typename T>() { return kDigits<T>; });
  return Draw(call, Stream::kUniform, 40, [digits](const Block& bits) {
    return std::array{Fraction(bits[0], digits), Fraction(bits[1], digits)};
  });
}

// This is the transform of Box and Muller.
absl::Status Normal(KernelCall& call) {
  return Draw(call, Stream::kNormal, 150, [](const Block& bits) {
    const double radius = std::sqrt(-2 * std::log(1 - Fraction(bits[0], 53)));
    const double angle = 2 * std::numbers::pi * Fraction(bits[1], 53);
    return std::array{radius * std::cos(angle), radius * std::sin(angle)};
  });
}

absl::Status Key(KernelCall& call) {
  const Block bits = Philox(call[kRandomKey.key].AsWrappedInt(), Stream::kKeys,
                            call[kRandomKey.index].AsWrappedInt());
  *call.output<int64_t>() = static_cast<int64_t>(bits[0]);
  return absl::OkStatus();
}

}  // namespace

void AddRandom(KernelRegistry& kernels) {
  kernels.Add({.name = "RandomUniform", .run = Uniform, .data = Arguments(kRandom.key)});
  kernels.Add({.name = "RandomNormal", .run = Normal, .data = Arguments(kRandom.key)});
  kernels.Add({.name = "RandomKey", .run = Key, .data = kEveryArgument});
}

}  // namespace hypha::backend
