# MindSpore's MindIR format, in and out. docs/mindir.md describes what is supported.

load("//tools:cc.bzl", "hypha_library", "hypha_proto_library", "hypha_test")

hypha_proto_library(
    name = "proto",
    src = "mindir.proto",
    lite = True,
)

# Applies the tables that translate operators, in either direction.
hypha_library(
    name = "expander",
    srcs = ["expander.cc"],
    hdrs = [
        "dtypes.h",
        "expander.h",
    ],
    deps = [
        ":proto",
        "//ir",
        "//ir/text",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_library(
    name = "reader",
    srcs = [
        "calls.cc",
        "calls.h",
        "container.cc",
        "container.h",
        "decode.cc",
        "decode.h",
        "import_rules.cc",
        "import_rules.h",
        "import_rules.inc",
        "in_place.cc",
        "in_place.h",
        "outline.cc",
        "outline.h",
        "reader.cc",
    ],
    hdrs = ["reader.h"],
    visibility = ["//:internal"],
    deps = [
        ":expander",
        ":proto",
        "//ir",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_library(
    name = "writer",
    srcs = [
        "closure_flow.cc",
        "closure_flow.h",
        "closures.cc",
        "closures.h",
        "encode.cc",
        "encode.h",
        "export_rules.inc",
        "lowering.cc",
        "lowering.h",
        "writer.cc",
    ],
    hdrs = ["writer.h"],
    visibility = ["//:internal"],
    deps = [
        ":expander",
        ":proto",
        "//ir",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "mindir_test",
    srcs = ["reader_test.cc"],
    deps = [
        ":proto",
        ":reader",
        "//ir",
        "//ir/text",
    ],
)
