// Chooses vector instructions when the program runs. Besides the level that the compiler's flags
// name, a portable build for x86-64 holds its hot loops for v3 (AVX2) and v4 (AVX-512).

#ifndef HYPHA_BACKEND_KERNELS_SIMD_LEVELS_H_
#define HYPHA_BACKEND_KERNELS_SIMD_LEVELS_H_

#include <cstdint>

namespace hypha::backend {

enum class VectorLevel : uint8_t { kBase, kV3, kV4 };

#ifdef HYPHA_HAS_VECTOR_LEVELS

inline VectorLevel BestVectorLevel() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return VectorLevel::kBase;
  }
  const bool has_v4 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
  return has_v4 ? VectorLevel::kV4 : VectorLevel::kV3;
}

// All that the function calls is written into each copy, and so compiled for that level.
template <auto kFunction, typename Result, typename... Arguments>
[[gnu::flatten, gnu::target("avx2,fma")]] Result CopyForV3(Arguments... arguments) {
  return kFunction(arguments...);
}

template <auto kFunction, typename Result, typename... Arguments>
[[gnu::flatten, gnu::target("avx2,fma,avx512vl,avx512bw,avx512dq")]] Result CopyForV4(
    Arguments... arguments) {
  return kFunction(arguments...);
}

// Gives the copy of a plain loop that the compiler has vectorized for this processor. Code on
// Eigen's packets depends on the flags of its whole file, so it belongs in level/ instead.
template <auto kFunction>
auto AtBestLevel() {
  return []<typename Result, typename... Arguments>(Result (*base)(Arguments...)) {
    const VectorLevel level = BestVectorLevel();
    return level == VectorLevel::kV4   ? CopyForV4<kFunction, Result, Arguments...>
           : level == VectorLevel::kV3 ? CopyForV3<kFunction, Result, Arguments...>
                                       : base;
  }(kFunction);
}

#else

inline VectorLevel BestVectorLevel() { return VectorLevel::kBase; }

template <auto kFunction>
constexpr auto AtBestLevel() {
  return kFunction;
}

#endif

template <typename Function>
auto CallWithNothing(const Function& function) {
  return function();
}

template <typename Function>
auto RunAtBestLevel(const Function& loop) {
  return AtBestLevel<CallWithNothing<Function>>()(loop);
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_LEVELS_H_
