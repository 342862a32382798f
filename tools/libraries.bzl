"""Repository rules that give the pinned environment's libraries their usual labels."""

visibility("private")

_ABSEIL_TARGETS = {
    "algorithm": ["algorithm", "container"],
    "base": ["base", "config", "core_headers", "no_destructor", "nullability", "prefetch"],
    "cleanup": ["cleanup"],
    "container": [
        "btree",
        "fixed_array",
        "flat_hash_map",
        "flat_hash_set",
        "inlined_vector",
        "node_hash_map",
        "node_hash_set",
    ],
    "flags": ["commandlineflag", "config", "flag", "marshalling", "parse", "reflection", "usage"],
    "functional": ["any_invocable", "bind_front", "function_ref", "overload"],
    "hash": ["hash"],
    "memory": ["memory"],
    "numeric": ["bits", "int128"],
    "random": ["bit_gen_ref", "distributions", "random"],
    "status": ["status", "statusor"],
    "strings": ["charset", "cord", "str_format", "string_view", "strings"],
    "synchronization": ["synchronization"],
    "time": ["time"],
    "types": ["span"],
}

# The libraries were built with no sanitizer, and Abseil would change its layouts under one.
_ABSEIL_CONFIG_SUFFIX = """
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
"""

def _prefix(context):
    prefix = context.getenv("HYPHA_ENVIRONMENT")
    if not prefix:
        fail("Build with Hypha's tools/bazel, or declare @%s before hypha_dependencies()." %
             context.name)
    return prefix

def _link_headers(context, paths):
    for path in paths:
        context.symlink("%s/include/%s" % (_prefix(context), path), "include/" + path)

def _cc_library(name, **attributes):
    lines = ["    %s = %s,\n" % item for item in attributes.items()]
    return 'cc_library(\n    name = "%s",\n%s    visibility = ["//visibility:public"],\n)\n' % (
        name,
        "".join(lines),
    )

def _prebuilt(context, name, libraries, include = "include", **attributes):
    """Returns a target with the repository's headers that links these shared libraries."""
    folder = _prefix(context) + "/lib"

    # Each library that a program loads and does not use would add to its start-up time.
    search = ["-Wl,--as-needed", "-L" + folder, "-Wl,-rpath," + folder]
    return _cc_library(
        name,
        hdrs = 'glob(["include/**"])',
        includes = [include],
        linkopts = search + ["-l" + library for library in libraries] + ["-pthread"],
        **attributes
    )

def _abseil(context):
    source = context.path(_prefix(context) + "/include/absl")
    _link_headers(context, ["absl/" + p.basename for p in source.readdir() if p.basename != "base"])
    base = source.get_child("base")
    _link_headers(
        context,
        ["absl/base/" + p.basename for p in base.readdir() if p.basename != "config.h"],
    )
    config = context.read(base.get_child("config.h"))
    context.file("include/absl/base/config.h", config + _ABSEIL_CONFIG_SUFFIX)

    libraries = sorted([
        path.basename.removeprefix("lib").removesuffix(".so")
        for path in context.path(_prefix(context) + "/lib").readdir()
        if path.basename.startswith("libabsl_") and path.basename.endswith(".so")
    ])

    # Without NDEBUG, absl::Mutex refers to code that the libraries do not hold.
    context.file("BUILD", _prebuilt(context, "prebuilt", libraries, defines = ["NDEBUG"]))
    for package, names in _ABSEIL_TARGETS.items():
        targets = [_cc_library(name, deps = ["//:prebuilt"]) for name in names]
        context.file("absl/%s/BUILD" % package, "".join(targets))

def _eigen(context):
    _link_headers(context, ["eigen3"])
    context.file("BUILD", _prebuilt(context, "eigen", [], include = "include/eigen3"))

def _glog(context):
    _link_headers(context, ["gflags", "glog"])
    context.file("BUILD", _prebuilt(context, "glog", ["glog"], defines = ["GLOG_USE_GLOG_EXPORT"]))

def _googletest(context):
    _link_headers(context, ["gmock", "gtest"])
    context.file("BUILD", "".join([
        _prebuilt(context, "gtest", ["gmock", "gtest"]),
        _prebuilt(context, "gtest_main", ["gmock_main"], deps = [":gtest"]),
    ]))

def _protobuf(context):
    _link_headers(context, ["google/protobuf", "utf8_range.h", "utf8_validity.h"])
    context.symlink(_prefix(context) + "/bin/protoc", "protoc")
    abseil = ["@com_google_absl//absl/strings"]
    context.file("BUILD", "".join([
        'exports_files(["protoc"])\n',
        _prebuilt(context, "protobuf", ["protobuf"], deps = abseil),
        _prebuilt(context, "protobuf_lite", ["protobuf-lite"], deps = abseil),
    ]))

abseil = repository_rule(_abseil)
eigen = repository_rule(_eigen)
glog = repository_rule(_glog)
googletest = repository_rule(_googletest)
protobuf = repository_rule(_protobuf)
