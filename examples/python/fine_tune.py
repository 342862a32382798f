"""Teaches a published sentence encoder some jargon, and saves it. It needs tqdm.

curl -LO https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx
curl -LO https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/vocab.txt
python fine_tune.py model.onnx vocab.txt tuned.onnx
"""

import sys
from pathlib import Path

import numpy as np
from tqdm import trange

import hypha

Array = np.ndarray
Weights = dict[str, Array]
PAIRS = [
    ("the build is red", "some tests fail"),
    ("the build is green", "every test passes"),
    ("ship it", "the change is approved"),
    ("a cold start", "nothing is stored yet"),
    ("a hot path", "code that runs very often"),
    ("a dead branch", "code that never runs"),
    ("we are paged", "an alarm calls the engineer"),
    ("roll it back", "return to the old version"),
]


def tokenize(sentences: list[str], vocabulary: dict[str, int]) -> Array:
    """One row of token numbers for each sentence, padded with zeros. It knows only whole words."""
    rows = [["[CLS]", *sentence.split(), "[SEP]"] for sentence in sentences]
    tokens = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for numbers, row in zip(tokens, rows, strict=True):
        numbers[: len(row)] = [vocabulary.get(word, vocabulary["[UNK]"]) for word in row]
    return tokens


def main(
    model_path: str, vocabulary_path: str, output_path: str, steps: int = 30, rate: float = 0.01
) -> list[float]:
    model = hypha.load(model_path)
    words = Path(vocabulary_path).read_text(encoding="utf-8").split("\n")
    vocabulary = {word: number for number, word in enumerate(words)}

    def embed(weights: Weights, tokens: Array) -> Array:
        mask = (tokens > 0).astype(np.int64)
        states = model.apply(
            weights, input_ids=tokens, attention_mask=mask, token_type_ids=0 * tokens
        )
        total = np.sum(states * (tokens > 0)[..., None], axis=1)
        return total / np.linalg.norm(total, axis=1, keepdims=True)  # type: ignore[no-any-return]

    def loss(weights: Weights, jargon: Array, meanings: Array) -> float:
        """Each phrase should be nearer to its own meaning than to the others in the batch."""
        scores = 10 * embed(weights, jargon) @ embed(weights, meanings).T
        return -np.mean(np.diag(hypha.nn.log_softmax(scores)))  # type: ignore[no-any-return]

    # Batches differ in length, but the step is compiled once.
    @hypha.jit
    def step(weights: Weights, jargon: Array, meanings: Array) -> tuple[float, Weights]:
        value, gradients = hypha.value_and_grad(loss)(weights, jargon, meanings)
        return value, {name: weights[name] - rate * gradients[name] for name in weights}

    weights = {name: array for name, array in model.weights.items() if array.dtype.kind == "f"}
    random, losses = np.random.default_rng(0), []
    for _ in (progress := trange(steps)):
        batch = [PAIRS[i] for i in random.choice(len(PAIRS), 6, replace=False)]
        value, weights = step(
            weights, *(tokenize(list(side), vocabulary) for side in zip(*batch, strict=True))
        )
        losses.append(float(value))
        progress.set_postfix(loss=f"{value:.3f}")
    model.weights.update(weights)
    model.save(output_path)
    return losses


if __name__ == "__main__":
    main(*sys.argv[1:4])  # type: ignore[arg-type]
