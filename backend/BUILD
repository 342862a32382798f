# Runs programs on the CPU: values, kernels, the reference interpreter and the virtual machine.

load("//tools:cc.bzl", "KERNEL_COPTS", "hypha_library")

# Values, their memory, and the interface between kernels and what runs them.
hypha_library(
    name = "runtime",
    hdrs = [
        "dispatch.h",
        "heap.h",
        "kernel.h",
        "literals.h",
        "run_options.h",
        "value.h",
    ],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

# Kernels that shape, move, index and reduce tensors.
hypha_library(
    name = "layout_kernels",
    srcs = [
        "indexing.cc",
        "layout.cc",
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
    ],
)
