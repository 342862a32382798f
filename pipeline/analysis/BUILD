# Abstract interpretation: the solver, its limits, and the errors and explanations it gives.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "analysis",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//pipeline:__subpackages__"],
    deps = [
        "//abstract",
        "//ir",
        "//ops",
        "//ops/composite",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)
