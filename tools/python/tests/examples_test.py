"""The programs of examples/python do what they say."""

import re
import runpy
import subprocess
import sys

import numpy as np

import hypha


def test_fit_ode():
    rates = runpy.run_path("examples/python/fit_ode.py")["main"]()
    np.testing.assert_allclose(rates, [1.0, 0.2, 1.5, 0.1], rtol=0.03)


def test_fine_tune(tmp_path):
    example = runpy.run_path("examples/python/fine_tune.py")
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        *sorted({w for p in example["PAIRS"] for s in p for w in s.split()}),
    ]
    rng = np.random.default_rng(0)
    table, mixer = (
        rng.standard_normal(shape).astype(np.float32) for shape in [(len(words), 8), (8, 8)]
    )

    # A small encoder with the inputs of the published one, so that nothing is downloaded.
    def encoder(input_ids, attention_mask, token_type_ids):
        return (
            np.tanh(table[input_ids + token_type_ids] @ mixer / 4) * (attention_mask > 0)[..., None]
        )

    model, vocabulary, tuned = (
        str(tmp_path / name) for name in ("model.onnx", "vocab.txt", "tuned.onnx")
    )
    hypha.export(encoder, model, *["i64[B,T]"] * 3)
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    losses = example["main"](model, vocabulary, tuned, steps=100, rate=0.2)
    assert np.mean(losses[-10:]) < losses[0] / 10
    assert (
        example["main"](tuned, vocabulary, str(tmp_path / "again.onnx"), steps=1)[0]
        < losses[0] / 10
    )


def test_dask_gradients():
    printed = subprocess.check_output(
        [sys.executable, "examples/python/dask_gradients.py"], text=True, timeout=200
    )
    np.testing.assert_allclose(
        list(map(float, re.findall(r"-?[\d.]+", printed))), [0.8, -0.3, 1], atol=0.03
    )
