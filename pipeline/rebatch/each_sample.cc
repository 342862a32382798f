#include "pipeline/rebatch/each_sample.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "pipeline/rebatch/probe.h"

namespace hypha::pipeline {
namespace {

bool IsOneSample(const ir::Type& type) {
  return type.kind() == ir::TypeKind::kTensor && !type.shape().dims().empty() &&
         type.shape()[0] == 1;
}

}  // namespace

std::optional<ir::Module> MapOverSamples(const Analysis& exported, const ir::Dim& size) {
  const ir::Type result = exported.result_type();
  const bool is_tuple = result.kind() == ir::TypeKind::kTuple;
  if (!(is_tuple ? std::ranges::all_of(result.items(), IsOneSample) : IsOneSample(result))) {
    return std::nullopt;
  }
  const ir::Graph& sample = exported.module().graphs[exported.entry()];
  ir::Builder builder(exported.module());
  const ir::GraphId graph = builder.AddGraph(sample.name, ir::kNoGraph, sample.location);
  builder.module().graphs[exported.entry()].name += ".sample";
  builder.module().entry = graph;
  const auto call = [&](std::string_view primitive, ir::Operand x, int64_t number) {
    return builder.Call(graph, primitive, {x, builder.AddLiteral(ir::Literal::Int(number))},
                        sample.location);
  };

  std::vector<ir::Operand> inputs;
  std::vector<ir::Literal> axes;
  for (size_t i = 0; i < sample.parameters.size(); ++i) {
    const ir::Node& old = exported.module().nodes[sample.parameters[i]];
    const bool is_mapped = IsOneSample(old.annotation.type);
    ir::Annotation annotation = old.annotation;
    if (is_mapped) {
      annotation.type =
          WithSizes(annotation.type, [&](std::vector<ir::Dim>& sizes) { sizes[0] = size; });
    }
    builder.module().nodes[sample.parameters[i]].annotation = {};
    const ir::Operand input =
        builder.AddParameter(graph, sample.signature[i], std::move(annotation), old.location);
    inputs.push_back(is_mapped ? call("ExpandDims", input, 1) : input);
    axes.push_back(is_mapped ? ir::Literal::Int(0) : ir::Literal());
  }
  const ir::Operand mapped = builder.Call(
      graph, "Vmap",
      {ir::Operand::OfGraph(exported.entry()), builder.AddLiteral(ir::Literal::Tuple(axes))},
      sample.location);
  const ir::Operand stacked = builder.Call(graph, mapped, inputs, sample.location);
  std::vector<ir::Operand> outputs;
  for (int64_t i = 0; is_tuple && i < std::ssize(result.items()); ++i) {
    outputs.push_back(call("Squeeze", call("TupleGetItem", stacked, i), 1));
  }
  builder.Return(graph,
                 is_tuple ? builder.Call(graph, "MakeTuple", outputs, sample.location)
                          : call("Squeeze", stacked, 1),
                 sample.location);
  return std::move(builder).Finish();
}

}  // namespace hypha::pipeline
