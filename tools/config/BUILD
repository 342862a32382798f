# The conditions that ../cc.bzl selects on.

config_setting(
    name = "fastbuild",
    values = {"compilation_mode": "fastbuild"},
    visibility = ["//:__subpackages__"],
)
