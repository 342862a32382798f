#include "ops/families.h"
#include "ops/registry.h"

namespace hypha::ops {

Registry StandardRegistry() {
  Registry registry;
  AddControl(registry);
  AddWeights(registry);
  AddSensitivities(registry);
  return registry;
}

}  // namespace hypha::ops
