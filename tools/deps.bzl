"""The libraries that Hypha needs, for the WORKSPACE file of Hypha and of its users."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":libraries.bzl", "abseil", "eigen", "glog", "googletest", "protobuf")

def hypha_dependencies():
    """Declares each library that the workspace has not declared already.

    They come from the environment that Hypha's `tools/bazel` makes.
    """
    maybe(abseil, name = "com_google_absl")
    maybe(eigen, name = "eigen")
    maybe(glog, name = "com_github_google_glog")
    maybe(googletest, name = "com_google_googletest")
    maybe(protobuf, name = "com_google_protobuf")
