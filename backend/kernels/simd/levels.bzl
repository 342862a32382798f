"""Compiles the folder level/ for one level of vector instructions."""

load("//tools:cc.bzl", "KERNEL_COPTS", "hypha_library")

visibility("private")

# The library may come as two archives, and the code of either is position-independent. GCC makes
# some constants "unique", and objcopy can make those local only once they are weak.
_SEAL = """
set -- $(SRCS)
weaken=$$($(NM) --defined-only $$1 | sed -n 's/.* u /--weaken-symbol=/p' | sort -u)
$(OBJCOPY) $$weaken $$1 $@
chmod u+w $@
$(OBJCOPY) --remove-section=.group --wildcard --keep-global-symbol='_ZN5hypha7backend2%s*' $@
"""

def _nothing(_):
    return []

bool_flag = rule(_nothing, build_setting = config.bool(flag = True))

def level_library(name, level = None, copts = [], **kwargs):
    """The routines, in the namespace `hypha::backend::LEVEL`."""
    hypha_library(
        name = name,
        srcs = native.glob(["level/*"]),
        # A packet's alignment is dropped when it is a template argument, as in Eigen itself.
        copts = KERNEL_COPTS + ["-Wno-ignored-attributes", "-fno-trapping-math"] + copts,
        local_defines = ["HYPHA_LEVEL=" + (level or name), "EIGEN_NO_DEBUG"],
        visibility = ["//visibility:private"],
        deps = [":interface", "//ops", "@eigen"],
        **kwargs
    )

def sealed_level(name):
    """The routines for `-march=x86-64-NAME`, with no global symbol outside their namespace.

    A linker keeps one copy of each inline function. If it kept one of these for other callers, an
    older processor would meet instructions that it does not have.

    Args:
      name: The level.
    """
    level_library(
        name = name + "_unsealed",
        level = name,
        copts = ["-march=x86-64-" + name, "-fPIC", "-fno-lto"],
        tags = ["manual"],
    )
    native.genrule(
        name = name + "_archive",
        srcs = [name + "_unsealed"],
        outs = ["lib%s_sealed.a" % name],
        cmd = _SEAL % name,
        tags = ["manual"],
        toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
        visibility = ["//visibility:private"],
    )
    hypha_library(
        name = name,
        srcs = [name + "_archive"],
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
