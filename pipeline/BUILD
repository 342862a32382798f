# Analysis and compilation. The folders below hold the steps; compile.cc runs them in order.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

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
        "//pipeline/flat",
        "//pipeline/grad",
        "//pipeline/passes",
        "//pipeline/specialize",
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
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/strings",
    ],
)
