"""Repositories for the Python environments that the package is built and tested with."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(["nanobind-LICENSE", "patchelf", "python"])

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob(["include/**/*.h", "nanobind/include/**", "nanobind/ext/robin_map/include/**"]),
    copts = ["-std=c++20", "-Os", "-fvisibility=hidden", "-fno-strict-aliasing"],
    defines = {defines},
    includes = ["include", "nanobind/include", "nanobind/ext/robin_map/include"],
    linkstatic = True,
    textual_hdrs = glob(["nanobind/src/*"]),
)
"""

def _prefix(context, specification):
    context.watch(specification)
    made = context.execute([context.path(Label("//tools:environment")), specification], timeout = 3600)
    if made.return_code != 0:
        fail(made.stderr)
    return made.stdout.strip()

def _environment(context):
    prefix = _prefix(context, context.path(context.attr.specification))
    tools = _prefix(context, context.path(Label(":environment.yml")))
    packages = tools + "/lib/python3.12/site-packages"
    context.symlink(packages + "/nanobind", "nanobind")
    context.symlink(packages + "/nanobind-2.12.0.dist-info/licenses/LICENSE", "nanobind-LICENSE")
    context.symlink(tools + "/bin/patchelf", "patchelf")
    context.symlink("%s/include/python%s" % (prefix, context.attr.version), "include")

    # Python finds its library from the path that it was started by, so a link would not do.
    context.file("python", '#!/bin/sh\nexec "%s/bin/python" "$@"\n' % prefix)
    context.file("BUILD", _BUILD.format(defines = context.attr.defines))

_python = repository_rule(
    _environment,
    attrs = {
        "defines": attr.string_list(),
        "specification": attr.label(),
        "version": attr.string(),
    },
)

# buildifier: disable=unnamed-macro
def python_environments():
    """Declares @python_311, and @python_312, whose extension module also serves later versions."""
    _python(name = "python_311", specification = Label(":environment_311.yml"), version = "3.11")
    _python(
        name = "python_312",
        defines = ["Py_LIMITED_API=0x030C0000"],
        specification = Label(":environment.yml"),
        version = "3.12",
    )

python = module_extension(lambda _: python_environments())
