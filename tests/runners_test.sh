#!/usr/bin/env bash
# The runners of file tests and of the samples in the docs notice what is wrong, and
# `file_test --update` mends only that.
set -uo pipefail

tests=$PWD/tests
cd "$TEST_TMPDIR" || exit 1
failed=0

# expect STATUS COMMAND...
expect() {
  "${@:2}" >log 2>&1
  local status=$?
  ((status == $1)) && return
  printf '%s\nshould end with status %s, but gives %s and:\n%s\n\n' "${*:2}" "$1" $status "$(<log)"
  failed=1
}

# case_with TYPE RESULT WEIGHT NODES
case_with() {
  cat <<EOF
weight %w: f32[] = f32[]{1}
graph @main(%x: f32[]) { return AssignAdd(%w, %x) }
#$ x=2 --run
#= type $1
#= result $2
#= weight w $3
#= at_most nodes $4
#= at_most graphs 9
#$ x=2 --run
#= result f32[]{3.00001}
EOF
}

case_with 'f64[]' 'f32[]{4}' 'f32[]{1}' 0 >wrong.anf
expect 1 "$tests/file_test" wrong.anf
expect 0 "$tests/file_test" --update wrong.anf
expect 0 diff wrong.anf <(case_with 'f32[]' 'f32[]{3}' 'f32[]{3}' 1)

# A command that should fail and does not is never mended.
printf 'graph @main() { return 1 }\n#$\n#= error anything\n' >succeeds.anf
expect 1 "$tests/file_test" --update succeeds.anf

# Neither a misspelled path nor a missing space makes a check vanish.
printf 'graph @main() { return 1 }\n#$\n#= type i64\n' >right.anf
expect 0 "$tests/file_test" right.anf
expect 1 "$tests/file_test" right.anf absent.anf
echo '#=type f64' >>right.anf
expect 1 "$tests/file_test" right.anf

# sample COMMAND OUTPUT
sample() {
  printf '```console\n$ %s\n%s\n```\n' "$1" "$2" >page.md
  TEST_TMPDIR=$(mktemp -d -p "$PWD") "$tests/docs_test.sh" page.md
}

expect 0 sample 'echo one two' 'one ...'
expect 0 sample 'echo error: no; false' 'error: no'
expect 1 sample 'echo one' 'two'
expect 1 sample 'echo one' '...'
expect 1 sample 'echo one; false' 'one'
expect 1 sample 'false | echo one' 'one'
expect 1 sample 'echo error: no' 'error: no'
exit $failed
