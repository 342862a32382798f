// Names a primitive's parameters once, for its rule, its gradient and its kernel alike.
//
// Each member of a signature is the position of the parameter that its initializer declares:
//
//   struct SoftmaxSignature : Signature {
//     int x = Add("x");
//     int axis = Add("axis", -1);
//   };
//   inline constexpr SoftmaxSignature kSoftmax;
//
// The primitive is then registered with `kSoftmax.params()`, its rule and its kernel read
// `call[kSoftmax.axis]`, and its gradient reads `g.x(kSoftmax.axis)`.

#ifndef HYPHA_OPS_DEFINITION_SIGNATURE_H_
#define HYPHA_OPS_DEFINITION_SIGNATURE_H_

#include <array>
#include <variant>
#include <vector>

#include "ir/binding.h"
#include "ir/dtype.h"

namespace hypha::ops {

class Signature {
 public:
  struct EmptyTuple {};
  struct None {};
  // The first alternative means that the parameter has no default.
  using Default =
      std::variant<std::monostate, bool, int, double, const char*, ir::DType, EmptyTuple, None>;

  constexpr int Add(const char* name, Default default_value = {}) {
    declarations_[count_] = {name, default_value};
    return count_++;
  }
  // Declares a `*` parameter, and gives the position of the first argument that it takes.
  constexpr int AddRest(const char* name) {
    has_rest_ = true;
    return Add(name);
  }

  std::vector<ir::Parameter> params() const;

 private:
  struct Declaration {
    const char* name = nullptr;
    Default default_value;
  };
  // A signature is a constant, so one that has more parameters does not compile.
  static constexpr int kMaxParameters = 12;

  std::array<Declaration, kMaxParameters> declarations_ = {};
  int count_ = 0;
  bool has_rest_ = false;
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_SIGNATURE_H_
