# Kernels for matrix products and for the layers of networks.

load("//tools:cc.bzl", "KERNEL_COPTS", "hypha_library", "hypha_test")

# Eigen's product and packets, compiled once for each element type.
hypha_library(
    name = "vectorized",
    srcs = [
        "tile.h",
        "tiled_product.h",
        "vectorized_f32.cc",
        "vectorized_f64.cc",
        "vectorized_impl.h",
    ],
    hdrs = [
        "matrix.h",
        "vectorized.h",
    ],
    # A packet's alignment is dropped when it is a template argument, as in Eigen itself.
    copts = KERNEL_COPTS + ["-Wno-ignored-attributes"],
    deps = ["@eigen"],
)

hypha_library(
    name = "dense",
    srcs = [
        "convolution.cc",
        "direct_convolution.cc",
        "direct_convolution.h",
        "jet.h",
        "lines.h",
        "matmul.cc",
        "normalization.cc",
        "pooling.cc",
        "recurrent.cc",
        "rows.h",
        "tasks.cc",
        "tasks.h",
        "training.cc",
        "widening.cc",
        "widening.h",
        "windows.cc",
        "windows.h",
    ],
    hdrs = ["kernels.h"],
    copts = KERNEL_COPTS,
    visibility = ["//backend:__pkg__"],
    deps = [
        ":vectorized",
        "//backend:runtime",
        "//ir",
        "//ops",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "kernels_test",
    srcs = ["kernels_test.cc"],
    deps = [
        "//backend",
        "//backend:kernels",
        "//backend:runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
