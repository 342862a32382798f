"""Translates Python functions to Hypha's language. docs/python_internals.md is the guide."""
