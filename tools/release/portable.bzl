"""Builds what a rule packs for any processor, if the rule's attribute `portable` is true."""

visibility(["//tools/python", "//tools/release"])

_COPT = "//command_line_option:copt"

# The same as --config=portable, which therefore shares its cached actions.
_PORTABLE = "-march=x86-64-v2"

def _portable_impl(settings, attributes):
    copts = settings[_COPT]
    return {_COPT: copts + [_PORTABLE] if attributes.portable and _PORTABLE not in copts else copts}

portable = transition(implementation = _portable_impl, inputs = [_COPT], outputs = [_COPT])
