# The ONNX format. docs/onnx.md describes what is supported.

load("//tools:cc.bzl", "hypha_library", "hypha_proto_library")

hypha_proto_library(
    name = "proto",
    src = "onnx.proto",
    lite = True,
    visibility = ["//:internal"],
)

# What reading and writing share.
hypha_library(
    name = "common",
    hdrs = ["dtypes.h"],
    visibility = ["//:internal"],
    deps = ["//ir"],
)
