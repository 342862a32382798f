# Forward-mode differentiation.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "forward",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//pipeline:__subpackages__"],
    deps = [
        "//ir",
        "//pipeline/ssa",
        "//pipeline/transforms/common",
        "//pipeline/transforms/reverse",
    ],
)
