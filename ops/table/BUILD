# The table of primitives in the docs.

load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "hypha_binary")

hypha_binary(
    name = "print_table",
    srcs = ["print_table.cc"],
    deps = [
        "//ir",
        "//ops",
        "@com_google_absl//absl/strings",
    ],
)

sh_test(
    name = "table_test",
    size = "small",
    srcs = ["table_test.sh"],
    args = ["$(rootpath :print_table)"],
    data = [
        ":print_table",
        "//docs:pages",
    ],
)
