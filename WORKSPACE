workspace(name = "hypha")

load("//tools:deps.bzl", "hypha_dependencies")

hypha_dependencies()

local_repository(
    name = "rules_shell",
    path = "tools/offline/rules_shell",
)
