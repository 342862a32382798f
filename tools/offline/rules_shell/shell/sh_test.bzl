"""The rule that is built into Bazel, under the name of rules_shell."""

sh_test = native.sh_test
