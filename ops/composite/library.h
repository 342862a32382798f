// The graphs of the .anf files under ops/composite, which are built into the program.
//
// A folder is a namespace: `mindspore.Conv2D` is the graph @Conv2D of some file in mindspore/. A
// graph whose name starts in lower case is a helper, which only other composites can call. Those of
// common/ are visible from every folder. Programs call those of standard/ by their names alone.

#ifndef HYPHA_OPS_COMPOSITE_LIBRARY_H_
#define HYPHA_OPS_COMPOSITE_LIBRARY_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::ops {

struct CompositeFile {
  std::string_view folder;
  std::string_view text;  // Each graph starts at the beginning of a line, after the first line.
};

// The files that are built in.
std::span<const CompositeFile> StandardCompositeFiles();

struct Composite {
  std::string_view folder;
  // The first graph is the composite. The others have no body, and stand for the ones it names.
  ir::Module module;
  // The statements that have a name or whose value is unused. These are expanded in order, and the
  // calls nested in them only when their value is needed.
  std::vector<ir::NodeId> statements;

  const ir::Graph& graph() const { return module.graphs.front(); }
  // The primitive to which it only hands its parameters, in order, or else an empty string.
  std::string_view ForwardsTo() const;
};

// Parses a graph when it is first asked for, so a model pays only for the operators that it uses.
// Thread-safe.
class CompositeLibrary {
 public:
  // The built-in files, each graph of which is parsed once in a process.
  CompositeLibrary();
  explicit CompositeLibrary(std::span<const CompositeFile> files);

  // The composite that a program calls as `folder.Name` or `Name`, or null. It is never a helper.
  const Composite* FindOperator(std::string_view qualified_name);
  // The composites of standard/, each as a primitive that has only its name, parameters and
  // summary. The summary is the line of comment above the graph.
  std::vector<Primitive> DescribeStandardOperators();
  // The graph that `@name` means in a file of this folder, or null.
  const Composite* Find(std::string_view folder, std::string_view name);
  // The names of a folder's graphs, helpers included, in order.
  std::vector<std::string_view> Names(std::string_view folder);

 private:
  class Store;

  std::shared_ptr<Store> store_;
};

// Whether a graph of this name is only for other composites to call.
bool IsHelperName(std::string_view name);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_COMPOSITE_LIBRARY_H_
