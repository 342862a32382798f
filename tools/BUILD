# The command line, the rules for users of Hypha, and the tools that build and check it.

load(":cc.bzl", "hypha_binary")

exports_files(
    ["environment"],
    visibility = ["//tools/python:__pkg__"],
)

hypha_binary(
    name = "compile_graph",
    srcs = ["compile_graph.cc"],
    # Where the release archive keeps its libraries.
    linkopts = ["-Wl,-rpath,$$ORIGIN/../lib"],
    visibility = ["//visibility:public"],
    deps = [
        "//tools/cli",
        "@com_github_google_glog//:glog",
    ],
)

hypha_binary(
    name = "check_graph",
    srcs = ["check_graph.cc"],
    deps = [
        "//:hypha",
        "//tools/cli",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)
