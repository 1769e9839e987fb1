"""The process in which the benchmarks' Python peers run. It works only when asked, so the two sides take turns.

A message in either direction is a line of JSON, then the bytes of any arrays, whose sizes its `blocks` gives.
A request's `do` names a method of `Server`, and its `with` holds the arguments. A reply may be just an `error`.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections import deque
from itertools import repeat, starmap
from typing import Any

from work import Array, Call, Work

Reply = tuple[dict[str, Any], list[Array]]


def batch(work: Work, call: Call, count: int) -> float:
    """The seconds of one of so many calls. The loop is in C, so no bytecode runs between them."""
    calls = starmap(call[0], repeat(call[1:], count))
    start = time.perf_counter()
    deque(calls, 0)
    work.wait()
    return (time.perf_counter() - start) / count


def turn(work: Work, call: Call, warm: float, length: float, sample: float) -> list[float]:
    """Does just what `Turn::take` does in `src/timing.rs`."""
    start, runs = time.perf_counter(), 0
    while runs == 0 or time.perf_counter() - start < warm:
        batch(work, call, 1)
        runs += 1
    count = int(sample * runs / (time.perf_counter() - start)) + 1
    start = time.perf_counter()
    seconds = [batch(work, call, count)]
    while time.perf_counter() - start < length:
        seconds.append(batch(work, call, count))
    return seconds


def settle() -> None:
    """Returns once the peer's workers have stopped spinning, so that they take no processor from Kernlet."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return
    raise RuntimeError("the peer's threads never sleep")


class Server:
    work: Work

    def models(self, _: list[bytes], folders: list[str], wheels: str | None) -> Reply:
        return {"paths": importlib.import_module("models").find(folders, wheels)}, []

    def prepare(self, _: list[bytes], name: str, args: list[Any]) -> Reply:
        """Sets up the workload `module.function`, picks the fastest of its calls, and gives its inputs."""
        module, function = name.split(".")
        # The last one goes first, with its threads and whatever it borrows.
        self.work = Work("", [])
        self.work = work = getattr(importlib.import_module(module), function)(*args)
        if len(work.calls) > 1:
            rounds = [[statistics.median(turn(work, call, 0, 0.004, 1e-4)) for call in work.calls] for _ in range(3)]
            times = [min(column) for column in zip(*rounds, strict=True)]
            work.calls = [work.calls[times.index(min(times))]]
        if work.threads > 1:
            settle()
        shapes = [[{"shape": x.shape, "bytes": x.nbytes} for x in side] for side in (work.inputs, work.expected)]
        facts = {"peer": work.peer, "runs": bool(work.calls), "inputs": shapes[0], "outputs": shapes[1]}
        return facts | work.facts, work.inputs

    def time(self, _: list[bytes], warm: float, length: float, sample: float) -> Reply:
        seconds = turn(self.work, self.work.calls[0], warm, length, sample)
        if self.work.threads > 1:
            settle()
        return {"seconds": seconds}, []

    def check(self, outputs: list[bytes]) -> Reply:
        self.work.check(outputs)
        return {}, []


def main() -> None:
    # The runtimes print as they please, so replies get a descriptor of their own.
    requests, replies, server = sys.stdin.buffer, os.fdopen(os.dup(1), "wb"), Server()
    os.dup2(2, 1)
    for line in requests:
        request = json.loads(line)
        blocks = [requests.read(size) for size in request["blocks"]]
        try:
            reply, arrays = getattr(server, request["do"])(blocks, *request["with"])
        except Exception as error:
            reply, arrays = {"error": str(error) or repr(error)}, []
        replies.write(json.dumps(reply | {"blocks": [array.nbytes for array in arrays]}).encode() + b"\n")
        replies.writelines(array.tobytes() for array in arrays)
        replies.flush()


if __name__ == "__main__":
    main()
