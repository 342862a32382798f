# The inner loops on Eigen's packets, and the choice among their levels of vector instructions.

load("//tools:cc.bzl", "hypha_library")
load(":levels.bzl", "bool_flag", "level_library", "sealed_level")

package(default_visibility = ["//backend/kernels:__pkg__"])

# A build for one kind of processor sets this, and then compiles its loops only once.
bool_flag(
    name = "one_level",
    build_setting_default = False,
    visibility = ["//visibility:public"],
)

config_setting(
    name = "several_levels",
    constraint_values = ["@platforms//cpu:x86_64"],
    flag_values = {":one_level": "false"},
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
