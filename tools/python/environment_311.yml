# Python 3.11, which needs an extension module of its own.
channels:
  - conda-forge
dependencies:
  - numpy=2
  - pip
  - pytest
  - python=3.11
