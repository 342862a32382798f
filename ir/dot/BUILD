# Pictures for Graphviz.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "dot",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "dot.h",
        ],
    ),
    hdrs = ["dot.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "//ir/text",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "dot_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":dot",
        "//ir/text",
        "@com_google_absl//absl/strings",
    ],
)
