# The Python package. binding/ is its extension module, and hypha/ its Python source.

load("@rules_shell//shell:sh_test.bzl", "sh_test")
load(":wheel.bzl", "wheel")

[
    wheel(
        name = name,
        srcs = glob(
            ["hypha/**"],
            exclude = ["**/__pycache__/**"],
        ),
        binaries = [
            "//tools:compile_graph",
            "//tools/python/binding:_core.abi3.so",
            "//tools/python/binding:_core.cpython-311-x86_64-linux-gnu.so",
        ],
        portable = name == "wheel",
        # The portable one compiles everything again, for any processor.
        tags = ["manual" if name == "wheel" else "packed"],
    )
    for name in [
        "host_wheel",
        "wheel",
    ]
]

[
    sh_test(
        name = name,
        size = "medium",
        srcs = ["run_tests.sh"],
        args = [
            "$(rootpath %s)" % python,
            "$(rootpath :host_wheel)",
        ] + ["tools/python/tests/%s_test.py" % test for test in tests],
        data = glob(["tests/*.*"]) + [
            python,
            ":host_wheel",
            "//:README.md",
            "//docs:pages",
            "//examples:programs",
            "//examples:python",
        ],
        tags = ["packed"],
    )
    for name, python, tests in [
        (
            "front_end_test",
            "@python_312//:python",
            [
                "language",
                "library",
                "numerical",
                "generated",
                "loop_gradients",
                "recursions",
                "transforms",
            ],
        ),
        (
            "package_test",
            "@python_312//:python",
            [
                "binding",
                "models",
                "examples",
                "docs",
            ],
        ),
        (
            "python_311_test",
            "@python_311//:python",
            [
                "binding",
                "language",
                "models",
            ],
        ),
    ]
]
