# The text form of SSA: the printer, and the parser that tests use.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "text",
    srcs = [
        "parser.cc",
        "printer.cc",
        "types.cc",
        "types.h",
        "words.h",
    ],
    hdrs = [
        "parser.h",
        "printer.h",
    ],
    visibility = ["//:internal"],
    deps = [
        "//abstract",
        "//ir",
        "//ir/text",
        "//ops",
        "//pipeline/ssa",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "text_test",
    srcs = ["text_test.cc"],
    deps = [
        ":text",
        "//ops",
        "@com_google_absl//absl/strings",
    ],
)
