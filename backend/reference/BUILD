# The reference interpreter, which gives a module its plain meaning. Only tests use it.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "reference",
    srcs = ["interpreter.cc"],
    hdrs = ["interpreter.h"],
    visibility = ["//:internal"],
    deps = [
        "//backend:run_options",
        "//backend/kernels:primitives",
        "//backend/runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
