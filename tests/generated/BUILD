# Generated programs, and the checks that the compiler must pass on each.

load("//tools:cc.bzl", "hypha_binary", "hypha_library", "hypha_test")

hypha_library(
    name = "generator",
    testonly = True,
    srcs = [
        "choices.cc",
        "generator.cc",
        "grammar.cc",
        "grammar.h",
    ],
    hdrs = [
        "choices.h",
        "generator.h",
    ],
    deps = [
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

hypha_library(
    name = "checks",
    testonly = True,
    srcs = [
        "checks.cc",
        "outcome.cc",
        "outcome.h",
    ],
    hdrs = ["checks.h"],
    deps = [
        ":generator",
        "//backend",
        "//backend:run_options",
        "//backend/kernels",
        "//backend/reference",
        "//backend/runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "//pipeline:driver",
        "//pipeline/formats/mindir",
        "//pipeline/raise",
        "//pipeline/ssa",
        "//pipeline/ssa/text",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

# Long runs: check_programs --count=100000, and then --seed=FAILED --count=1 --shrink.
hypha_binary(
    name = "check_programs",
    testonly = True,
    srcs = ["check_programs.cc"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":checks",
        ":generator",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "generated_test",
    size = "medium",
    srcs = ["generated_test.cc"],
    deps = [
        ":checks",
        ":generator",
        "//abstract",
        "//ir",
        "//ops",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)
