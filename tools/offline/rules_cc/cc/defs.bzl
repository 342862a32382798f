"""The C++ rules that are built into Bazel, under the names of rules_cc."""

load(":built_in.bzl", "BuiltInCcInfo", "built_in_cc_common")

CcInfo = BuiltInCcInfo
cc_common = built_in_cc_common
cc_binary = native.cc_binary
cc_library = native.cc_library
cc_test = native.cc_test
cc_toolchain = native.cc_toolchain
cc_toolchain_suite = native.cc_toolchain_suite
