"""Rules that compile and test models. docs/bazel.md shows them in use."""

_EXTENSIONS = {
    "analysis": ".analysis.txt",
    "dot": ".dot",
    "ir": ".anf",
    "mindir": ".mindir",
    "onnx": ".onnx",
    "signature": ".signature.txt",
    "source": ".anf",
}

_MODEL_ATTRIBUTES = {
    "data": attr.label_list(allow_files = True),
    "flags": attr.string_list(),
    "inputs": attr.string_dict(),
    "src": attr.label(allow_single_file = True, mandatory = True),
}

def _is_file(spec):
    return spec.lower().endswith(".npy")

def _with_files(data, specs):
    """Returns `data` and the labels among `specs`, each once."""
    labels = data + [spec for spec in specs if _is_file(spec)]
    return {native.package_relative_label(label): None for label in labels}.keys()

def _resolve(context, spec, location):
    if not _is_file(spec):
        return spec
    return context.expand_location("$(%s %s)" % (location, spec), context.attr.data)

def _arguments(context, location):
    inputs = context.attr.inputs.items()
    return ["%s=%s" % (name, _resolve(context, spec, location)) for name, spec in inputs] + context.attr.flags

def _compile_graph_impl(context):
    output = context.outputs.out
    context.actions.run(
        executable = context.executable._tool,
        arguments = [context.file.src.path] + _arguments(context, "execpath") +
                    ["--emit=" + context.attr.emit, "--output=" + output.path],
        inputs = [context.file.src] + context.files.data,
        outputs = [output],
        mnemonic = "CompileGraph",
        progress_message = "Compiling graph %{label}",
    )
    return [DefaultInfo(files = depset([output]), runfiles = context.runfiles([output]))]

_compile_graph = rule(
    _compile_graph_impl,
    attrs = _MODEL_ATTRIBUTES | {
        "emit": attr.string(),
        "out": attr.output(),
        # In the target's configuration, so that a workspace that links Hypha compiles it once.
        "_tool": attr.label(default = "//tools:compile_graph", cfg = "target", executable = True),
    },
)

def compile_graph(name, src, inputs = {}, emit = "ir", out = None, data = [], **kwargs):
    """Compiles a model as a build action, so that a type or shape error fails the build.

    Args:
      name: The target's name.
      src: An .anf, .onnx or .mindir file.
      inputs: For the name of an input or a weight: a type, a literal, or the label of a .npy file.
      emit: What to write: ir, signature, source, analysis, dot, onnx or mindir.
      out: The file to write. By default it is `name` with an extension that suits `emit`.
      data: Other files that `src` needs, such as weights that are stored apart.
      **kwargs: `flags`, a list of other flags for the tool, and Bazel's common attributes.
    """
    if emit not in _EXTENSIONS:
        fail("emit must be one of %s, not %r" % (", ".join(_EXTENSIONS.keys()), emit))
    _compile_graph(
        name = name,
        src = src,
        inputs = inputs,
        emit = emit,
        out = out or name + _EXTENSIONS[emit],
        data = _with_files(data, inputs.values()),
        **kwargs
    )

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def _graph_test_impl(context):
    tool = context.executable._tool
    command = [
        "./" + tool.short_path,
        context.attr.type,
        _resolve(context, context.attr.result, "rootpath"),
        context.file.src.short_path,
    ] + _arguments(context, "rootpath")
    script = context.actions.declare_file(context.label.name + ".sh")
    text = "#!/bin/sh\nexec %s\n" % " ".join([_quote(word) for word in command])
    context.actions.write(script, text, is_executable = True)
    runfiles = context.runfiles([tool, context.file.src] + context.files.data)
    runfiles = runfiles.merge(context.attr._tool[DefaultInfo].default_runfiles)
    return [DefaultInfo(executable = script, runfiles = runfiles)]

_graph_test = rule(
    _graph_test_impl,
    attrs = _MODEL_ATTRIBUTES | {
        "result": attr.string(),
        "type": attr.string(),
        "_tool": attr.label(default = "//tools:check_graph", cfg = "target", executable = True),
    },
    test = True,
)

def graph_test(name, src, inputs = {}, type = "", result = "", data = [], size = "small", **kwargs):
    """Checks a model's result type, or runs it and checks its result.

    Args:
      name: The test's name.
      src: An .anf, .onnx or .mindir file.
      inputs: As for `compile_graph`.
      type: The result type that analysis must give.
      result: What a run must give, within rounding: a literal, or the label of a .npy file.
      data: As for `compile_graph`.
      size: The test's size.
      **kwargs: `flags`, as for `compile_graph`, and Bazel's common attributes.
    """
    if not type and not result:
        fail("graph_test needs a type or a result to check")
    _graph_test(
        name = name,
        src = src,
        inputs = inputs,
        type = type,
        result = result,
        data = _with_files(data, inputs.values() + [result]),
        size = size,
        **kwargs
    )
