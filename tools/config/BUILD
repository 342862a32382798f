# The conditions that ../cc.bzl selects on.

config_setting(
    name = "fastbuild",
    values = {"compilation_mode": "fastbuild"},
    visibility = ["//:__subpackages__"],
)

config_setting(
    name = "precompiled_headers",
    define_values = {"hypha_precompiled_headers": "true"},
    visibility = ["//:__subpackages__"],
)
