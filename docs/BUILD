filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = [
        "//:internal",
        "//tools/python:__pkg__",
    ],
)

exports_files(
    ["accuracy.md"],
    visibility = ["//:internal"],
)
