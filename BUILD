# The API for embedders.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

# Every package of this repository. Other workspaces see only what is marked public.
package_group(
    name = "internal",
    packages = ["//..."],
)

hypha_library(
    name = "hypha",
    srcs = ["hypha.cc"],
    hdrs = ["hypha.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//backend",
        "//backend:kernels",
        "//backend:runtime",
        "//ir",
        "//ir/load",
        "//ir/text",
        "//ops",
        "//pipeline:driver",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "hypha_test",
    srcs = ["hypha_test.cc"],
    deps = [
        ":hypha",
        "//ir/mindir:writer",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

exports_files(
    ["README.md"],
    visibility = ["//tests:__pkg__"],
)
