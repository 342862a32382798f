# All of compile_graph but its main function. It sees only the public API: //:internal leaves it out.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "cli",
    srcs = [
        "command_line.cc",
        "flags.cc",
        "hints.cc",
        "hints.h",
        "job.cc",
        "json_report.cc",
        "json_report.h",
        "matches.cc",
        "output_files.cc",
        "output_files.h",
        "random.cc",
        "random.h",
        "request.cc",
        "text_report.cc",
        "text_report.h",
    ],
    hdrs = [
        "command_line.h",
        "flags.h",
        "job.h",
        "matches.h",
        "request.h",
    ],
    # Little of a run is spent here, so compile time matters more.
    copts = ["-O1"],
    visibility = [
        "//tests:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        "//:hypha",
        "@com_github_google_glog//:glog",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/flags:reflection",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

hypha_test(
    name = "cli_test",
    srcs = ["command_line_test.cc"],
    deps = [
        ":cli",
        "//:hypha",
    ],
)
