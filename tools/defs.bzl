"""Rules that compile, embed and test models. docs/bazel.md shows them in use."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":embed.bzl", "embedding")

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

def _absolute(spec):
    return str(native.package_relative_label(spec)) if _is_file(spec) else spec

# Bazel's own expansion of a location would quote a path that has a space, as if for a shell.
def _resolve(context, spec, location):
    if not _is_file(spec):
        return spec
    (target,) = [target for target in context.attr.data if str(target.label) == spec]
    (file,) = target[DefaultInfo].files.to_list()
    return getattr(file, location)

def _arguments(context, location):
    inputs = context.attr.inputs.items()
    return ["%s=%s" % (name, _resolve(context, spec, location)) for name, spec in inputs] + context.attr.flags

def _compile_graph_impl(context):
    output = context.outputs.out
    context.actions.run(
        executable = context.executable._tool,
        arguments = [context.file.src.path] + _arguments(context, "path") +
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
        inputs = {key: _absolute(spec) for key, spec in inputs.items()},
        emit = emit,
        out = out or name + _EXTENSIONS[emit],
        data = _with_files(data, inputs.values()),
        **kwargs
    )

def embed_graph(name, src, function, emit = None, inputs = {}, data = [], flags = [], **kwargs):
    """A cc_library that holds a model, which has been compiled and so checked.

    Args:
      name: The target's name. Its header is `name` with `.h`.
      src: An .anf, .onnx or .mindir file.
      function: The C++ name, with a namespace, of the function that gives the `hypha::Module`.
      emit: The form in which it is kept: ir, onnx or mindir. By default, that of `src`.
      inputs: As for `compile_graph`.
      data: As for `compile_graph`.
      flags: As for `compile_graph`.
      **kwargs: Bazel's common attributes.
    """
    extension = str(src).lower().rpartition(".")[2]
    emit = emit or (extension if extension in ("mindir", "onnx") else "ir")
    if emit not in ("ir", "mindir", "onnx"):
        fail("emit must be ir, onnx or mindir, not %r" % emit)
    model = name + ".embedded" + _EXTENSIONS[emit]
    compile_graph(name + "_model", src, inputs, emit, model, data, flags = flags, **kwargs)
    embedding(
        name = name + "_sources",
        function = function,
        header = name + ".h",
        model = model,
        source = name + ".cc",
        **kwargs
    )
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        copts = ["-std=c++20", "-fno-lto"],
        linkstatic = True,
        textual_hdrs = [model],
        deps = [Label("//pipeline")],
        **kwargs
    )

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def _graph_test_impl(context):
    tool = context.executable._tool
    command = [
        "./" + tool.short_path,
        context.attr.type,
        _resolve(context, context.attr.result, "short_path"),
        context.file.src.short_path,
    ] + _arguments(context, "short_path")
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
        inputs = {key: _absolute(spec) for key, spec in inputs.items()},
        type = type,
        result = _absolute(result),
        data = _with_files(data, inputs.values() + [result]),
        size = size,
        **kwargs
    )
