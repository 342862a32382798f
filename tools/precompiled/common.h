// The library headers that most of Hypha's sources include. Each source still names its own.

#ifndef HYPHA_TOOLS_PRECOMPILED_COMMON_H_
#define HYPHA_TOOLS_PRECOMPILED_COMMON_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#endif  // HYPHA_TOOLS_PRECOMPILED_COMMON_H_
