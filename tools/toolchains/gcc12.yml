# The oldest compiler that Hypha supports.
channels:
  - conda-forge
dependencies:
  - gxx=12
  - sysroot_linux-64=2.34
