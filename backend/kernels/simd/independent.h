// Tells the compiler that no trip of the next loop reads what another writes, so that the loop is
// vectorized even when it works in place.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_INDEPENDENT_H_
#define HYPHA_BACKEND_KERNELS_SIMD_INDEPENDENT_H_

#ifdef __clang__
// Clang takes this as a demand, and would warn of each formula that has no vector form.
#pragma clang diagnostic ignored "-Wpass-failed"
#define HYPHA_INDEPENDENT_TRIPS _Pragma("clang loop vectorize(assume_safety)")
#else
#define HYPHA_INDEPENDENT_TRIPS _Pragma("GCC ivdep")
#endif

#endif  // HYPHA_BACKEND_KERNELS_SIMD_INDEPENDENT_H_
