// A union-find structure over the numbers from 0 up to a count.

#ifndef HYPHA_PIPELINE_SSA_PARTITION_H_
#define HYPHA_PIPELINE_SSA_PARTITION_H_

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace hypha::ssa {

class Partition {
 public:
  explicit Partition(size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int32_t Find(int32_t element) {
    while (parents_[element] != element) element = parents_[element] = parents_[parents_[element]];
    return element;
  }

  void Unite(int32_t a, int32_t b) {
    const int32_t root = Find(b);
    parents_[Find(a)] = root;
  }

 private:
  std::vector<int32_t> parents_;
};

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_PARTITION_H_
