# A workspace that uses Hypha from outside. `run` copies it, with the examples, and builds it.

load("@hypha//tools:defs.bzl", "compile_graph", "embed_graph", "graph_test")
load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_test(
    name = "embed",
    srcs = ["embed.cc"],
    args = ["dense.anf"],
    data = ["dense.anf"],
    deps = [
        "@com_google_absl//absl/status",
        "@hypha",
    ],
)

cc_test(
    name = "analyze",
    srcs = ["analyze.cc"],
    data = ["dense.anf"],
    deps = ["@hypha//pipeline"],
)

compile_graph(
    name = "dense_8",
    src = "dense.anf",
    inputs = {"x": "f32[8,3]"},
)

graph_test(
    name = "type_test",
    src = ":dense_8",
    type = "f32[8,2]",
)

graph_test(
    name = "result_test",
    src = "dense.anf",
    inputs = {"x": "zeros.npy"},
    result = "f32[1,2]{0.731059, 0.268941}",
)

genrule(
    name = "spaced_files",
    srcs = [
        "dense.anf",
        "zeros.npy",
    ],
    outs = [
        "a folder/a model.anf",
        "a folder/an input.npy",
    ],
    cmd = "cp dense.anf '$(RULEDIR)/a folder/a model.anf'; cp zeros.npy '$(RULEDIR)/a folder/an input.npy'",
)

graph_test(
    name = "spaces_test",
    src = "a folder/a model.anf",
    inputs = {"x": "a folder/an input.npy"},
    result = "f32[1,2]{0.731059, 0.268941}",
)

embed_graph(
    name = "a folder/model",
    src = "a folder/a model.anf",
    emit = "onnx",
    function = "consumer::Model",
    inputs = {"x": "a folder/an input.npy"},
)

cc_test(
    name = "embedded",
    srcs = ["embedded.cc"],
    deps = ["a folder/model"],
)

# Each of these must fail.

compile_graph(
    name = "wrong_shape",
    src = "dense.anf",
    inputs = {"x": "f32[8,4]"},
    tags = ["manual"],
)

graph_test(
    name = "wrong_type",
    src = "dense.anf",
    tags = ["manual"],
    type = "f32[N,3]",
)

graph_test(
    name = "wrong_result",
    src = "dense.anf",
    inputs = {"x": "zeros.npy"},
    result = "f32[1,2]{0.5, 0.5}",
    tags = ["manual"],
)

cc_library(
    name = "private",
    tags = ["manual"],
    deps = ["@hypha//backend"],
)

cc_library(
    name = "private_header",
    srcs = ["private_header.cc"],
    tags = ["manual"],
    deps = ["@hypha"],
)
