# MindSpore, as a peer. The scripts of this folder install it on first use; the build never does.
channels:
  - conda-forge
dependencies:
  - pip
  - python=3.11
  - pip:
      - mindspore==2.10.0
      - numpy<2  # With NumPy 2, the eager mode of MindSpore 2.10 fails.
