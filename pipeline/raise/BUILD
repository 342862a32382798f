# From SSA back to a module, for printing and for the writers.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "raise",
    srcs = ["raise.cc"],
    hdrs = ["raise.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "//pipeline/ssa",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)
