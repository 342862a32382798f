"""The rule behind the release archive."""

load(":portable.bzl", "portable")

visibility("private")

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
    inputs = [context.file._bundle, tool, context.file.library, context.file._cmake_config]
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
        "library": attr.label(allow_single_file = True, cfg = portable),
        "_bundle": attr.label(default = ":bundle", allow_single_file = True),
        "_cmake_config": attr.label(default = ":hypha-config.cmake", allow_single_file = True),
        "examples": attr.label_list(allow_files = True),
        "portable": attr.bool(default = True),
        "tool": attr.label(cfg = portable, executable = True),
        "_pack": attr.label(default = ":pack", allow_single_file = True, cfg = "exec", executable = True),
    },
)
