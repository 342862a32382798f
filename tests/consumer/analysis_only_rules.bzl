"""Stand-ins for the C++ and shell rules, which Bazel 9 does not have built in.

They resolve their labels, so that Bazel loads and analyzes all that a target needs. They build nothing.
"""

_LABELS = ["additional_compiler_inputs", "additional_linker_inputs", "data", "deps", "hdrs", "implementation_deps", "srcs", "textual_hdrs"]
_STRINGS = ["copts", "defines", "includes", "linkopts", "local_defines"]

_ATTRIBUTES = (
    {name: attr.label_list(allow_files = True) for name in _LABELS} |
    {name: attr.string_list() for name in _STRINGS} |
    {name: attr.bool() for name in ["alwayslink", "linkshared", "linkstatic"]}
)

def _library_impl(_context):
    return []

def _program_impl(context):
    program = context.actions.declare_file(context.label.name)
    context.actions.write(program, "#!/bin/sh\nexit 1\n", is_executable = True)
    return [DefaultInfo(executable = program)]

def _toolchain_impl(_context):
    return [platform_common.TemplateVariableInfo({"NM": "nm", "OBJCOPY": "objcopy"})]

# With these, //tools/precompiled can be loaded, though not analyzed.
CcInfo = provider("A stand-in that nothing gives.", fields = [])
cc_common = None
find_cc_toolchain = None

def use_cc_toolchain():
    return []

cc_toolchain_alias = rule(_toolchain_impl)
cc_library = rule(_library_impl, attrs = _ATTRIBUTES)
cc_binary = rule(_program_impl, attrs = _ATTRIBUTES, executable = True)
cc_test = rule(_program_impl, attrs = _ATTRIBUTES, test = True)
sh_binary = rule(_program_impl, attrs = _ATTRIBUTES, executable = True)
sh_test = rule(_program_impl, attrs = _ATTRIBUTES, test = True)
