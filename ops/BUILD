# The primitives. definition/ says what a primitive is, and each other folder holds one family, with
# signatures, inference rules and gradients side by side.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "ops",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//:internal"],
    deps = [
        "//abstract",
        "//ir",
        "//ir/text",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "core_rules_test",
    srcs = ["core/core_rules_test.cc"],
    deps = [
        ":ops",
        "//ir/text",
    ],
)
