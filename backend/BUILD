# Runs programs on the CPU: values, kernels, the reference interpreter and the virtual machine.

load("//tools:cc.bzl", "KERNEL_COPTS", "hypha_library", "hypha_test")

# The innermost loops of element-wise work, and the C++ type of each dtype.
hypha_library(
    name = "loops",
    srcs = [
        "loops.cc",
        "transcendental_loops.cc",
    ],
    hdrs = [
        "dispatch.h",
        "loops.h",
    ],
    # Nothing reads the floating-point flags, and keeping them right stops ReLU6 from vectorizing.
    copts = KERNEL_COPTS + ["-fno-trapping-math"],
    visibility = ["//backend:__subpackages__"],
    deps = [
        "//ir",
        "//ops",
        "@eigen",
    ],
)

# Values, their memory, and the interface between kernels and what runs them.
hypha_library(
    name = "runtime",
    srcs = [
        "context.cc",
        "heap.cc",
        "kernel.cc",
        "literals.cc",
        "run_options.cc",
        "team.cc",
        "value.cc",
    ],
    hdrs = [
        "context.h",
        "dispatch.h",
        "heap.h",
        "kernel.h",
        "literals.h",
        "run_options.h",
        "team.h",
        "value.h",
    ],
    visibility = ["//:internal"],
    deps = [
        ":loops",
        "//ir",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
        "@eigen",
    ],
)

# The only header of this package that reaches other workspaces. `runtime` holds its code.
hypha_library(
    name = "public_headers",
    hdrs = ["run_options.h"],
    visibility = ["//:__pkg__"],
)

# Runs one primitive, or several fused, for the interpreter and the virtual machine alike.
hypha_library(
    name = "primitives",
    srcs = [
        "builtin.cc",
        "control.cc",
        "elementwise.cc",
        "formula.cc",
        "sensitivities.cc",
        "task.cc",
        "type_check.cc",
        "weights.cc",
    ],
    hdrs = [
        "builtin.h",
        "elementwise.h",
        "formula.h",
        "task.h",
        "type_check.h",
    ],
    visibility = ["//backend/vm:__pkg__"],
    deps = [
        ":loops",
        ":runtime",
        "//ir",
        "//ops",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# The two ways to run a module.
hypha_library(
    name = "backend",
    srcs = [
        "interpreter.cc",
        "program.cc",
    ],
    hdrs = [
        "interpreter.h",
        "program.h",
    ],
    visibility = ["//:internal"],
    deps = [
        ":primitives",
        ":runtime",
        "//backend/vm",
        "//ir",
        "//ops",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# Kernels that shape, move, index and reduce tensors.
hypha_library(
    name = "layout_kernels",
    srcs = [
        "indexing.cc",
        "layout.cc",
        "product_derivative.cc",
        "reductions.cc",
        "shape.cc",
        "strided_copy.cc",
        "strided_copy.h",
    ],
    hdrs = ["layout_kernels.h"],
    copts = KERNEL_COPTS,
    deps = [
        ":runtime",
        "//ir",
        "//ops",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_library(
    name = "kernels",
    srcs = ["standard_kernels.cc"],
    hdrs = ["standard_kernels.h"],
    copts = KERNEL_COPTS,
    visibility = ["//:internal"],
    deps = [
        ":layout_kernels",
        ":runtime",
        "//backend/dense",
    ],
)

hypha_test(
    name = "backend_test",
    srcs = [
        "elementwise_test.cc",
        "interpreter_test.cc",
        "program_test.cc",
        "test_runs.cc",
        "test_runs.h",
    ],
    deps = [
        ":backend",
        ":kernels",
        ":runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
