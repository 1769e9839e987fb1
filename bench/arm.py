"""Models the innermost multiply-add loops of `kernlet-cpu` on three ARM cores, and prints a Markdown table.

    python3 bench/arm.py [FILTER ...] [--listing] [--assembly FILE.s]

It needs a recent `llvm-mca`, such as that of Debian's `llvm-22`. Nothing is timed, and no cache is modelled.

A share is the cycles that the model gives a loop's multiplies alone, over those that it gives the loop. Without `sdot` that
peak is the widening multiply's. The A55 allows two `fmla` a cycle and nothing beside them, so no loop that loads comes near it.
"""

import argparse
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = "aarch64-unknown-linux-gnu"
# How each core's units are named in its own model. LLVM silently lends the A57's model to a core that has none.
CORES = {"cortex-a53": "A53", "cortex-a55": "CortexA55", "neoverse-n1": "N1"}
ITERATIONS = 200
MULTIPLY = re.compile(r"(fml[as]|fmlal2?|[su]dot|[su]m(?:la|ul)l2?|mla)\s+v\d+\.(\d+)[bhsd]")
BRANCH = re.compile(r"(b|b\.\w+|[ct]bn?z)\s.*?(\.LBB\w+)$")


@dataclass
class Loop:
    function: str
    instructions: list[str]

    def multiplies(self) -> list[str]:
        return [line for line in self.instructions if MULTIPLY.match(line)]

    def has_dot(self) -> bool:
        return any(line[1:4] == "dot" for line in self.multiplies())


@functools.cache
def tool(name: str) -> str:
    """The newest of LLVM's tools of this name on the path."""
    names = [f"{name}-{version}" for version in range(40, 14, -1)] + [name]
    return next(filter(None, map(shutil.which, names)), None) or sys.exit(f"{name} is not installed")


def output(command: list[str], text: str) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else sys.exit(f"{command[0]} failed: {done.stderr}")


def build() -> str:
    """The crate's assembly. LTO is off, since it would put off the last passes until a program is linked."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cpu.s")
        cargo = ["cargo", "rustc", "-q", "--release", "-p", "kernlet-cpu", "--lib", "--target", TARGET]
        rustc = ["--emit", f"asm={path}", "-Ccodegen-units=1", "-Csymbol-mangling-version=v0"]
        settings = {**os.environ, "CARGO_PROFILE_RELEASE_LTO": "off"}
        command = [str(ROOT / "boards/cross"), TARGET, "--", *cargo, "--", *rustc]
        if subprocess.run(command, cwd=ROOT, env=settings).returncode:
            sys.exit("kernlet-cpu did not build for aarch64")
        return path.read_text()


def functions(assembly: str) -> Iterator[tuple[str, list[str]]]:
    """Each symbol, with its labels and instructions."""
    for symbol, body in re.findall(r"^(\w[\w.$]*):\n(.*?)^\.Lfunc_end", assembly, re.M | re.S):
        lines = [" ".join(line.split("//")[0].split()) for line in body.splitlines()]
        yield symbol, [line for line in lines if line.startswith(".LBB") or line[:1].isalpha()]


def innermost(lines: list[str]) -> list[list[str]]:
    """The instructions of each loop that holds no other. Where a loop forks, both arms count."""
    labels = {line[:-1]: at for at, line in enumerate(lines) if line.endswith(":")}
    jumps = {at: labels[found[2]] for at, line in enumerate(lines) if (found := BRANCH.match(line))}
    edges = list(jumps.items())
    edges += [(at, at + 1) for at, line in enumerate(lines) if line.split()[0] not in ("b", "br", "ret", "brk")]

    def reached(start: int, steps: list[tuple[int, int]]) -> set[int]:
        onward: dict[int, list[int]] = {}
        for source, to in steps:
            onward.setdefault(source, []).append(to)
        seen, stack = {start}, [start]
        while stack:
            fresh = set(onward.get(stack.pop(), [])) - seen
            seen |= fresh
            stack += fresh
        return seen

    cycles = []
    for end, start in jumps.items():
        if start <= end and any(map(MULTIPLY.match, lines[start:end])):
            inside = [edge for edge in edges if start <= min(edge) and max(edge) <= end]
            cycle = reached(start, inside) & reached(end, [(to, source) for source, to in inside])
            if end in cycle:
                cycles.append(cycle)
    least = [cycle for cycle in cycles if not any(other < cycle for other in cycles)]
    return [[lines[at] for at in sorted(cycle) if not lines[at].endswith(":")] for cycle in least]


def title(name: str) -> str:
    """The last of the crate's paths in a demangled name, with the constants that it was instantiated with."""
    paths = re.findall(r"kernlet_cpu::(\w+(?:::\w+)*)", name)
    named = [path for path in paths if path.split("::")[-1].islower()] or paths or [name]
    constants = re.findall(r"(?:<|, )(\d+|true|false)(?=[,>])", name)
    return named[-1] + (f"<{', '.join(constants)}>" if constants else "")


