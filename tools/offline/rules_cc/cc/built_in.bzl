"""Gives other names to what is built into Bazel, since a file that defines a name hides the built-in."""

built_in_cc_common = cc_common
BuiltInCcInfo = CcInfo
