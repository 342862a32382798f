#include "backend/kernels/math/loops.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "backend/kernels/simd/independent.h"
#include "backend/kernels/simd/levels.h"
#include "backend/runtime/dispatch.h"
#include "ir/dtype.h"
#include "ops/math/scalar_math.h"

namespace hypha::backend {
namespace {

template <typename T>
bool Select(void* out, int64_t count, const void* x, const void* y, const void* z) {
  const auto* conditions = static_cast<const uint8_t*>(x);
  HYPHA_INDEPENDENT_TRIPS
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = static_cast<const T*>(y)[i];
    const T if_false = static_cast<const T*>(z)[i];
    static_cast<T*>(out)[i] = conditions[i] != 0 ? if_true : if_false;
  }
  return true;
}

template <int kWidth>
bool Copy(void* out, int64_t count, const void* x, const void*, const void*) {
  if (out != x) std::memcpy(out, x, count * kWidth);
  return true;
}

template <typename To, typename From>
bool Convert(void* out, int64_t count, const void* x, const void*, const void*) {
  auto* results = static_cast<Stored<To>*>(out);
  const auto* xs = static_cast<const From*>(x);
  HYPHA_INDEPENDENT_TRIPS
  for (int64_t i = 0; i < count; ++i) {
    results[i] = ops::scalar::Cast<To>(static_cast<Widened<From>>(xs[i]));
  }
  return true;
}

// Only casts to and from these are worth a copy for each level of vector instructions.
template <typename T>
constexpr bool kIsCommon = std::is_same_v<T, float> || std::is_same_v<T, double>;

template <typename T>
void Fill(T* out, int64_t count, T bits) {
  std::fill_n(out, count, bits);
}

}  // namespace

Loop SelectLoop(ir::DType dtype) {
  return DispatchWidth(dtype, []<typename T>() -> Loop { return AtBestLevel<Select<T>>(); });
}

Loop CastLoop(ir::DType from, ir::DType to) {
  return DispatchDType(from, [to]<typename From>() {
    return DispatchDType(to, []<typename To>() -> Loop {
      if constexpr (std::is_same_v<Stored<From>, To> || std::is_same_v<From, To>) {
        return Copy<sizeof(To)>;
      } else if constexpr (kIsCommon<From> || kIsCommon<To>) {
        return AtBestLevel<Convert<To, Stored<From>>>();
      } else {
        return Convert<To, Stored<From>>;
      }
    });
  });
}

void FillElements(ir::DType dtype, const void* element, void* out, int64_t count) {
  DispatchWidth(dtype, [&]<typename T>() {
    T bits;
    std::memcpy(&bits, element, sizeof bits);
    AtBestLevel<Fill<T>>()(static_cast<T*>(out), count, bits);
  });
}

}  // namespace hypha::backend
