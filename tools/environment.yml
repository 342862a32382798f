# The compiler, Bazel and the libraries. tools/bazel installs them on first use.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - binutils_impl_linux-64=2.46.1
  - eigen=5.0.1
  - glog=0.7.1
  - gmock=1.17.0
  - gtest=1.17.0
  - gxx=14.4.0
  - libabseil=20260107.1
  - libprotobuf=6.33.5
  - lld=22
  - sysroot_linux-64=2.34
