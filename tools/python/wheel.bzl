"""The rule that packs the Python package as a wheel."""

load("//tools/release:portable.bzl", "portable")

visibility("private")

# The wheel has an extension module for 3.11, and one of the stable ABI for every later version.
_NAME = "hypha-0.1.0-cp311-abi3-manylinux_2_34_x86_64.whl"

def _wheel_impl(context):
    wheel = context.actions.declare_file("%s/%s" % (context.label.name, _NAME))
    tools = context.files._tools
    contents = context.files.binaries + context.files.srcs
    context.actions.run(
        executable = context.file._python,
        arguments = ["-B"] + [file.path for file in tools + [wheel] + contents],
        inputs = tools + contents,
        outputs = [wheel],
        # It reads the libraries of the pinned environment, which are not inputs.
        execution_requirements = {"no-remote": "1"},
        mnemonic = "PackWheel",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([wheel]), runfiles = context.runfiles([wheel]))]

wheel = rule(
    _wheel_impl,
    attrs = {
        "binaries": attr.label_list(allow_files = True, cfg = portable),
        "portable": attr.bool(default = True),
        "srcs": attr.label_list(allow_files = True),
        "_python": attr.label(default = "@python_312//:python", allow_single_file = True),
        # The script, and then its first arguments.
        "_tools": attr.label_list(
            allow_files = True,
            default = [
                ":pack_wheel.py",
                "//:pyproject.toml",
                "//tools/release:bundle",
                "@python_312//:patchelf",
                "@python_312//:nanobind-LICENSE",
            ],
        ),
    },
)
