#!/usr/bin/env bash
# Installs a wheel in a new virtual environment, and runs tests there with pytest.
#
#   run_tests.sh PYTHON WHEEL TEST...
set -euo pipefail

environment=$TEST_TMPDIR/environment
"$1" -m venv --system-site-packages --without-pip "$environment"
export PATH=$environment/bin:$PATH PYTHONDONTWRITEBYTECODE=1
python -m pip install --quiet --no-index --no-cache-dir "$2"
python -m pytest --quiet -p no:cacheprovider --basetemp="$TEST_TMPDIR/pytest" "${@:3}"
