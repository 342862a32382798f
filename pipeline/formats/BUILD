# Chooses among the formats of saved models.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "formats",
    srcs = ["formats.cc"],
    hdrs = ["formats.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "//ir/load",
        "//ir/text",
        "//pipeline/formats/mindir",
        "//pipeline/formats/onnx",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
