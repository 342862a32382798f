# Joins the reader and the writer of //ir/onnx to the composites that translate operators.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "onnx",
    srcs = [
        "exporter.cc",
        "exporter.h",
        "loops.cc",
        "onnx.cc",
        "primitives.cc",
        "primitives.h",
        "recursions.cc",
        "recursions.h",
        "tapes.cc",
        "tapes.h",
        "values.cc",
        "values.h",
    ],
    hdrs = ["onnx.h"],
    # Little of a compilation is spent here, so the time to build it matters more.
    copts = ["-O1"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "//ir/onnx:common",
        "//ir/onnx:proto",
        "//ir/onnx:reader",
        "//ir/onnx:writer",
        "//ops",
        "//ops/composite",
        "//pipeline/ssa",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
