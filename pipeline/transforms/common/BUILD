# What forward mode and batching share. Both copy the functions that their subject can reach.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "common",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//pipeline/transforms:__subpackages__"],
    deps = [
        "//pipeline/ssa",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)
