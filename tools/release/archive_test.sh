#!/usr/bin/env bash
# An archive, unpacked anywhere, runs the README's example on its own libraries and the C library.
set -euo pipefail

folder="$TEST_TMPDIR/some where"
mkdir "$folder"
tar --extract --file="$1" --directory="$folder"
cd "$folder/hypha"

if ldd bin/compile_graph | grep -F '=>' | grep -vE "=> ($folder/hypha/|/lib|/usr/lib)"; then
  echo "These libraries come from neither the archive nor the system."
  exit 1
fi
search='$ORIGIN/../lib'
if [[ $(LC_ALL=C grep -zaF "$search" bin/compile_graph | tr -d '\0') != "$search" ]]; then
  echo "The program looks for libraries outside the archive."
  exit 1
fi
for library in libabseil libprotobuf glog eigen libstdcxx; do
  compgen -G "licenses/$library-*/*"
done
bin/compile_graph --version | grep -E '[0-9]+\.[0-9]+\.[0-9]+'
bin/compile_graph examples/kepler.anf m=1.0 e=0.5 --run | grep -F '(1.4987011335'
