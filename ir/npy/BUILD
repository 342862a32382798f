# NumPy's file format.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "npy",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "npy.h",
        ],
    ),
    hdrs = ["npy.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
