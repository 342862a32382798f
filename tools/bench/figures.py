"""Measurements beside their targets, and their tables in Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:.0f} MiB"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def print_table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(heads)} |\n|{'---|' * len(heads)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


@dataclass(frozen=True)
class Comparison:
    """A time or an amount of memory. Its ratio is the best peer's over Hypha's."""

    work: str
    hypha: float
    peers: dict[str, float]
    least_ratio: float
    is_memory: bool = False

    def cells(self) -> list[str]:
        spell = mebibytes if self.is_memory else seconds
        ratio = min(self.peers.values()) / self.hypha
        return [
            self.work,
            spell(self.hypha),
            ", ".join(f"{peer} {spell(value)}" for peer, value in self.peers.items()),
            f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.2f}×",
            f"{self.least_ratio:.2g}×",
            verdict(ratio >= self.least_ratio),
        ]


def print_comparisons(title: str, comparisons: Iterable[Comparison]) -> None:
    heads = ["Work", "Hypha", "Peers", "Best peer / Hypha", "Target", ""]
    print_table(title, heads, (comparison.cells() for comparison in comparisons))
