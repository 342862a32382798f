#!/usr/bin/env bash
# As a process, compile_graph ends with status 0 or 1 whatever happens to its streams and files.
set -uo pipefail

tool=$PWD/$1
cd "$TEST_TMPDIR" || exit 1
echo 'graph @main() { return Fill(f32, (100000,), 1.5) }' >big.anf
failed=0

# expect STATUS TEXT SCRIPT: the script ends with this status, and prints this text.
expect() {
  local output status
  output=$(eval "$3" 2>&1)
  status=$?
  if [[ $status != "$1" || $output != *"$2"* ]]; then
    printf '%s\nshould give %s and "%s", but gives %s and:\n%s\n\n' "$3" "$1" "$2" $status "$output"
    failed=1
  fi
}

expect 0 "" '"$tool" big.anf --run --json | head -c 1'
expect 0 "[]" 'echo "[$("$tool" big.anf --run --stats 2>&1 >/dev/null)]"'
expect 1 "No space left" '"$tool" big.anf --run >/dev/full'
expect 1 "No space left" '"$tool" big.anf --output=/dev/full'
expect 1 "Did you mean: emit" '"$tool" big.anf --emitt=ir'
expect 1 "repeat" '"$tool" big.anf --run --repeat=often'
expect 0 "@main" '"$tool" big.anf --v=1 2>&1 >/dev/null'
expect 0 "f32[100000]" 'cd / && BUILD_WORKING_DIRECTORY=$TEST_TMPDIR "$tool" big.anf'

# A write that fails part of the way leaves the old file, and nothing else.
mkdir out && echo old >out/result.txt
expect 1 "too large" 'ulimit -f 8; "$tool" big.anf --run --output=out/result.txt'
expect 0 "[old result.txt]" 'echo "[$(cat out/result.txt) $(ls -A out)]"'

# So does a run that is killed.
echo 'graph @main(%n: i64) {
  graph @stop() { return %n }
  graph @again() { return @main(%n) }
  return Switch(Greater(%n, 0), @again, @stop)()
}' >spin.anf
expect 137 "" 'timeout -s KILL 0.3 "$tool" spin.anf n=1 --run --emit=ir --output=out/result.txt'
expect 0 "[old result.txt]" 'echo "[$(cat out/result.txt) $(ls -A out)]"'

# A file that standard output appends to is not replaced.
expect 0 $'old\ntotal' '"$tool" big.anf --emit=signature --output=/dev/stdout >>out/result.txt
  cat out/result.txt'

# Standard output that is a file holds every element.
expect 0 "1.5, 1.5" '"$tool" big.anf --run >whole.txt && cat whole.txt'
exit $failed
