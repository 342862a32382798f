# MindSpore's .ckpt files, which hold weights by name.

load("//tools:cc.bzl", "hypha_library", "hypha_proto_library", "hypha_test")

hypha_proto_library(
    name = "proto",
    src = "checkpoint.proto",
    lite = True,
)

hypha_library(
    name = "checkpoint",
    srcs = ["checkpoint.cc"],
    hdrs = ["checkpoint.h"],
    visibility = ["//:internal"],
    deps = [
        ":proto",
        "//ir",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "checkpoint_test",
    srcs = ["checkpoint_test.cc"],
    deps = [
        ":checkpoint",
        ":proto",
        "//ir",
    ],
)
