# The work of each primitive, in folders that are named as those of //ops are.

load("//tools:cc.bzl", "KERNEL_COPTS", "hypha_library", "hypha_test")

# The registry of every standard kernel.
hypha_library(
    name = "kernels",
    srcs = ["standard_kernels.cc"],
    hdrs = ["standard_kernels.h"],
    copts = KERNEL_COPTS,
    visibility = ["//:internal"],
    deps = [
        ":dense",
        ":layout",
        "//backend/runtime",
    ],
)

# The innermost loops of element-wise work.
hypha_library(
    name = "loops",
    srcs = [
        "math/loops.cc",
        "math/transcendental_loops.cc",
    ],
    hdrs = ["math/loops.h"],
    # Nothing reads the floating-point flags, and keeping them right stops ReLU6 from vectorizing.
    copts = KERNEL_COPTS + ["-fno-trapping-math"],
    visibility = ["//backend:__subpackages__"],
    deps = [
        "//backend/runtime:dispatch",
        "//ir",
        "//ops",
        "@eigen",
    ],
)

# Runs one primitive, or several fused, for the interpreter and the virtual machine alike.
hypha_library(
    name = "primitives",
    srcs = glob(["core/*.cc"]) + [
        "fused_group.cc",
        "math/elementwise.cc",
        "math/fused_loop.cc",
    ],
    hdrs = [
        "core/builtin.h",
        "fused_group.h",
        "math/elementwise.h",
        "math/fused_loop.h",
    ],
    visibility = ["//backend:__subpackages__"],
    deps = [
        ":loops",
        "//backend/runtime",
        "//ir",
        "//ops",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# Kernels that shape, move, index and reduce tensors.
hypha_library(
    name = "layout",
    srcs = glob([
        "indexing/*",
        "reduce/*",
        "shape/*",
    ]),
    hdrs = ["layout_kernels.h"],
    copts = KERNEL_COPTS,
    deps = [
        "//backend/runtime",
        "//ir",
        "//ops",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# The vectorized inner loops of products and of the layers of networks, one element type to a file.
hypha_library(
    name = "simd",
    srcs = glob(["simd/*.cc"]),
    hdrs = glob(["simd/*.h"]),
    # A packet's alignment is dropped when it is a template argument, as in Eigen itself.
    copts = KERNEL_COPTS + ["-Wno-ignored-attributes"],
    deps = ["@eigen"],
)

# Products, and the layers of networks.
hypha_library(
    name = "dense",
    srcs = glob([
        "linalg/*",
        "nn/*",
    ]) + [
        "compute_dtype.cc",
        "compute_dtype.h",
    ],
    hdrs = ["dense_kernels.h"],
    copts = KERNEL_COPTS,
    deps = [
        ":simd",
        "//backend/runtime",
        "//ir",
        "//ops",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "dense_kernels_test",
    srcs = ["dense_kernels_test.cc"],
    deps = [
        ":kernels",
        "//backend:run_options",
        "//backend/reference",
        "//backend/runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
