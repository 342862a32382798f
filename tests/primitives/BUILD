# Tests that walk the registry, driven by the tables of calls beside them.

load("//tools:cc.bzl", "hypha_test")

hypha_test(
    name = "primitives_test",
    size = "medium",
    srcs = [
        "accuracy_test.cc",
        "batching_test.cc",
        "forward_test.cc",
        "gradient_test.cc",
        "inference_test.cc",
        "kernel_test.cc",
        "sample.cc",
        "sample.h",
        "trial.cc",
        "trial.h",
        "warnings_test.cc",
    ],
    data = glob(["*.txt"]) + ["//docs:accuracy.md"],
    deps = [
        "//backend",
        "//backend:run_options",
        "//backend/kernels",
        "//backend/reference",
        "//backend/runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "//pipeline:driver",
        "//pipeline/raise",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
