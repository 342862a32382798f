# Tests of the whole product. Unit tests sit beside their code.

load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "hypha_test")

hypha_test(
    name = "file_test",
    size = "medium",
    srcs = [
        "case_file.cc",
        "case_file.h",
        "file_test.cc",
    ],
    args = ["tests/cases"],
    data = glob(["cases/**"]),
    deps = [
        "//:hypha",
        "//backend",
        "//backend/kernels",
        "//backend/reference",
        "//backend/runtime",
        "//ir",
        "//ops",
        "//tools/cli",
        "@com_google_absl//absl/strings",
    ],
)

sh_test(
    name = "compile_graph_test",
    size = "small",
    srcs = ["compile_graph_test.sh"],
    args = ["$(rootpath //tools:compile_graph)"],
    data = ["//tools:compile_graph"],
)

# file_test and docs_test must fail when they should.
sh_test(
    name = "runners_test",
    size = "small",
    srcs = ["runners_test.sh"],
    data = [
        "docs_test.sh",
        ":file_test",
    ],
)

sh_test(
    name = "docs_test",
    size = "small",
    srcs = ["docs_test.sh"],
    args = [
        "$(rootpath //:README.md)",
        "$(rootpaths //docs:pages)",
    ],
    data = [
        "//:README.md",
        "//docs:pages",
        "//examples:samples",
        "//tools:compile_graph",
    ] + glob(["cases/**"]),
)

hypha_test(
    name = "limits_test",
    size = "medium",
    srcs = [
        "limits_test.cc",
        "onnx_models.h",
    ],
    deps = [
        "//ir/onnx:proto",
        "//tools/cli",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "stored_types_test",
    srcs = ["stored_types_test.cc"],
    args = ["tests/cases/mindspore"],
    data = glob(["cases/mindspore/*.mindir"]),
    deps = [
        "//:hypha",
        "//ir",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "mindir_test",
    srcs = [
        "case_file.cc",
        "case_file.h",
        "mindir_test.cc",
    ],
    data = [
        "cases/gradients/branch_inside_loop.anf",
        "//examples:programs",
    ] + glob(["cases/mindspore/*"]),
    deps = [
        "//:hypha",
        "//ir",
        "//ir/text",
        "//pipeline/formats/mindir",
        "//tools/cli",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "mindir_rules_test",
    srcs = ["mindir_rules_test.cc"],
    data = glob(["cases/mindspore/*"]),
    deps = [
        "//ir",
        "//ir/mindir:reader",
        "//ops/composite",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "onnx_reader_test",
    srcs = [
        "onnx_models.h",
        "onnx_reader_test.cc",
    ],
    data = glob(["cases/onnx/*"]),
    deps = [
        "//:hypha",
        "//ir",
        "//ir/onnx:proto",
        "//ir/onnx:reader",
        "//ops/composite",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "onnx_writer_test",
    srcs = [
        "case_file.cc",
        "case_file.h",
        "onnx_writer_test.cc",
    ],
    data = glob(["cases/onnx/*"]),
    deps = [
        "//:hypha",
        "//ir",
        "//ir/onnx:proto",
        "//ir/onnx:writer",
        "//pipeline/formats/onnx",
        "//tools/cli",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
