# Transforms of whole functions, one in each folder, and the pass that applies them in order.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "transforms",
    srcs = ["expand.cc"],
    hdrs = ["expand.h"],
    visibility = ["//pipeline:__subpackages__"],
    deps = [
        "//ir",
        "//pipeline/ssa",
        "//pipeline/transforms/forward",
        "//pipeline/transforms/reverse",
        "//pipeline/transforms/vmap",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)
