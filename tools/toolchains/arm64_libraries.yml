# The libraries of ../environment.yml. `check` installs them for linux-aarch64.
channels:
  - conda-forge
dependencies:
  - glog=0.7.1
  - libabseil=20260107.1
  - libprotobuf=6.33.5
