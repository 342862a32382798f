#!/bin/bash
# Proves that docs/primitives.md is what the registry prints now.
set -euo pipefail

"$1" | diff -u docs/primitives.md - || {
  echo 'To update it: tools/bazel run //ops/table:print_table > docs/primitives.md'
  exit 1
}
