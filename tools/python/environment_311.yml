# Python 3.11, which needs an extension module of its own.
channels:
  - conda-forge
dependencies:
  - pip
  - numpy=2
  - python=3.11
