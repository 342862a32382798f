# The inner loops on Eigen's packets, and the choice among their levels of vector instructions.

load("//tools:cc.bzl", "hypha_library")
load(":levels.bzl", "level_library", "sealed_level")

package(default_visibility = ["//backend/kernels:__pkg__"])

# A build for one kind of processor says so, and then compiles its loops only once.
config_setting(
    name = "one_level",
    define_values = {"hypha_vector_levels": "one"},
    visibility = ["//visibility:private"],
)

config_setting(
    name = "never",
    define_values = {"hypha_vector_levels": "unused"},
    visibility = ["//visibility:private"],
)

# Matches on x86-64, unless the build is for one level.
alias(
    name = "several_levels",
    actual = select({
        ":one_level": ":never",
        "//conditions:default": "@bazel_tools//src/conditions:linux_x86_64",
    }),
    visibility = ["//visibility:private"],
)

hypha_library(
    name = "interface",
    hdrs = glob(["*.h"]),
    defines = select({
        ":several_levels": ["HYPHA_HAS_VECTOR_LEVELS"],
        "//conditions:default": [],
    }),
    deps = ["//ops"],
)

level_library(name = "base")

sealed_level(name = "v3")

sealed_level(name = "v4")

hypha_library(
    name = "simd",
    srcs = ["vectorized.cc"],
    hdrs = glob(["*.h"]),
    deps = [
        ":base",
        ":interface",
        "//ops",
    ] + select({
        ":several_levels": [
            ":v3",
            ":v4",
        ],
        "//conditions:default": [],
    }),
)
