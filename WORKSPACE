workspace(name = "hypha")

load("//tools:deps.bzl", "hypha_dependencies")

hypha_dependencies()
