"""Times two commands that speak GradBench's protocol on the same requests, and compares them."""

import argparse
import json
import math
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any


class Tool:
    def __init__(self, command: str) -> None:
        self.command = command
        self.process = subprocess.Popen(
            shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.defined: set[str] = set()
        self.sent = 0
        self.ask({"kind": "start"})

    def ask(self, message: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(message | {"id": self.sent}), file=self.process.stdin, flush=True)
        self.sent += 1
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.command}: ended without an answer")
        answer = json.loads(line)
        if answer.get("success") is False:
            sys.exit(f"{self.command}: {message['module']}: {answer.get('error')}")
        return answer

    def evaluate(self, request: dict[str, Any]) -> tuple[Any, float]:
        """Gives the output, and the fastest run in milliseconds."""
        if request["module"] not in self.defined:
            self.ask({"kind": "define", "module": request["module"]})
            self.defined.add(request["module"])
        answer = self.ask(request | {"kind": "evaluate"})
        runs = [t["nanoseconds"] for t in answer["timings"] if t["name"] == "evaluate"]
        return answer["output"], min(runs) / 1e6


def difference(a: Any, b: Any) -> float:
    """The largest |a - b| / max(1, |a| + |b|); infinite if the two differ in form."""
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return difference(list(a.values()), [b[key] for key in a])
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return max(map(difference, a, b), default=0)
    if a == b:
        return 0
    if isinstance(a, int | float) and isinstance(b, int | float) and math.isfinite(a - b):
        return abs(a - b) / max(1, abs(a) + abs(b))
    return math.inf


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", help="a command")
    parser.add_argument("reference", help="another command")
    parser.add_argument("files", nargs="+", type=Path, help="a request or a case on each line")
    parser.add_argument("--rows", default="", help="a pattern over MODULE/FUNCTION/DESCRIPTION")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--tolerance", type=float, default=1e-8)
    options = parser.parse_args()

    tools = Tool(options.tool), Tool(options.reference)
    print("| request | tool, ms | reference, ms | ratio | difference |\n|---|--:|--:|--:|--:|")
    agree = True
    for path in options.files:
        for line in path.read_text(encoding="utf-8-sig").splitlines():
            request = json.loads(line.strip() or "{}")
            if "input" not in request:
                continue
            name = f"{request['module']}/{request['function']}/{request.get('description', '')}"
            if not re.search(options.rows, name):
                continue
            rounds = [[tool.evaluate(request) for tool in tools] for _ in range(options.rounds)]
            ours, theirs = (min(each[side][1] for each in rounds) for side in (0, 1))
            gap = difference(rounds[0][0][0], rounds[0][1][0])
            agree = agree and gap <= options.tolerance
            print(f"| {name} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.3g} | {gap:.0e} |")
    return not agree


if __name__ == "__main__":
    sys.exit(main())
