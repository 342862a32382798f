"""The rule behind the release archive."""

visibility("private")

_COPT = "//command_line_option:copt"

# The same as --config=portable, which therefore shares its cached actions.
_PORTABLE = "-march=x86-64-v2"

def _portable_impl(settings, attributes):
    copts = settings[_COPT]
    return {_COPT: copts + [_PORTABLE] if attributes.portable and _PORTABLE not in copts else copts}

_portable = transition(implementation = _portable_impl, inputs = [_COPT], outputs = [_COPT])

def _release_archive_impl(context):
    tool = context.executable.tool
    archive = context.actions.declare_file(context.label.name + ".tar.gz")
    context.actions.run(
        executable = context.executable._pack,
        arguments = [archive.path, tool.path] + [file.path for file in context.files.examples],
        inputs = [tool] + context.files.examples,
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
        "examples": attr.label_list(allow_files = True),
        "portable": attr.bool(default = True),
        "tool": attr.label(cfg = _portable, executable = True),
        "_pack": attr.label(default = ":pack", allow_single_file = True, cfg = "exec", executable = True),
    },
)
