# Reverse-mode differentiation.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "reverse",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//pipeline:__subpackages__"],
    deps = [
        "//ir",
        "//ops",
        "//pipeline/ssa",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
)
