# The cross compiler for Arm64, and the emulator that runs what it makes.
channels:
  - conda-forge
dependencies:
  - gxx_impl_linux-aarch64=14.3
  - qemu-execve-aarch64
  - sysroot_linux-aarch64=2.34
