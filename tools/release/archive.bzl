"""The rule behind the release archive."""

visibility("private")

_COPT = "//command_line_option:copt"

# The same as --config=portable, which therefore shares its cached actions.
_PORTABLE = "-march=x86-64-v2"

def _portable_impl(settings, attributes):
    copts = settings[_COPT]
    return {_COPT: copts + [_PORTABLE] if attributes.portable and _PORTABLE not in copts else copts}

_portable = transition(implementation = _portable_impl, inputs = [_COPT], outputs = [_COPT])

_HeadersInfo = provider("The headers of ours that a user of a library can include.", fields = ["files"])

def _headers_impl(target, context):
    if target.label.workspace_name != Label(":archive.bzl").workspace_name:
        return [_HeadersInfo(files = depset())]
    exported = [dep[_HeadersInfo].files for dep in context.rule.attr.deps]
    return [_HeadersInfo(files = depset(context.rule.files.hdrs, transitive = exported))]

_headers = aspect(_headers_impl, attr_aspects = ["deps"])

def _release_archive_impl(context):
    tool = context.executable.tool
    archive = context.actions.declare_file(context.label.name + ".tar.gz")
    inputs = [tool, context.file.library, context.file._cmake_config]
    inputs += context.attr.api[_HeadersInfo].files.to_list() + context.files.examples
    context.actions.run(
        executable = context.executable._pack,
        arguments = [file.path for file in [archive] + inputs],
        inputs = inputs,
        outputs = [archive],
        # It reads the libraries of the pinned environment, which are not inputs.
        execution_requirements = {"no-remote": "1"},
        mnemonic = "PackRelease",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]), runfiles = context.runfiles([archive]))]

release_archive = rule(
    _release_archive_impl,
    attrs = {
        "api": attr.label(aspects = [_headers]),
        "library": attr.label(allow_single_file = True, cfg = _portable),
        "_cmake_config": attr.label(default = ":hypha-config.cmake", allow_single_file = True),
        "examples": attr.label_list(allow_files = True),
        "portable": attr.bool(default = True),
        "tool": attr.label(cfg = _portable, executable = True),
        "_pack": attr.label(default = ":pack", allow_single_file = True, cfg = "exec", executable = True),
    },
)
