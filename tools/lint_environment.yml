# The linters, and Clang for fuzzing. tools/lint installs them on first use.
channels:
  - conda-forge
dependencies:
  - buildifier=8.5.1
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - mypy=1.20
  - numpy=2
  - python=3.12
  - ruff=0.16
