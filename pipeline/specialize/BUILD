# From analyzed contexts to SSA functions.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "specialize",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//pipeline:__subpackages__"],
    deps = [
        "//abstract",
        "//ir",
        "//pipeline/analysis",
        "//pipeline/ssa",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)
