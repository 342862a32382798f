"""C++ rules for Hypha's own targets.

The flags are here and not in .bazelrc so that they also hold inside another workspace.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

visibility("//...")

COPTS = [
    "-std=c++20",
    "-fno-exceptions",
    "-fno-math-errno",
    "-fno-semantic-interposition",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-Wno-sign-compare",
    "-Wno-unused-parameter",
] + select({
    # Bazel's default mode does not optimize, which would make Hypha many times slower.
    Label("//tools/config:fastbuild"): ["-O2"],
    "//conditions:default": [],
})

# Test code takes longer to optimize than to run.
_TEST_COPTS = ["-O0", "-U_FORTIFY_SOURCE"]

# For the `copts` of a library whose loops are where a program spends its time.
KERNEL_COPTS = ["-O3", "-fno-stack-protector", "-fomit-frame-pointer"]

# For each header in //tools/precompiled, the flags that a target must add to COPTS to use it.
PRECOMPILED_COPTS = {"kernels": KERNEL_COPTS, "libraries": [], "tests": _TEST_COPTS}

def _with_precompiled_header(copts, srcs):
    """Returns a target's whole `copts`, and a list of the precompiled header that they name."""
    names = [name for name, own in PRECOMPILED_COPTS.items() if own == copts]
    if not names or not srcs:
        return COPTS + copts, []

    def if_used(items):
        return select({Label("//tools/config:precompiled_headers"): items, "//conditions:default": []})

    include = ["-include", "$(BINDIR)/tools/precompiled/%s.h" % names[0], "-Winvalid-pch"]
    return COPTS + copts + if_used(include), if_used([Label("//tools/precompiled:" + names[0])])

def hypha_library(name, srcs = [], copts = [], testonly = False, **kwargs):
    copts, precompiled = _with_precompiled_header((_TEST_COPTS if testonly else []) + copts, srcs)
    cc_library(
        name = name,
        srcs = srcs,
        additional_compiler_inputs = precompiled,
        copts = copts,
        linkstatic = True,
        testonly = testonly,
        **kwargs
    )

def hypha_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = COPTS + copts, **kwargs)

def hypha_test(name, srcs = [], copts = [], deps = [], size = "small", **kwargs):
    """A cc_test that links GoogleTest, GoogleMock and, unless it has its own, their main."""
    copts, precompiled = _with_precompiled_header(_TEST_COPTS + copts, srcs)
    cc_test(
        name = name,
        srcs = srcs,
        copts = copts,
        deps = deps + ["@com_google_googletest//:gtest_main"] + precompiled,
        linkstatic = True,
        size = size,
        **kwargs
    )

def _protoc(context):
    source = context.file.src
    root = context.label.workspace_root or "."
    context.actions.run(
        executable = context.executable._protoc,
        arguments = [
            "--proto_path=" + root,
            "--cpp_out=%s/%s" % (context.bin_dir.path, root),
            source.path,
        ],
        inputs = [source],
        outputs = context.outputs.outs,
        mnemonic = "Protoc",
    )

_generate_proto = rule(
    _protoc,
    attrs = {
        "outs": attr.output_list(),
        "src": attr.label(allow_single_file = [".proto"]),
        "_protoc": attr.label(
            default = "@com_google_protobuf//:protoc",
            allow_single_file = True,
            cfg = "exec",
            executable = True,
        ),
    },
)

def hypha_proto_library(name, src, lite = False, **kwargs):
    """The C++ library of one .proto file that imports no other.

    Args:
      name: The library's name.
      src: `NAME.proto`, whose header will be `PACKAGE/NAME.pb.h`.
      lite: Whether the file says `optimize_for = LITE_RUNTIME`.
      **kwargs: Passed to the cc_library.
    """
    stem = src.removesuffix(".proto")
    _generate_proto(name = name + "_sources", src = src, outs = [stem + ".pb.cc", stem + ".pb.h"])
    hypha_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        copts = ["-O1", "-w"],
        deps = ["@com_google_protobuf//:protobuf" + ("_lite" if lite else "")],
        **kwargs
    )
