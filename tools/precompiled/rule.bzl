"""Precompiles a header, which Bazel's own C++ rules cannot do."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")

visibility("private")

def _precompile(context):
    # A compiler that is told to include NAME.h takes NAME.h.gch instead.
    output = context.actions.declare_file(context.label.name + ".h.gch")
    headers = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in context.attr.deps],
    )
    toolchain = find_cpp_toolchain(context)
    features = cc_common.configure_features(
        ctx = context,
        cc_toolchain = toolchain,
        requested_features = context.features,
        unsupported_features = context.disabled_features,
    )
    options = context.fragments.cpp.copts + context.fragments.cpp.cxxopts + context.attr.copts
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        source_file = context.file.header.path,
        output_file = output.path,
        user_compile_flags = options + ["-xc++-header"],
        include_directories = headers.includes,
        quote_include_directories = headers.quote_includes,
        system_include_directories = headers.system_includes,
        preprocessor_defines = headers.defines,
        use_pic = True,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}
    context.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        inputs = depset(transitive = [headers.headers, toolchain.all_files]),
        outputs = [output],
        mnemonic = "CppPrecompile",
        use_default_shell_env = True,
    )
    files = depset([output])
    return [
        DefaultInfo(files = files),
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = files)),
    ]

precompiled_header = rule(
    _precompile,
    attrs = {
        "copts": attr.string_list(doc = "Those of the targets that use it, exactly."),
        "deps": attr.label_list(providers = [CcInfo], doc = "These hold `header` and all it includes."),
        "header": attr.label(allow_single_file = [".h"]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
