// The softmax of a row of attention scores, in place.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "backend/kernels/simd/level/packets.h"
#include "backend/kernels/simd/level/routines.h"

namespace hypha::backend::HYPHA_LEVEL {

template <typename T>
void Softmax(T* row, int64_t count) {
  constexpr T kLowest = -std::numeric_limits<T>::infinity();
  const int64_t whole = count / kLanes<T> * kLanes<T>;
  const int64_t rest = count - whole;
  const auto is_in_rest = packets::plset<Packet<T>>(0) < Splat(static_cast<T>(rest));
  Packet<T> last = is_in_rest ? Load(row + whole, rest) : Splat(kLowest);

  // A NaN need not win here, since it makes the sum NaN.
  Packet<T> largest = last;
  for (int64_t i = 0; i < whole; i += kLanes<T>) largest = packets::pmax(largest, Load(row + i));
  largest = Splat(packets::predux_max(largest));

  // A term that would be denormal becomes zero, because products of those are very slow.
  const Packet<T> least = Splat<T>(std::log(std::numeric_limits<T>::min()) + 20);
  const auto term = [&](Packet<T> x) __attribute__((always_inline)) {
    x -= largest;
    return x < least ? Splat<T>(0) : packets::pexp<Packet<T>>(x < least ? least : x);
  };
  last = term(last);
  double sum = packets::predux(last);
  for (int64_t first = 0; first < whole; first += 32 * kLanes<T>) {
    Packet<T> sums = Splat<T>(0);
    for (int64_t i = first; i < std::min(whole, first + 32 * kLanes<T>); i += kLanes<T>) {
      const Packet<T> terms = term(Load(row + i));
      Store(row + i, terms);
      sums += terms;
    }
    sum += packets::predux(sums);
  }

  const auto scale = static_cast<T>(1 / sum);
  for (int64_t i = 0; i < whole; i += kLanes<T>) Store(row + i, Load(row + i) * scale);
  Store(row + whole, last * scale, rest);
}

template void Softmax(float*, int64_t);
template void Softmax(double*, int64_t);

}  // namespace hypha::backend::HYPHA_LEVEL
