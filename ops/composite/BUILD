# Composites: operators that are written in .anf files, and the code that expands a call of one.
# docs/composites.md explains how to write them.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

# Embeds the files in the library, each with the name of its folder.
genrule(
    name = "embed_sources",
    srcs = glob(["**/*.anf"]),
    outs = ["sources.inc"],
    cmd = """
for file in $(SRCS); do
  printf '{"%s", R"anf(\\n' "$$(dirname "$${file##*ops/composite/}")"
  cat "$$file"
  echo ')anf"},'
done >$@
""",
)

hypha_library(
    name = "composite",
    srcs = [
        "composites.cc",
        "einsum.cc",
        "einsum.h",
        "library.cc",
        "questions.cc",
        "sources.inc",
    ],
    hdrs = [
        "composites.h",
        "library.h",
        "questions.h",
    ],
    visibility = ["//:internal"],
    deps = [
        "//abstract",
        "//ir",
        "//ir/text",
        "//ops",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "composites_test",
    srcs = ["composites_test.cc"],
    deps = [
        ":composite",
        "//abstract",
        "//ir",
        "//ir/text",
        "//ops",
        "@com_google_absl//absl/strings",
    ],
)
