# The typed, first-order form that gradients and passes work on, and its way back to a module.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "ssa",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//pipeline:__subpackages__"],
    deps = [
        "//abstract",
        "//ir",
        "//ops",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
)
