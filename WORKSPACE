workspace(name = "hypha")

load("//tools:deps.bzl", "hypha_dependencies")
load("//tools/python:environments.bzl", "python_environments")

hypha_dependencies()

python_environments()

local_repository(
    name = "rules_shell",
    path = "tools/offline/rules_shell",
)
