#include "pipeline/ssa/text/types.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "abstract/elements.h"
#include "abstract/lattice.h"
#include "ir/spelling.h"
#include "ir/text/value_parser.h"

namespace hypha::ssa {
namespace {

constexpr int32_t kMaxId = 1 << 30;

// The spelling of a reference, key or refkey.
std::string SpellNamed(Type type, int64_t max_elements) {
  std::vector<std::string> parts;
  if (!type.Is(Kind::kRefKey)) parts.push_back(SpellType(type.inner(), max_elements));
  if (type.identity() != abstract::kUnknownIdentity) {
    parts.push_back(absl::StrCat("id ", type.identity()));
  }
  if (type.is_sparse()) parts.emplace_back("sparse");
  if (type.parts().detached) parts.emplace_back("detached");
  if (type.Is(Kind::kRef) && type.items()[1] != type.inner()) {
    parts.push_back(absl::StrCat("origin ", SpellType(type.items()[1], max_elements)));
  }
  const char* word = type.Is(Kind::kRef) ? "ref" : type.Is(Kind::kKey) ? "key" : "refkey";
  return absl::StrCat(word, "(", absl::StrJoin(parts, ", "), ")");
}

Type ReadNamed(ir::Lexer& lexer, Module& module, Kind kind, int depth) {
  const ir::Location location = lexer.token().location;
  Type inner;
  Type origin;
  int32_t id = abstract::kUnknownIdentity;
  bool sparse = false;
  bool detached = false;
  lexer.Expect("(");
  lexer.ParseList(")", [&] {
    if (!inner && kind != Kind::kRefKey) {
      origin = inner = ReadType(lexer, module, depth + 1);
    } else if (lexer.Accept("id")) {
      id = ReadId(lexer);
    } else if (lexer.Accept("sparse")) {
      sparse = true;
    } else if (lexer.Accept("detached")) {
      detached = true;
    } else {
      lexer.Expect("origin");
      origin = ReadType(lexer, module, depth + 1);
    }
  });
  if (kind != Kind::kKey && id >= std::ssize(module.weights)) {
    lexer.Fail(location, absl::StrCat("there is no weight number ", id));
  }
  if (kind != Kind::kRefKey && (!inner || (kind == Kind::kRef && !inner.is_numeric()))) {
    lexer.Fail(location, "this lacks the type of what it stands for");
  }
  if (lexer.has_failed()) return module.lattice.Of(Kind::kPoison);
  if (kind == Kind::kRefKey) return module.lattice.RefKey(id);
  if (kind == Kind::kRef) return module.lattice.Ref(id, inner, origin, sparse, detached);
  module.key_count = std::max(module.key_count, id + 1);
  return module.lattice.Key(id, inner, sparse);
}

Type ReadTuple(ir::Lexer& lexer, Module& module, int depth) {
  std::vector<Type> items;
  bool is_open_ended = false;
  ir::ReadTupleItems(lexer, depth, [&] {
    is_open_ended = lexer.Accept("...");
    if (!is_open_ended) items.push_back(ReadType(lexer, module, depth + 1));
  });
  return is_open_ended ? module.lattice.Of(Kind::kIntTuple)
                       : module.lattice.Tuple(std::move(items));
}

Type ReadDict(ir::Lexer& lexer, Module& module, int depth) {
  std::vector<std::string> names;
  std::vector<Type> items;
  lexer.Expect("(");
  lexer.ParseList(")", [&] {
    if (lexer.token().kind != ir::TokenKind::kString) lexer.FailExpecting("a string");
    names.emplace_back(lexer.Take().text);
    lexer.Expect(":");
    items.push_back(ReadType(lexer, module, depth + 1));
  });
  return module.lattice.Dict(std::move(names), std::move(items));
}

// A tensor that is known in part, as in `sizes(i64[3], N, 3, ?)`.
Type ReadSizes(ir::Lexer& lexer, abstract::Lattice& lattice, int depth) {
  const ir::Location location = lexer.token().location;
  lexer.Expect("(");
  const Type tensor = lattice.FromType(ir::ReadType(lexer, depth + 1));
  lexer.Expect(",");
  std::vector<ir::Dim> elements;
  lexer.ParseList(")", [&] {
    elements.push_back(lexer.Accept("?") ? ir::Dim() : ir::ReadSizeExpression(lexer, depth + 1));
  });
  if (abstract::IsSmallIntegerTensor(tensor) &&
      tensor.shape().ElementCount() == std::ssize(elements)) {
    return abstract::WithElements(lattice, tensor, elements);
  }
  lexer.Fail(location, "expected a small integer tensor, and each of its elements");
  return lattice.Of(Kind::kPoison);
}

}  // namespace

std::string SpellType(Type type, int64_t max_elements) {
  if (type.constant() && !type.Is(Kind::kNone) && !type.Is(Kind::kMonad)) {
    return absl::StrCat("const ", type.constant()->ToString(max_elements));
  }
  std::vector<std::string> items;
  switch (type.kind()) {
    case Kind::kBottom:
      return "never";
    case Kind::kPoison:
      return "error";
    case Kind::kRef:
    case Kind::kKey:
    case Kind::kRefKey:
      return SpellNamed(type, max_elements);
    case Kind::kTagged:
      return absl::StrCat("j(", SpellType(type.inner(), max_elements), ")");
    case Kind::kTuple:
      for (const Type item : type.items()) items.push_back(SpellType(item, max_elements));
      return absl::StrCat("(", absl::StrJoin(items, ", "), items.size() == 1 ? ",)" : ")");
    case Kind::kDict:
      for (size_t i = 0; i < type.items().size(); ++i) {
        items.push_back(absl::StrCat(ir::QuoteString(type.parts().names[i]), ": ",
                                     SpellType(type.items()[i], max_elements)));
      }
      return absl::StrCat("dict(", absl::StrJoin(items, ", "), ")");
    default:
      break;
  }
  if (abstract::IsKnownInPart(type)) {
    for (const Type item : type.items()) items.push_back(item.AsDim().ToString());
    return absl::StrCat("sizes(", type.type().ToString(), ", ", absl::StrJoin(items, ", "), ")");
  }
  if (type.parts().size.is_symbolic()) {
    return absl::StrCat("size(", type.parts().size.ToString(), ")");
  }
  return absl::StrCat(type.parts().may_be_reference ? "maybe_ref " : "", type.type().ToString());
}

int32_t ReadId(ir::Lexer& lexer) {
  int32_t id = 0;
  if (lexer.token().kind != ir::TokenKind::kNumber || !absl::SimpleAtoi(lexer.token().text, &id) ||
      id > kMaxId) {
    lexer.FailExpecting("an id");
    return 0;
  }
  lexer.Take();
  return id;
}

Type ReadType(ir::Lexer& lexer, Module& module, int depth) {
  abstract::Lattice& lattice = module.lattice;
  if (!lexer.CanNest(depth) || lexer.Accept("error")) return lattice.Of(Kind::kPoison);
  if (lexer.Accept("never")) return lattice.Of(Kind::kBottom);
  if (lexer.Accept("const")) return lattice.Constant(ir::ReadLiteral(lexer, depth));
  if (lexer.Accept("ref")) return ReadNamed(lexer, module, Kind::kRef, depth);
  if (lexer.Accept("key")) return ReadNamed(lexer, module, Kind::kKey, depth);
  if (lexer.Accept("refkey")) return ReadNamed(lexer, module, Kind::kRefKey, depth);
  if (lexer.Accept("dict")) return ReadDict(lexer, module, depth);
  if (lexer.Accept("sizes")) return ReadSizes(lexer, lattice, depth);
  if (lexer.At("(")) return ReadTuple(lexer, module, depth);
  if (lexer.At("j") || lexer.At("size")) {
    const bool is_size = lexer.Take().text == "size";
    lexer.Expect("(");
    const Type type = is_size ? lattice.Size(ir::ReadSizeExpression(lexer, depth + 1))
                              : lattice.Tagged(ReadType(lexer, module, depth + 1));
    lexer.Expect(")");
    return type;
  }
  const bool may_be_reference = lexer.Accept("maybe_ref");
  const Type type = lattice.FromType(ir::ReadType(lexer, depth));
  if (!may_be_reference) return type;
  return lattice.Intern({.kind = Kind::kTensor,
                         .dtype = type.dtype(),
                         .may_be_reference = true,
                         .shape = type.shape()});
}

}  // namespace hypha::ssa
