filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = ["//:internal"],
)

exports_files(
    ["accuracy.md"],
    visibility = ["//:internal"],
)
