# The virtual machine, and the compiler of SSA modules to its code.

load("//tools:cc.bzl", "hypha_library")

hypha_library(
    name = "vm",
    srcs = [
        "assembler.cc",
        "assembler.h",
        "backtrace.cc",
        "backtrace.h",
        "calls.cc",
        "calls.h",
        "compiler.cc",
        "elements.cc",
        "elements.h",
        "function_emitter.cc",
        "function_emitter.h",
        "groups.cc",
        "groups.h",
        "machine.cc",
        "registers.h",
        "scalars.cc",
        "scalars.h",
        "size_uses.cc",
        "size_uses.h",
    ],
    hdrs = [
        "code.h",
        "compiler.h",
        "machine.h",
    ],
    copts = [
        # A product and a sum are rounded apart, as they are when they are folded.
        "-ffp-contract=off",
        # A register's two words would be written through a vector, which takes longer.
        "-fno-tree-slp-vectorize",
        "-fno-stack-protector",
    ],
    visibility = ["//backend:__pkg__"],
    deps = [
        "//backend/kernels:loops",
        "//backend/kernels:primitives",
        "//backend/runtime",
        "//ir",
        "//ir/text",
        "//ops",
        "//pipeline/ssa",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
