"""Records what the references make of the cases of the families named, in recorded/FAMILY.txt.

    pip install ai-edge-litert tflite-micro
    python tests/operators/record.py movement products
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import references


def record(case: dict[str, Any], path: Path) -> None:
    model, reference = bytes(case["model"]), case["reference"]
    inputs = [[bytes(data) for data in run] for run in case["inputs"]]
    if reference == "Micro":
        model = references.with_shapes(model, inputs[0])
    words = [case["name"], reference]
    for runs in zip(*references.run(model, reference, inputs), strict=True):
        words.append("x".join(map(str, runs[0].shape)) + ":" + "".join(run.tobytes().hex() for run in runs))
    with path.open("a") as file:
        print(*words, file=file)


def main() -> None:
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        tests = [f"{family}::write_for_recording" for family in sys.argv[1:]]
        command = ["cargo", "test", "-q", "--workspace", "--test", "operators", "--", "--ignored", *tests]
        subprocess.run(command, env={**os.environ, "KERNLET_CASES": folder}, check=True)
        for cases in Path(folder).glob("*.json"):
            path = Path(__file__).parent / "recorded" / f"{cases.stem}.txt"
            path.write_text(f"# From record.py, with {references.VERSIONS}\n")
            for case in json.loads(cases.read_text()):
                # A reference may abort on what it lacks.
                process = multiprocessing.get_context("fork").Process(target=record, args=(case, path))
                process.start()
                process.join()
                if process.exitcode:
                    failed.append(f"{case['name']} on {case['reference']}")
                    print("^ that was", failed[-1], file=sys.stderr)
    if failed:
        sys.exit("not recorded: " + ", ".join(failed))


if __name__ == "__main__":
    main()
