# Changes the batch size that a model was exported with.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "rebatch",
    srcs = [
        "arguments.cc",
        "arguments.h",
        "batch_axis.cc",
        "batch_axis.h",
        "each_sample.cc",
        "each_sample.h",
        "fills.cc",
        "fills.h",
        "onnx_sizes.cc",
        "onnx_sizes.h",
        "probe.cc",
        "probe.h",
        "rebatch.cc",
        "stale_constants.cc",
    ],
    hdrs = [
        "rebatch.h",
        "stale_constants.h",
    ],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "//ops",
        "//ops/composite",
        "//pipeline:driver",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "rebatch_test",
    srcs = ["rebatch_test.cc"],
    deps = [
        ":rebatch",
        "//ir",
        "//ir/text",
        "//ops",
        "//pipeline:driver",
        "@com_google_absl//absl/strings",
    ],
)
