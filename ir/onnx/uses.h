// What the nodes of a graph read, themselves or in their subgraphs.

#ifndef HYPHA_IR_ONNX_USES_H_
#define HYPHA_IR_ONNX_USES_H_

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/onnx/onnx.pb.h"

namespace hypha::ir::onnx {

using Nodes = google::protobuf::RepeatedPtrField<proto::Node>;

// The nodes in the file's order, but each after those that it reads from. ONNX asks for that order,
// yet tools that edit models often append. A cycle is left for the reader to find.
std::vector<const proto::Node*> InOrderOfUse(const Nodes& nodes);

// For each value that the body of a Loop carries, whether it is a sequence to which the body
// appends one item, and which the body does not read.
std::vector<bool> AppendedSequences(const proto::Graph& body, int carried_count);

// The names of the floats on which the shape of a result depends, such as the scales of Resize.
absl::flat_hash_set<std::string_view> FloatsThatDecideShapes(const Nodes& nodes);

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_USES_H_
