# compile_graph for machines that have no build environment.

load("@rules_shell//shell:sh_test.bzl", "sh_test")
load(":archive.bzl", "release_archive")

release_archive(
    name = "hypha",
    examples = ["//examples:programs"],
    # It compiles everything again, for any processor.
    tags = ["manual"],
    tool = "//tools:compile_graph",
)

release_archive(
    name = "host_archive",
    testonly = True,
    examples = ["//examples:programs"],
    portable = False,
    tags = ["packed"],
    tool = "//tools:compile_graph",
)

sh_test(
    name = "archive_test",
    size = "small",
    srcs = ["archive_test.sh"],
    args = ["$(rootpath :host_archive)"],
    data = [":host_archive"],
    tags = ["packed"],
)
