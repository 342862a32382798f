filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = ["//:internal"],
)
