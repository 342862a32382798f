# Programs to read and run. //tests:docs_test checks what the docs show of them.

load("//tools:cc.bzl", "hypha_binary", "hypha_test")
load("//tools:defs.bzl", "compile_graph", "embed_graph", "graph_test")

filegroup(
    name = "programs",
    srcs = glob(["*.anf"]) + [
        "CMakeLists.txt",
        "embed.cc",
    ],
    visibility = [
        "//tests:__pkg__",
        "//tools/python:__pkg__",
        "//tools/release:__pkg__",
    ],
)

filegroup(
    name = "python",
    srcs = glob(["python/*.py"]),
    visibility = ["//tools/python:__pkg__"],
)

filegroup(
    name = "samples",
    testonly = True,
    srcs = glob(["*"]) + [
        ":custom_primitive",
        ":embed",
    ],
    visibility = ["//tests:__pkg__"],
)

hypha_binary(
    name = "embed",
    srcs = ["embed.cc"],
    data = ["dense.anf"],
    deps = [
        "//:hypha",
        "@com_google_absl//absl/status",
    ],
)

hypha_binary(
    name = "custom_primitive",
    srcs = ["custom_primitive.cc"],
    deps = [
        "//:hypha",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

compile_graph(
    name = "dense_8",
    src = "dense.anf",
    inputs = {"x": "f32[8,3]"},
)

graph_test(
    name = "dense_test",
    src = ":dense_8",
    type = "f32[8,2]",
)

compile_graph(
    name = "dense_gradient",
    src = "dense.anf",
    emit = "onnx",
    flags = ["--grad=weights"],
)

graph_test(
    name = "dense_gradient_test",
    src = ":dense_gradient",
    type = "(f32[N,2], f32[3,2], f32[2])",
)

embed_graph(
    name = "dense_model",
    src = "dense.anf",
    function = "models::Dense",
)

embed_graph(
    name = "dense_gradient_model",
    src = ":dense_gradient",
    emit = "onnx",
    function = "models::DenseGradient",
)

hypha_test(
    name = "embedded_test",
    srcs = ["embedded_test.cc"],
    deps = [
        ":dense_gradient_model",
        ":dense_model",
        "//:hypha",
    ],
)

# In closed form the derivatives are d = 1 / (1 - e cos x) and -e sin x d^3.
graph_test(
    name = "kepler_test",
    src = "kepler.anf",
    inputs = {
        "e": "0.5",
        "m": "1.0",
    },
    result = "(1.4987011335, 1.0373620219, -0.5567130327)",
)

# For the loss sum((w . x)^2), the Hessian is 2 X'X, and an example's gradient is 2 (w . x) x.
graph_test(
    name = "jacobian_test",
    src = "jacobian.anf",
    inputs = {
        "examples": "f64[3,2]{1, 0, 1, 1, 2, -1}",
        "w": "f64[2]{1, 3}",
    },
    result = "(f64[2,2]{12, -2, -2, 4}, f64[3,2]{2, 0, 8, 8, -4, 2})",
)

hypha_test(
    name = "classifier_test",
    srcs = ["classifier_test.cc"],
    data = ["classifier.anf"],
    deps = ["//:hypha"],
)
