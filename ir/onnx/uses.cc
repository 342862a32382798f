#include "ir/onnx/uses.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace hypha::ir::onnx {
namespace {

using Names = std::vector<std::string_view>;

// Protobuf's limit on nesting bounds the recursions of this file.
void AppendReads(const proto::Node& node, Names& reads) {
  reads.insert(reads.end(), node.input().begin(), node.input().end());
  for (const proto::Attribute& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const proto::Graph& graph = attribute.g();
    Names inner;
    absl::flat_hash_set<std::string_view> own;
    for (const proto::ValueInfo& input : graph.input()) own.insert(input.name());
    for (const proto::Tensor& tensor : graph.initializer()) own.insert(tensor.name());
    for (const proto::ValueInfo& output : graph.output()) inner.push_back(output.name());
    for (const proto::Node& nested : graph.node()) {
      own.insert(nested.output().begin(), nested.output().end());
      AppendReads(nested, inner);
    }
    std::ranges::copy_if(inner, std::back_inserter(reads),
                         [&](std::string_view name) { return !own.contains(name); });
  }
}

void AddFloatsThatDecideShapes(const Nodes& nodes, absl::flat_hash_set<std::string_view>& names) {
  struct Inputs {
    std::string_view op;
    int begin;
    int end;
  };
  constexpr Inputs kInputs[] = {
      {"OneHot", 1, 2}, {"Range", 0, 3}, {"Resize", 1, 3}, {"Upsample", 1, 2}};
  for (const proto::Node& node : nodes) {
    for (const auto& [op, begin, end] : kInputs) {
      if (node.op_type() != op) continue;
      for (int i = begin; i < std::min(end, node.input_size()); ++i) names.insert(node.input(i));
    }
    for (const proto::Attribute& attribute : node.attribute()) {
      AddFloatsThatDecideShapes(attribute.g().node(), names);
    }
  }
}

}  // namespace

std::vector<const proto::Node*> InOrderOfUse(const Nodes& nodes) {
  absl::flat_hash_map<std::string_view, int> makers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) makers.emplace(output, i);
  }
  makers.erase("");
  std::vector<const proto::Node*> ordered;
  std::vector<bool> is_met(nodes.size());
  std::vector<std::pair<int, Names>> waiting;  // Each node, and the reads that are left to follow.
  const auto meet = [&](int node) {
    if (is_met[node]) return;
    is_met[node] = true;
    AppendReads(nodes[node], waiting.emplace_back(node, Names()).second);
  };
  for (int i = 0; i < nodes.size(); ++i) {
    for (meet(i); !waiting.empty();) {
      auto& [node, reads] = waiting.back();
      if (reads.empty()) {
        ordered.push_back(&nodes[node]);
        waiting.pop_back();
        continue;
      }
      const auto maker = makers.find(reads.back());
      reads.pop_back();
      if (maker != makers.end()) meet(maker->second);
    }
  }
  return ordered;
}

std::vector<bool> AppendedSequences(const proto::Graph& body, int carried_count) {
  Names reads;
  absl::flat_hash_map<std::string_view, std::string_view> longer;
  for (const proto::Node& node : body.node()) {
    AppendReads(node, reads);
    if (node.op_type() == "SequenceInsert" && node.input_size() == 2 && node.output_size() == 1) {
      longer.emplace(node.input(0), node.output(0));
    }
  }
  for (const proto::ValueInfo& output : body.output()) reads.push_back(output.name());
  absl::flat_hash_map<std::string_view, int> read_counts;
  for (const std::string_view name : reads) ++read_counts[name];
  std::vector<bool> appended;
  for (int i = 0; i < carried_count; ++i) {
    const std::string& before = body.input(2 + i).name();
    const std::string& after = body.output(1 + i).name();
    const auto found = longer.find(before);
    appended.push_back(found != longer.end() && found->second == after &&
                       read_counts[before] == 1 && read_counts[after] == 1);
  }
  return appended;
}

absl::flat_hash_set<std::string_view> FloatsThatDecideShapes(const Nodes& nodes) {
  absl::flat_hash_set<std::string_view> names;
  AddFloatsThatDecideShapes(nodes, names);
  return names;
}

}  // namespace hypha::ir::onnx
