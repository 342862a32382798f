# Modules, types, tensors and diagnostics. Readers and writers are in the folders below.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "ir",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:internal"],
    deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ],
)

# The only headers of this package that reach other workspaces. `ir` holds their code.
hypha_library(
    name = "public_headers",
    hdrs = [
        "bfloat16.h",
        "binding.h",
        "builder.h",
        "diagnostic.h",
        "dim.h",
        "dtype.h",
        "dtype_of.h",
        "literal.h",
        "module.h",
        "status_macros.h",
        "tensor.h",
        "type.h",
    ],
    visibility = [
        "//:__pkg__",
        "//backend:__pkg__",
        "//pipeline:__pkg__",
    ],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

hypha_test(
    name = "ir_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":ir",
        "@com_google_absl//absl/strings",
    ],
)
