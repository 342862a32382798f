# What builds and tests the Python package. Its headers are the oldest that have nanobind's stable ABI.
channels:
  - conda-forge
dependencies:
  - distributed
  - nanobind=2.12.0
  - numpy=2.5
  - patchelf
  - pytest
  - python=3.12
  - scipy
  - tqdm