def find(assembly: str) -> list[Loop]:
    found = [Loop(symbol, loop) for symbol, lines in functions(assembly) for loop in innermost(lines)]
    names = output([tool("llvm-cxxfilt")], "\n".join(loop.function for loop in found)).splitlines()
    return [Loop(title(name), loop.instructions) for name, loop in zip(names, found, strict=True)]


@functools.cache
def cycles(core: str, code: str) -> float:
    """The cycles of one iteration, once the pipeline is full."""

    def total(iterations: int) -> int:
        flags = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={iterations}", "-json"]
        report = json.loads(output([tool("llvm-mca"), *flags], code))
        if not report["TargetInfo"]["Resources"][0].startswith(CORES[core]):
            sys.exit(f"{tool('llvm-mca')} has no model of {core}: install a newer LLVM, such as 22")
        return int(report["CodeRegions"][0]["SummaryView"]["TotalCycles"])

    return (total(ITERATIONS) - total(ITERATIONS // 2)) / (ITERATIONS // 2)


def least_cycles(core: str, multiply: str) -> float:
    """What one such instruction takes among others that do not depend on it, which is the core's peak."""
    mnemonic, _, operands = re.sub(r"\[\d+\]", "[0]", re.sub(r"v\d+", "v0", multiply)).partition(" v0")
    registers = range(8, 32)
    return cycles(core, "\n".join(f"{mnemonic} v{n}{operands}" for n in registers)) / len(registers)


def products(multiply: str) -> int:
    found = MULTIPLY.match(multiply)
    assert found
    return int(found[2]) * (4 if found[1].endswith("dot") else 1)


def cell(core: str, loop: Loop) -> str:
    if core == "cortex-a53" and loop.has_dot():
        return "no `sdot`"
    taken = cycles(core, "\n".join(loop.instructions))
    least = sum(least_cycles(core, line) for line in loop.multiplies())
    return f"{least / taken:.0%}, {sum(map(products, loop.multiplies())) / taken:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filters", nargs="*", help="only functions that have one of these in their name")
    parser.add_argument("--assembly", type=Path, help="read this file, and build nothing")
    parser.add_argument("--least", type=int, default=8, help="leave out loops with fewer multiplies (default: 8)")
    parser.add_argument("--listing", action="store_true", help="print each loop's instructions after the table")
    args = parser.parse_args()
    loops = [
        loop
        for loop in find(args.assembly.read_text() if args.assembly else build())
        if len(loop.multiplies()) >= args.least and any(part in loop.function for part in args.filters or [""])
    ]
    if not loops:
        sys.exit("no such loop was found")
    loops.sort(key=lambda loop: (loop.function, -len(loop.multiplies())))
    version = re.findall(r"LLVM version (\S+)", output([tool("llvm-mca"), "--version"], ""))[0]
    print(f"Modelled by `llvm-mca` {version}, not timed: the share of the peak rate, and multiply-adds a cycle.\n")
    print(f"| Loop in | Multiplies | Instructions | {' | '.join(CORES)} |\n|{'---|' * (3 + len(CORES))}")
    rows = []
    for loop in loops:
        kinds = Counter(line.split()[0].removesuffix("2") for line in loop.multiplies())
        counts = ", ".join(f"{count} `{kind}`" for kind, count in kinds.items())
        cells = " | ".join(cell(core, loop) for core in CORES)
        rows.append(f"| `{loop.function}` | {counts} | {len(loop.instructions)} | {cells} |")
    print(*dict.fromkeys(rows), sep="\n")
    for loop in loops if args.listing else []:
        print(f"\n`{loop.function}`:\n", *loop.instructions, sep="\n    ")


if __name__ == "__main__":
    main()
