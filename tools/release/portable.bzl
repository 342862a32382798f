"""Builds what a rule packs for any processor, if the rule's attribute `portable` is true."""

visibility(["//tools/python", "//tools/release"])

_COPT = "//command_line_option:copt"
_ONE_LEVEL = "//backend/kernels/simd:one_level"

# The same as --config=portable, which therefore shares its cached actions.
_PORTABLE = "-march=x86-64-v2"

def _portable_impl(settings, attributes):
    if not attributes.portable or _PORTABLE in settings[_COPT]:
        return settings
    return {_COPT: settings[_COPT] + [_PORTABLE], _ONE_LEVEL: False}

portable = transition(
    implementation = _portable_impl,
    inputs = [_COPT, _ONE_LEVEL],
    outputs = [_COPT, _ONE_LEVEL],
)
