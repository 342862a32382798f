# MindSpore's MindIR format, in and out. docs/mindir.md describes what is supported.

load("//tools:cc.bzl", "hypha_library", "hypha_proto_library", "hypha_test")

hypha_proto_library(
    name = "proto",
    src = "mindir.proto",
    lite = True,
)

# What reading and writing share.
hypha_library(
    name = "common",
    srcs = ["nodes.cc"],
    hdrs = [
        "dtypes.h",
        "nodes.h",
    ],
    visibility = ["//pipeline/formats/mindir:__pkg__"],
    deps = [
        ":proto",
        "//ir",
    ],
)

hypha_library(
    name = "reader",
    srcs = [
        "aliases.cc",
        "aliases.h",
        "attributes.cc",
        "attributes.h",
        "calls.cc",
        "calls.h",
        "container.cc",
        "container.h",
        "decode.cc",
        "decode.h",
        "in_place.cc",
        "in_place.h",
        "operators.cc",
        "outline.cc",
        "outline.h",
        "reader.cc",
    ],
    hdrs = [
        "operators.h",
        "reader.h",
    ],
    visibility = ["//:internal"],
    deps = [
        ":common",
        ":proto",
        "//ir",
        "//ir/files",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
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
        "encode.cc",
        "encode.h",
        "writer.cc",
    ],
    hdrs = [
        "closures.h",
        "writer.h",
    ],
    visibility = ["//:internal"],
    deps = [
        ":common",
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
