# The ONNX format. docs/onnx.md describes what is supported.

load("//tools:cc.bzl", "hypha_library", "hypha_proto_library")

hypha_proto_library(
    name = "proto",
    src = "onnx.proto",
    lite = True,
    visibility = ["//:internal"],
)

# What reading and writing share.
hypha_library(
    name = "common",
    hdrs = ["dtypes.h"],
    visibility = ["//:internal"],
    deps = ["//ir"],
)

hypha_library(
    name = "reader",
    srcs = [
        "container.cc",
        "container.h",
        "control_flow.cc",
        "control_flow.h",
        "decode.cc",
        "decode.h",
        "graphs.cc",
        "importer.h",
        "operators.cc",
        "problems.cc",
        "problems.h",
        "reader.cc",
        "scope.h",
        "subgraphs.cc",
        "uses.cc",
        "uses.h",
    ],
    hdrs = ["reader.h"],
    visibility = ["//:internal"],
    deps = [
        ":common",
        ":proto",
        "//ir",
        "//ir/files",
        "//ir/text",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ],
)

hypha_library(
    name = "writer",
    srcs = [
        "encode.cc",
        "encode.h",
        "graph_builder.cc",
        "writer.cc",
    ],
    hdrs = [
        "graph_builder.h",
        "writer.h",
    ],
    visibility = ["//:internal"],
    deps = [
        ":common",
        ":proto",
        "//ir",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ],
)
