# The newest Bazel that Hypha's BUILD files are checked with.
channels:
  - conda-forge
dependencies:
  - bazel=9.0.0
