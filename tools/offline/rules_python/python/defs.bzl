"""Lets `bazel query` load the packages of @bazel_tools that hold Python tests."""

def py_test(**_kwargs):
    pass
