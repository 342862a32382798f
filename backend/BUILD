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

hypha_library(
    name = "kernels",
    srcs = ["standard_kernels.cc"],
    hdrs = ["standard_kernels.h"],
    copts = KERNEL_COPTS,
    visibility = ["//:internal"],
    deps = [":runtime"],
)
