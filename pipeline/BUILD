# Analysis and compilation. The folders below hold the steps; compile.cc runs them in order.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "pipeline",
    srcs = ["pipeline.cc"],
    hdrs = [
        "pipeline.h",
        "primitive.h",
    ],
    implementation_deps = [
        ":driver",
        ":options",
        "//ir",
        "//ir/load",
        "//ir/text",
        "//pipeline/formats",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//ir:public_headers",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

# What the public API for analysis shares with the one for running.
hypha_library(
    name = "options",
    srcs = [
        "options.cc",
        "primitive.cc",
    ],
    hdrs = [
        "options.h",
        "pipeline.h",
        "primitive.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        ":driver",
        "//ir",
        "//ir/text",
        "//ops",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_library(
    name = "driver",
    srcs = [
        "compile.cc",
        "compile.h",
        "driver.cc",
    ],
    hdrs = ["driver.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "//ops",
        "//pipeline/analysis",
        "//pipeline/passes",
        "//pipeline/raise",
        "//pipeline/specialize",
        "//pipeline/ssa",
        "//pipeline/transforms/reverse",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "driver_test",
    srcs = ["driver_test.cc"],
    deps = [
        ":driver",
        "//ir/text",
        "//ops",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/strings",
    ],
)
