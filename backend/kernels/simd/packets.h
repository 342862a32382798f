// Applies one of Eigen's functions so that no result depends on its place in the array.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_PACKETS_H_
#define HYPHA_BACKEND_KERNELS_SIMD_PACKETS_H_

#include <algorithm>
#include <cstdint>

#include "Eigen/Core"

namespace hypha::backend {

// Eigen would leave the elements after the last whole packet to the C library, which rounds
// differently. Here they are padded to a packet. `to` may be one of the operands.
template <typename T, typename Function, typename... Operands>
void ApplyByPackets(T* to, int64_t count, const Function& function, const Operands*... from) {
  using Packet = Eigen::Array<T, Eigen::internal::packet_traits<T>::size, 1>;
  constexpr int64_t kSize = Packet::SizeAtCompileTime;
  int64_t done = 0;
  for (; done + kSize <= count; done += kSize) {
    Packet::Map(to + done) = function(Packet(Packet::Map(from + done))...);
  }
  if (done == count) return;
  const int rest = static_cast<int>(count - done);
  const auto padded = [&](const T* operand) {
    Packet packet;
    for (int i = 0; i < kSize; ++i) packet[i] = i < rest ? operand[done + i] : 1;
    return packet;
  };
  const Packet last = function(padded(from)...);
  std::copy_n(last.data(), rest, to + done);
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_PACKETS_H_
