# The files that hold a saved model and its weights.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "files",
    srcs = ["model_files.cc"],
    hdrs = ["model_files.h"],
    visibility = ["//ir:__subpackages__"],
    deps = [
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
