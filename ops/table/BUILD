# The tables of primitives, and of MindSpore's and ONNX's operators, in the docs.

load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "hypha_binary")

hypha_binary(
    name = "print_table",
    srcs = ["print_table.cc"],
    deps = [
        "//ir",
        "//ops",
        "//ops/composite",
        "@com_google_absl//absl/strings",
    ],
)

sh_test(
    name = "table_test",
    size = "small",
    srcs = ["table_test.sh"],
    args = [
        "$(rootpath :print_table)",
        "docs/primitives.md",
    ],
    data = [
        ":print_table",
        "//docs:pages",
    ],
)

hypha_binary(
    name = "print_mindspore_table",
    srcs = ["print_mindspore_table.cc"],
    deps = [
        "//ir/mindir:reader",
        "//ops/composite",
        "@com_google_absl//absl/strings",
    ],
)

sh_test(
    name = "mindspore_table_test",
    size = "small",
    srcs = ["table_test.sh"],
    args = [
        "$(rootpath :print_mindspore_table)",
        "docs/mindir_operators.md",
    ],
    data = [
        ":print_mindspore_table",
        "//docs:pages",
    ],
)

hypha_binary(
    name = "print_onnx_table",
    srcs = ["print_onnx_table.cc"],
    deps = [
        "//ops/composite",
        "@com_google_absl//absl/strings",
    ],
)

sh_test(
    name = "onnx_table_test",
    size = "small",
    srcs = ["table_test.sh"],
    args = [
        "$(rootpath :print_onnx_table)",
        "docs/onnx_operators.md",
    ],
    data = [
        ":print_onnx_table",
        "//docs:pages",
    ],
)
