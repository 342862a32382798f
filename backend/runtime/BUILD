# Values, their memory, and the interface between kernels and what runs them.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

# The C++ type of each dtype.
hypha_library(
    name = "dispatch",
    srcs = ["dispatch.cc"],
    hdrs = ["dispatch.h"],
    visibility = ["//backend:__subpackages__"],
    deps = [
        "//ir",
        "@com_github_google_glog//:glog",
    ],
)

hypha_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "dispatch.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    copts = [
        "-O3",
        # The heap's counts would be read through a vector, which must wait for their last stores.
        "-fno-tree-slp-vectorize",
    ],
    visibility = ["//:internal"],
    deps = [
        ":dispatch",
        "//backend:run_options",
        "//backend/kernels:loops",
        "//ir",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

hypha_test(
    name = "heap_test",
    srcs = ["heap_test.cc"],
    deps = [
        ":runtime",
        "//ir",
    ],
)
