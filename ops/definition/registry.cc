#include "ops/definition/registry.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"

namespace hypha::ops {

std::string DisplacedName(std::string_view name) { return absl::StrCat("hypha.", name); }

void Registry::Add(Primitive primitive) {
  for (const auto& [id, name] : kPrimitiveIds) {
    if (name == primitive.name && !primitive.is_custom) primitive.id = id;
  }
  const auto added = std::make_shared<const Primitive>(std::move(primitive));
  CHECK(primitives_.emplace(added->name, added).second) << added->name << " is registered twice";
  if (added->id != PrimitiveId::kOther) by_id_[static_cast<size_t>(added->id)] = added.get();
}

const Primitive* Registry::Find(std::string_view name) const {
  const auto found = primitives_.find(name);
  return found == primitives_.end() ? nullptr : found->second.get();
}

const Primitive* Registry::FindStandard(std::string_view name) const {
  const Primitive* primitive = Find(name);
  return primitive != nullptr && primitive->is_custom ? Find(DisplacedName(name)) : primitive;
}

std::vector<const Primitive*> Registry::All() const {
  std::vector<const Primitive*> all;
  all.reserve(primitives_.size());
  for (const auto& [name, primitive] : primitives_) all.push_back(primitive.get());
  std::ranges::sort(all, {}, &Primitive::name);
  return all;
}

}  // namespace hypha::ops
