# The text form: lexer, parser and printer.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "text",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "lexer.h",
            "names.h",
            "parser.h",
            "printer.h",
            "value_parser.h",
        ],
    ),
    hdrs = [
        "lexer.h",
        "names.h",
        "parser.h",
        "printer.h",
        "value_parser.h",
    ],
    visibility = ["//:internal"],
    deps = [
        "//ir",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "text_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":text",
        "//ir",
        "@com_google_absl//absl/strings",
    ],
)
