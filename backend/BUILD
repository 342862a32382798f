# Runs programs on the CPU. runtime/ holds values and memory, kernels/ the work of each primitive,
# vm/ the virtual machine, and reference/ the interpreter that tests compare it with.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "backend",
    srcs = ["executable.cc"],
    hdrs = ["executable.h"],
    visibility = ["//:internal"],
    deps = [
        ":run_options",
        "//backend/kernels:primitives",
        "//backend/runtime",
        "//backend/vm",
        "//ir",
        "//ops",
        "//pipeline/ssa",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

hypha_library(
    name = "run_options",
    srcs = ["run_options.cc"],
    hdrs = ["run_options.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "@com_google_absl//absl/status",
        "@eigen",
    ],
)

# The only header of this package that reaches other workspaces. `run_options` holds its code.
hypha_library(
    name = "public_headers",
    hdrs = ["run_options.h"],
    visibility = ["//:__pkg__"],
    deps = [
        "//ir:public_headers",
        "@com_google_absl//absl/status",
    ],
)

hypha_test(
    name = "backend_test",
    srcs = [
        "elementwise_test.cc",
        "executable_test.cc",
        "fusion_test.cc",
        "interpreter_test.cc",
        "native_test.cc",
        "test_runs.cc",
        "test_runs.h",
    ],
    deps = [
        ":backend",
        ":run_options",
        "//backend/kernels",
        "//backend/reference",
        "//backend/runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "//pipeline:driver",
        "//pipeline/ssa/text",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
