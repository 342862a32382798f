"""Registers no Java toolchain."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
