"""The installed package: arrays, threads, signals, forks, pickles, and what it is made of."""

import array
import multiprocessing
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_same, check

import hypha


@hypha.jit
def norm(x):
    return np.sqrt(np.sum(x @ x))


@hypha.grad
def slope(x):
    return x**3


@hypha.jit
def spin(flag):
    count = 0
    while flag[0] == 0:
        count += 1
        print("running") if count == 1 else None
    return count


def run_python(source, *arguments):
    return subprocess.check_output(
        [sys.executable, "-c", source, *arguments], text=True, timeout=60
    )


@pytest.mark.parametrize("code", "?bBhHiIlLqQefd")
def test_every_dtype_crosses(code):
    x = np.arange(40000).astype(code).reshape(200, 200)
    unaligned = np.frombuffer(b" " + x.tobytes(), code, offset=1)
    for argument in (x, x.T, x[::-2, :3], x[:0], unaligned, np.array(x[0, 1])):
        assert_same(hypha.jit(lambda a: a.copy())(argument), argument)
    assert hypha.jit(lambda a: a)(x[0, 1]).dtype == x.dtype


def test_a_large_argument_is_not_copied():
    x = np.ones(25_000_000)
    total = hypha.jit(lambda a: a[3] + a.sum())
    total(x[:9])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert total(x) == len(x) + 1
    assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 < x.nbytes / 4


def test_a_large_result_is_not_copied():
    result = hypha.jit(lambda n: np.ones(n))(100_000)
    assert not result.flags.owndata and result.flags.writeable and result.sum() == 100_000


def test_other_arrays_cross_by_dlpack_and_buffers():
    class Foreign:
        def __init__(self):
            self.data = np.zeros(2)

        def __dlpack__(self, **options):
            return self.data.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.data.__dlpack_device__()

    def bump(a):
        a[1] += 2

    foreign, buffer = Foreign(), array.array("i", [1, 1])
    hypha.jit(bump)(buffer)
    assert buffer.tolist() == [1, 3]
    assert hypha.jit(lambda a: (a + 1).sum())(foreign) == 2


def test_read_only_arrays():
    def fill(a, should):
        if should:
            a[0] = 1

    x = np.zeros(2)
    x.flags.writeable = False
    hypha.jit(fill)(x, False)
    with pytest.raises(ValueError, match="read-only"):
        hypha.jit(fill)(x, True)


def test_limits_raise_exceptions():
    with pytest.raises(OverflowError, match="64 bits"):
        hypha.jit(lambda n: n)(2**63)
    check(lambda n: np.zeros(n).sum(), (2**46,))


def test_many_threads_call_one_function():
    matrices = [np.full((size, size), 2.0) for size in range(1, 200, 3)]
    function = hypha.jit(norm.__wrapped__)
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(
            list(pool.map(function, matrices)), [2 * len(x) ** 1.5 for x in matrices]
        )


def test_ctrl_c_stops_a_run_that_has_let_go_of_the_gil(monkeypatch):
    running = threading.Event()
    monkeypatch.setattr(sys.stdout, "write", lambda _: running.set())

    def interrupt():
        running.wait()
        os.kill(os.getpid(), signal.SIGINT)

    # A test that was started in the background may have inherited an order to ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        spin(np.zeros(1))
    assert spin(np.ones(1)) == 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_functions_work_in_other_processes(method):
    x = np.ones((300, 300))
    hypha.set_threads(2)
    wanted = norm(x)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(norm, [x, x]) == [wanted] * 2
        assert pool.apply(hypha.grad(slope), [2.0]) == 12
        assert pool.apply(hypha.nn.relu, [-1.0]) == 0


def test_a_pickle_carries_the_source(tmp_path):
    cloudpickle = pytest.importorskip("cloudpickle")
    script, saved = tmp_path / "script.py", tmp_path / "saved"
    script.write_text(
        "import hypha, sys, " + cloudpickle.__name__ + "\n"
        "def helper(x): return x * x\n"
        "@hypha.jit\n"
        "def power(x, n): return helper(x) if n == 2 else x * power(x, n - 1)\n"
        "cloudpickle.dump(hypha.grad(power), open(sys.argv[1], 'wb'))\n"
    )
    subprocess.run([sys.executable, script, saved], check=True)
    script.unlink()
    assert pickle.loads(saved.read_bytes())(2.0, 4) == 32


@pytest.mark.parametrize("imports", ["hypha, numpy", "numpy, hypha"])
def test_the_package_brings_its_own_libraries(imports):
    maps = run_python(f"import {imports}; print(open('/proc/self/maps').read())")
    ours = {
        line.split()[-1]
        for line in maps.splitlines()
        if any(name in line for name in ("absl", "protobuf", "glog"))
    }
    assert ours and {Path(path).parent for path in ours} == {Path(hypha.__file__).with_name("lib")}


def test_the_command_is_installed():
    command = [
        Path(sys.executable).with_name("compile_graph"),
        "examples/kepler.anf",
        "m=1.0",
        "e=0.5",
        "--run",
    ]
    assert subprocess.check_output(command, text=True).startswith("(1.49870113351")
