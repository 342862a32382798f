# Joins the reader and the writer of //ir/mindir to the composites that translate their operators.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "mindir",
    srcs = [
        "lowering.cc",
        "lowering.h",
        "mindir.cc",
    ],
    hdrs = ["mindir.h"],
    visibility = ["//:internal"],
    deps = [
        "//abstract",
        "//ir",
        "//ir/mindir:common",
        "//ir/mindir:reader",
        "//ir/mindir:writer",
        "//ops",
        "//ops/composite",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
