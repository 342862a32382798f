"""Seeded recursions that pass, return and write to views agree with CPython, or are refused.

For a longer run, give this file the first seed and the last as arguments.
"""

import itertools
import random
import sys

import numpy as np
from oracle import check, define

import hypha

CALLS = [(np.linspace(0, 3, 12), np.linspace(4, 1, 12), depth) for depth in range(4)]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.serials = itertools.count()
        self.result = self.choice(["{}", "{}", "{}.sum()", "({}, 1)"])
        self.writes_to_parameters = self.choice([True, False])

    def condition(self, names):
        return self.choice([f"{self.choice(names)}[0] > 1", "n % 2 == 0"])

    def view(self, names):
        return self.choice(names) + self.choice(["", "", "[1:]", "[::-1]", ".reshape(-1)"])

    def array(self, names):
        either = f"({self.view(names)} if {self.condition(names)} else {self.view(names)})"
        return self.choice([self.view(names), self.view(names), either])

    def write(self, names):
        own = [x for x in names if self.writes_to_parameters or x not in ("a", "b")]
        guard = self.choice(["", "", f"if {self.condition(names)}: ", "for _ in range(n): "])
        return guard + self.choice(own) + self.choice(["[1] += n + 1", " *= 1.5", "[1:3] = 7"])

    def call(self, names, depth):
        arguments = [self.array(self.choice([names, names[2:3]])), self.choice(names) + " + 1"]
        self.random.shuffle(arguments)
        call = f"recurse({', '.join(arguments)}, {depth})"
        if self.result == "{}.sum()":
            return f"log.append({call})"
        names.append(f"r{next(self.serials)}")
        return f"{self.result.replace('1', '_').format(names[-1])} = {call}"

    def block(self, names, calls, depth):
        names.append(f"fresh{next(self.serials)}")
        lines = [f"{names[-1]} = {self.choice(names[:2])} * 0.5 + 1"]
        steps = ["call"] * calls + self.random.choices(["write", "write", "name", "log"], k=2)
        self.random.shuffle(steps)
        for step in steps:
            if step == "name":
                lines.append(f"v{len(names)} = {self.array(names)}")
                names.append(f"v{len(names)}")
            elif step == "log":
                lines.append(f"log.append({self.choice(names)}[1])")
            else:
                lines.append(self.call(names, depth) if step == "call" else self.write(names))
        return [*lines, f"log.append({self.choice(names[2:])}.sum())"]

    def arm(self, calls):
        names = ["a", "b"]
        lines = self.block(names, calls, "n - 1")
        return [*lines, "return " + self.result.format(self.array(names))]

    def source(self):
        lines = [
            "def f(p, q, n):",
            "  log = []",
            "  def recurse(a, b, n):",
            "    if n == 0:",
            *("      " + line for line in self.arm(0)),
            *("    " + line for line in self.arm(self.choice([1, 1, 2]))),
            *("  " + line for line in self.block(["p", "q"], 1, "n")),
            "  return log",
        ]
        return "\n".join(lines)


def count_compiled(seeds):
    compiled = 0
    for seed in seeds:
        source = Writer(seed).source()
        try:
            check(define(source), *CALLS)
        except hypha.CompileError:
            continue
        except Exception as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
        compiled += 1
    return compiled


def test_generated_recursions():
    assert count_compiled(range(100)) >= 50


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    print(f"{count_compiled(seeds)} of {len(seeds)} compile, and all of those agree")
