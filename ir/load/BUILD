# Programs in text form, and tensors from files.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "load",
    srcs = ["load.cc"],
    hdrs = ["load.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "//ir/checkpoint",
        "//ir/npy",
        "//ir/text",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
