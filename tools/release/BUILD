# compile_graph and the library, for machines that have no build environment.

load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "hypha_binary")
load(":archive.bzl", "release_archive")

exports_files(
    ["bundle"],
    visibility = ["//tools/python:__pkg__"],
)

hypha_binary(
    name = "libhypha.so",
    linkopts = [
        # Nothing here calls the API, so the linker would otherwise leave all of it out.
        "-Wl,--undefined-glob=_ZN*5hypha*",
        "-Wl,-soname,libhypha.so",
        "-Wl,-rpath,$$ORIGIN/../lib",
    ],
    linkshared = True,
    tags = ["packed"],
    deps = ["//:hypha"],
)

release_archive(
    name = "hypha",
    api = "//:hypha",
    examples = ["//examples:programs"],
    library = ":libhypha.so",
    # It compiles everything again, for any processor.
    tags = ["manual"],
    tool = "//tools:compile_graph",
)

release_archive(
    name = "host_archive",
    testonly = True,
    api = "//:hypha",
    examples = ["//examples:programs"],
    library = ":libhypha.so",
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

sh_test(
    name = "library_test",
    size = "small",
    srcs = ["library_test.sh"],
    args = ["$(rootpath :host_archive)"],
    data = [":host_archive"],
    tags = ["packed"],
)
