"""Declares no Java runtime."""

def local_java_repository(**_kwargs):
    pass
