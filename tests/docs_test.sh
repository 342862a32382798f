#!/usr/bin/env bash
# The samples in the named Markdown files are true:
# - each `$ COMMAND` in a `console` block prints the lines under it, where `...` is any text,
#   and fails if and only if they show an error;
# - each `anf` block parses;
# - a block under `<!-- from PATH -->` is part of that file.
set -uo pipefail

root=$PWD
export PATH=$root/tools:$PATH
# Samples may write files, and must find the examples and the test cases.
cd "$TEST_TMPDIR" && ln -s "$root/examples" "$root/tests" . || exit 1
checked=0
failed=0

fail() {
  printf '%s: %s\n\n' "$page" "$1"
  failed=$((failed + 1))
}

check_command() {
  local command=$1 wanted=${2%$'\n'} got pattern status
  checked=$((checked + 1))
  command=$(sed -E 's,tools/bazel run //(\w+):(\w+)( --)?,"'"$root"'/\1/\2",' <<<"$command")
  got=$(bash -o pipefail -c "$command" 2>&1 </dev/null)
  status=$?
  pattern=$(sed -E 's/[][*?\\()]/\\&/g; s/\.\.\./*/g' <<<"$wanted")
  [[ $got == $pattern ]] || fail "$1"$'\nshould print\n'"$wanted"$'\nbut prints\n'"$got"
  [[ -z $wanted || $wanted == *[^.[:space:]]* ]] || fail "$1"$'\nshows nothing of its output'
  if [[ $wanted == *"error: "* ]]; then
    ((status == 1)) || fail "$1"$'\n'"shows an error, but ends with status $status"
  else
    ((status == 0)) || fail "$1"$'\n'"ends with status $status"
  fi
}

check_console() {
  local line command="" wanted=""
  while IFS= read -r line; do
    if [[ $line == '$ '* ]]; then
      [[ -n $command ]] && check_command "$command" "$wanted"
      command=${line#'$ '} wanted=""
    else
      wanted+=$line$'\n'
    fi
  done <<<"${1%$'\n'}"
  check_command "$command" "$wanted"
}

check_program() {
  checked=$((checked + 1))
  printf '%s' "$1" >sample.anf
  compile_graph sample.anf --emit=source >/dev/null || fail "this does not parse:"$'\n'"$1"
}

check_excerpt() {
  checked=$((checked + 1))
  [[ $(tr -s ' \n' ' ' <"$2") == *"$(tr -s ' \n' ' ' <<<"$1")"* ]] || fail "$2 lacks:"$'\n'"$1"
}

for page in "$@"; do
  in_block=false origin=""
  while IFS= read -r line; do
    if ! $in_block && [[ $line == '```'* ]]; then
      in_block=true language=${line#'```'} block=""
    elif ! $in_block; then
      [[ $line =~ ^'<!-- from '(.+)' -->'$ ]] && origin=${BASH_REMATCH[1]}
    elif [[ $line != '```' ]]; then
      block+=$line$'\n'
    else
      [[ $language == console ]] && check_console "$block"
      [[ $language == anf ]] && check_program "$block"
      [[ -n $origin ]] && check_excerpt "$block" "$origin"
      in_block=false origin=""
    fi
  done <"$root/$page"
done
echo "$checked samples, of which $failed failed"
((checked > 0 && failed == 0))
