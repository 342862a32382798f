# Batching: a function of one sample becomes a function of many.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "vmap",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//pipeline:__subpackages__"],
    deps = [
        "//ir",
        "//ops",
        "//pipeline/ssa",
        "//pipeline/transforms/common",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)
