# The API for embedders.

# Every package of this repository. Other workspaces see only what is marked public.
package_group(
    name = "internal",
    packages = ["//..."],
)
