"""Models the innermost multiply loops of firmware on a Cortex-M4, and prints a Markdown table.

    python3 bench/cortex_m4.py IMAGE ...

An IMAGE is an ELF file that `boards/run` has built. It needs `llvm-mca`. Nothing is timed, and memory has no wait states.
"""

import json
import re
import sys
from collections.abc import Iterator

from arm import output, tool

ITERATIONS = 100
# How many products each instruction makes.
PRODUCTS = {"smlad": 2, "smlabb": 1, "smlatt": 1, "vmla.f32": 1, "vmls.f32": 1, "vnmls.f32": 1, "vmul.f32": 1}
BRANCH = re.compile(r"b(?:[a-z]{2})?(?:\.w)?\s+0x([0-9a-f]+)")


def loops(image: str) -> Iterator[tuple[str, list[str]]]:
    """Each function's loops that hold no other, without their branches."""
    listing = output([tool("llvm-objdump"), "-dC", "--no-show-raw-insn", image], "")
    for name, body in re.findall(r"^\w+ <(kernlet_[\w:]+?)(?:::h\w{16})?>:\n(.*?)\n\n", listing, re.M | re.S):
        lines = [(int(at, 16), text) for at, text in re.findall(r"^ *(\w+):\s+([a-z][^@<\n]*)", body, re.M)]
        spans = [(int(found[1], 16), at) for at, text in lines if (found := BRANCH.match(text))]
        spans = [(start, end) for start, end in spans if start < end]
        for start, end in spans:
            if not any(start <= other[0] and other[1] < end for other in spans):
                yield name, [text for at, text in lines if start <= at <= end and not BRANCH.match(text)]


def cycles(code: list[str]) -> float:
    flags = ["-mtriple=thumbv7em-none-eabihf", "-mcpu=cortex-m4", f"-iterations={ITERATIONS}", "-json"]
    report = json.loads(output([tool("llvm-mca"), *flags], "\n".join(code)))
    return int(report["CodeRegions"][0]["SummaryView"]["TotalCycles"]) / ITERATIONS


def main() -> None:
    print("| Loop in | Products | Instructions | Cycles | Cycles for each product |\n|---|---|---|---|---|")
    for name, code in (loop for image in sys.argv[1:] for loop in loops(image)):
        products = sum(PRODUCTS.get(line.split()[0], 0) for line in code)
        if products >= 4:
            taken, short = cycles(code), "::".join(name.split("::")[-2:])
            print(f"| `{short}` | {products} | {len(code)} | {taken:.0f} | {taken / products:.2f} |")


if __name__ == "__main__":
    main()
