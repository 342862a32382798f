# NumPy's file format.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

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

hypha_test(
    name = "npy_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":npy",
        "//ir",
        "@com_google_absl//absl/strings",
    ],
)
