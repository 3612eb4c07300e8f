"""Installing the peers, and running a benchmark program on a chosen number of cores."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Line = dict[str, Any]

# An environment each, since the newest versions do not solve together.
PACKAGES = {
    "casadi": ["casadi", "numpy"],
    "cmdstan": ["--no-deps", "cmdstan"],
    "jax": ["jaxlib=*=cpu*", "jax"],
    "torch": ["pytorch=*=cpu_generic*", "numpy"],
}
# The first two force older kernels; the others would override the choice of cores.
UNSET = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OMP_NUM_THREADS", "OMP_WAIT_POLICY"}


def argument_parser(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("rows", nargs="?", default="", help="a regular expression")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peers", type=Path, default=Path("build/peers"), help="holds jax, torch")
    parser.add_argument("--save", type=Path, default=Path(f"build/bench/{name}.jsonl"))
    parser.add_argument("--passes", type=int, default=1, help="each side's fastest pass counts")
    parser.add_argument("--load", type=Path, nargs="+", help="report saved lines; the last wins")
    return parser


def peer_folder(folder: Path, name: str) -> Path:
    """A peer's environment, which is installed if it is missing."""
    if not (folder / name / "bin").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"{folder / name} is missing, and so is micromamba, which would install it")
        print(f"Installing {name} from conda-forge into {folder / name}", file=sys.stderr)
        channel = ["--override-channels", "-c", "conda-forge"]
        create = ["micromamba", "create", "-qy", "-p", str((folder / name).resolve()), *channel]
        subprocess.run([*create, *PACKAGES[name]], check=True)
    return folder / name


def peer_python(folder: Path, name: str) -> Path:
    return peer_folder(folder, name) / "bin" / "python"


def run(command: list[Any], cores: int, given: Iterable[Line] = ()) -> list[Line]:
    """The JSON lines that a command prints. `given` is its input."""
    available = sorted(os.sched_getaffinity(0))
    if not 1 <= cores <= len(available):
        sys.exit(f"cannot run on {cores} cores: this machine offers {len(available)}")
    done = subprocess.run(
        ["taskset", "-c", ",".join(map(str, available[:cores])), *map(str, command)],
        input="".join(json.dumps(line) + "\n" for line in given),
        stdout=subprocess.PIPE,
        text=True,
        env={key: value for key, value in os.environ.items() if key not in UNSET},
    )
    lines = [json.loads(text) for text in done.stdout.splitlines() if text.startswith("{")]
    explained = done.returncode > 0 and any("error" in line for line in lines)
    if done.returncode and not explained:
        sys.exit(f"{' '.join(map(str, command))} ended with status {done.returncode}")
    return lines


def take_turns(commands: dict[str, list[Any]], cores: int, passes: int) -> list[Line]:
    """The fastest lines of several passes. In turns, a noisy machine slows every side alike."""
    lines = []
    for _ in range(passes):
        for name, command in commands.items():
            print(f"Timing {name} on {cores} core(s)", file=sys.stderr)
            lines += run(command, cores)
    return fastest(lines)


def fastest(lines: list[Line]) -> list[Line]:
    """One line for each row and side. A failure wins over any time."""

    def cost(line: Line) -> float:
        if "peak" in line:
            return 1 / line["peak"]["f32"]
        return line["op_seconds"]["taped"] if "op_seconds" in line else line.get("seconds", 0)

    best: dict[tuple[str, str], Line] = {}
    for line in lines:
        key = line.get("row", ""), line.get("peer", "")
        best[key] = min(best.get(key, line), line, key=cost)
    return list(best.values())


def save(path: Path, lines: list[Line]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def load(paths: list[Path]) -> list[Line]:
    lines = []
    for path in paths:
        try:
            texts = path.read_text(encoding="utf-8-sig").splitlines()
            lines += [json.loads(text) for text in texts if text.strip()]
        except (OSError, ValueError) as error:
            sys.exit(f"{path}: {error}")
    return lines
