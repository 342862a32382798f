# Abstract values and their lattice.

load("//tools:cc.bzl", "hypha_library", "hypha_test")

hypha_library(
    name = "abstract",
    srcs = [
        "elements.cc",
        "intern.cc",
        "lattice.cc",
        "store.h",
        "value.cc",
    ],
    hdrs = [
        "elements.h",
        "lattice.h",
        "persistent_map.h",
        "stable_vector.h",
        "value.h",
    ],
    visibility = [
        "//:__pkg__",
        "//ops:__subpackages__",
        "//pipeline:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//ir",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
)

hypha_test(
    name = "lattice_test",
    srcs = ["lattice_test.cc"],
    deps = [
        ":abstract",
        "//ir",
        "//ir/text",
    ],
)
