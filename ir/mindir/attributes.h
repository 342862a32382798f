// The attributes of an operator, and which of them a translation may leave unread.

#ifndef HYPHA_IR_MINDIR_ATTRIBUTES_H_
#define HYPHA_IR_MINDIR_ATTRIBUTES_H_

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/binding.h"
#include "ir/literal.h"
#include "ir/mindir/mindir.pb.h"

namespace hypha::ir::mindir {

// A value that cannot be decoded is an error only if something reads it.
using Attributes = std::map<std::string, absl::StatusOr<Literal>, std::less<>>;

// Leaves out those that only tell MindSpore how to schedule the operator and, when the attributes
// are a node's, its stored type.
Attributes TakeAttributes(google::protobuf::RepeatedPtrField<proto::Attribute>& attributes,
                          bool on_node);

// The attribute for a parameter, under any name that it has had. Null when there is none.
const absl::StatusOr<Literal>* FindAttribute(const Attributes& attributes,
                                             std::string_view parameter);

// Fails on an attribute that is for none of the parameters, unless it is known to be harmless.
absl::Status CheckAllRead(std::string_view op, const Attributes& attributes,
                          std::span<const Parameter> parameters);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_ATTRIBUTES_H_
