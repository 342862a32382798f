# Precompiled library headers, which save a quarter of a cold build. A compiler accepts one only
# under the flags that it was made with, so each common set of flags has its own. ../cc.bzl uses
# them in Hypha's own workspace, where .bazelrc turns them on.

load("//tools:cc.bzl", "COPTS", "PRECOMPILED_COPTS", "hypha_library")
load(":rule.bzl", "precompiled_header")

hypha_library(
    name = "common_header",
    hdrs = ["common.h"],
    deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_library(
    name = "tests_header",
    testonly = True,
    hdrs = ["tests.h"],
    deps = [
        ":common_header",
        "@com_google_googletest//:gtest",
    ],
)

[
    precompiled_header(
        name = name,
        testonly = name == "tests",
        copts = COPTS + copts,
        header = "tests.h" if name == "tests" else "common.h",
        tags = ["manual"],
        visibility = ["//:__subpackages__"],
        deps = [":tests_header" if name == "tests" else ":common_header"],
    )
    for name, copts in PRECOMPILED_COPTS.items()
]
