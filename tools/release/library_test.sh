#!/usr/bin/env bash
# With the archive alone, the system's compiler builds the embedding example, by CMake and by pkg-config.
set -euo pipefail

for tool in c++ cmake make pkg-config; do
  if ! command -v $tool; then
    echo "Nothing was tested: this system has no $tool."
    exit 0
  fi
done

tar --extract --file="$1" --directory="$TEST_TMPDIR"
root=$TEST_TMPDIR/hypha
cd "$root/examples"

check() {
  if ldd "$1" | grep -F '=>' | grep -vE "=> ($root/|/lib|/usr/lib)"; then
    echo "These libraries come from neither the archive nor the system."
    exit 1
  fi
  "$1" dense.anf | grep -Fx 0.997527
  "$1" dense.onnx | grep -Fx 0.997527
}

"$root/bin/compile_graph" dense.anf --emit=onnx --output=dense.onnx

cmake -B build -DCMAKE_PREFIX_PATH="$root"
cmake --build build
check build/embed

read -ra flags < <(PKG_CONFIG_PATH=$root/lib/pkgconfig pkg-config --cflags --libs hypha)
c++ embed.cc "${flags[@]}" -o embed
check ./embed
