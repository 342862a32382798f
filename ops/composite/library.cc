#include "ops/composite/library.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/spelling.h"
#include "ir/text/parser.h"

namespace hypha::ops {
namespace {

constexpr std::string_view kCommonFolder = "common";
constexpr std::string_view kStandardFolder = "standard";
constexpr std::string_view kGraphStart = "\ngraph @";

constexpr CompositeFile kFiles[] = {
#include "ops/composite/sources.inc"
};

std::string_view NameAt(std::string_view text, size_t position) {
  return text.substr(position, ir::NameLength(text.substr(position)));
}

// One graph parses alone once each graph that it names is declared.
std::string WithDeclarations(std::string_view text) {
  std::string whole(text);
  std::set<std::string_view> declared = {NameAt(text, kGraphStart.size())};
  for (size_t at = text.find('@'); at != std::string_view::npos; at = text.find('@', at + 1)) {
    const std::string_view name = NameAt(text, at + 1);
    if (name.empty()) continue;  // A comment may hold an @ of its own.
    if (declared.insert(name).second) absl::StrAppend(&whole, kGraphStart, name, "();");
  }
  return whole;
}

std::vector<ir::NodeId> OrderedStatements(const ir::Module& module) {
  std::vector<bool> is_used(module.nodes.size());
  const auto use = [&](ir::Operand operand) {
    if (operand.kind == ir::OperandKind::kNode) is_used[operand.index] = true;
  };
  const ir::Graph& graph = module.graphs.front();
  for (const ir::NodeId id : graph.statements) {
    use(module.nodes[id].callee);
    std::ranges::for_each(module.nodes[id].arguments, use);
  }
  std::vector<ir::NodeId> ordered;
  std::ranges::copy_if(graph.statements, std::back_inserter(ordered), [&](ir::NodeId id) {
    return !is_used[id] || !module.nodes[id].name.empty();
  });
  return ordered;
}

std::unique_ptr<const Composite> Parse(std::string_view folder, std::string_view text) {
  absl::StatusOr<ir::Module> module = ir::ParseModule(WithDeclarations(text), std::string(folder));
  CHECK(module.ok()) << module.status().message();
  std::vector<ir::NodeId> statements = OrderedStatements(*module);
  return std::make_unique<const Composite>(
      Composite{folder, *std::move(module), std::move(statements)});
}

}  // namespace

std::span<const CompositeFile> StandardCompositeFiles() { return kFiles; }

bool IsHelperName(std::string_view name) { return name.empty() || absl::ascii_islower(name[0]); }

std::string_view Composite::ForwardsTo() const {
  if (graph().statements.size() != 1) return {};
  const ir::NodeId id = graph().statements.front();
  const ir::Node& call = module.nodes[id];
  const bool forwards =
      graph().result == ir::Operand::OfNode(id) &&
      call.callee.kind == ir::OperandKind::kPrimitive && call.keywords.empty() &&
      std::ranges::equal(call.arguments, graph().parameters, {}, {}, ir::Operand::OfNode);
  return forwards ? module.primitives[call.callee.index] : std::string_view();
}

class CompositeLibrary::Store {
 public:
  explicit Store(std::span<const CompositeFile> files) : files_(files) {}

  const Composite* Find(std::string_view folder, std::string_view name) {
    const std::lock_guard lock(mutex_);
    Index& index = IndexOf(folder);
    const auto found = index.find(name);
    if (found == index.end()) return nullptr;
    Entry& entry = found->second;
    if (entry.parsed == nullptr) entry.parsed = Parse(entry.file->folder, entry.text);
    return entry.parsed.get();
  }

  std::vector<std::string_view> Names(std::string_view folder) {
    const std::lock_guard lock(mutex_);
    std::vector<std::string_view> names;
    for (const auto& [name, entry] : IndexOf(folder)) names.push_back(name);
    return names;
  }

  // All that comes before a graph in its file.
  std::string_view TextAbove(std::string_view folder, std::string_view name) {
    const std::lock_guard lock(mutex_);
    const Entry& entry = IndexOf(folder).at(name);
    return {entry.file->text.data(), entry.text.data()};
  }

 private:
  struct Entry {
    const CompositeFile* file = nullptr;
    std::string_view text;
    std::unique_ptr<const Composite> parsed;
  };
  using Index = absl::flat_hash_map<std::string_view, Entry>;

  Index& IndexOf(std::string_view folder) {
    if (const auto known = folders_.find(folder); known != folders_.end()) return known->second;
    // Programs may name any folder, and the store must not grow with those that do not exist.
    const auto first = std::ranges::find(files_, folder, &CompositeFile::folder);
    Index& index = folders_[first == files_.end() ? "" : first->folder];
    for (const CompositeFile& file : std::span(first, files_.end())) {
      if (file.folder != folder) continue;
      for (size_t start = file.text.find(kGraphStart); start != std::string_view::npos;) {
        const size_t end = file.text.find(kGraphStart, start + 1);
        const std::string_view name = NameAt(file.text, start + kGraphStart.size());
        CHECK(index.emplace(name, Entry{&file, file.text.substr(start, end - start)}).second)
            << folder << " defines @" << name << " twice";
        start = end;
      }
    }
    return index;
  }

  const std::span<const CompositeFile> files_;
  std::mutex mutex_;
  std::map<std::string_view, Index> folders_;
};

CompositeLibrary::CompositeLibrary() {
  static const absl::NoDestructor<CompositeLibrary> kStandard(StandardCompositeFiles());
  store_ = kStandard->store_;
}

CompositeLibrary::CompositeLibrary(std::span<const CompositeFile> files)
    : store_(std::make_shared<Store>(files)) {}

const Composite* CompositeLibrary::FindOperator(std::string_view qualified_name) {
  const size_t dot = qualified_name.find('.');
  const bool is_bare = dot == std::string_view::npos;
  const std::string_view name = is_bare ? qualified_name : qualified_name.substr(dot + 1);
  if (IsHelperName(name)) return nullptr;
  return Find(is_bare ? kStandardFolder : qualified_name.substr(0, dot), name);
}

std::vector<Primitive> CompositeLibrary::DescribeStandardOperators() {
  constexpr std::string_view kCommentStart = "\n# ";
  std::vector<Primitive> described;
  for (const std::string_view name : Names(kStandardFolder)) {
    if (IsHelperName(name)) continue;
    const std::string_view above = store_->TextAbove(kStandardFolder, name);
    described.push_back(
        {.name = std::string(name),
         .params = Find(kStandardFolder, name)->graph().signature,
         .summary = std::string(above.substr(above.rfind(kCommentStart) + kCommentStart.size()))});
  }
  return described;
}

const Composite* CompositeLibrary::Find(std::string_view folder, std::string_view name) {
  const Composite* own = store_->Find(folder, name);
  return own != nullptr ? own : store_->Find(kCommonFolder, name);
}

std::vector<std::string_view> CompositeLibrary::Names(std::string_view folder) {
  std::vector<std::string_view> names = store_->Names(folder);
  std::ranges::sort(names);
  return names;
}

}  // namespace hypha::ops
