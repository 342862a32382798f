#!/bin/bash
# Proves that a page of the docs is what its program prints now.
set -euo pipefail

"$1" | diff -u "$2" - || {
  echo "To update it: tools/bazel run //ops/table:$(basename "$1") > $2"
  exit 1
}
