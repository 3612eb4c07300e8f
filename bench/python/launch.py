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
Command = list[Any]

# An environment each, since the newest versions do not solve together. Without a least version, the
# solver would give up PyTorch's newest for Python's.
PACKAGES = {
    "casadi": ["casadi", "numpy"],
    "cmdstan": ["--no-deps", "cmdstan"],
    "jax": ["jaxlib=*=cpu*", "jax"],
    "torch": ["pytorch>=2.13=cpu_generic*", "numpy"],
    "torch-mkl": ["pytorch>=2.13=cpu_mkl*", "numpy"],
    "torch-2.10": ["pytorch=2.10=cpu_generic*", "numpy"],
}
# The environments of a peer that has several builds, each of which wins some rows.
BUILDS = {"torch": ["torch", "torch-mkl", "torch-2.10"]}
# The first two force older kernels; the others would change how the cores are used.
UNSET = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OMP_WAIT_POLICY", "MKL_NUM_THREADS"}
# Every side gets a malloc that keeps its pages. Otherwise page faults take much of the peers' time.
MALLOC = "mmap_max=0 trim_threshold=4000000000 top_pad=268435456 arena_max=1"
TUNABLES = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in MALLOC.split())}
# With this, XLA compiles a small loop whole.
SMALL_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"


def argument_parser(
    description: str | None, name: str, cores: int | list[int]
) -> argparse.ArgumentParser:
    """`cores` is the default of --cores, which takes several counts if that is a list."""
    parser = argparse.ArgumentParser(description=description)
    several = "+" if isinstance(cores, list) else None
    parser.add_argument("--cores", type=int, nargs=several, default=cores)
    parser.add_argument("rows", nargs="?", default="", help="a regular expression")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peers", type=Path, default=Path("build/peers"), help="holds jax, torch")
    parser.add_argument("--save", type=Path, default=Path(f"build/bench/{name}.jsonl"))
    parser.add_argument("--passes", type=int, default=1, help="each side's fastest pass counts")
    parser.add_argument("--load", type=Path, nargs="+", help="report saved lines; the last wins")
    return parser


def add_choice_of_peers(parser: argparse.ArgumentParser, peers: Iterable[str]) -> None:
    parser.add_argument("--against", nargs="+", choices=list(peers), default=list(peers))
    parser.add_argument("--reuse", type=Path, help="time only ambigrad, beside these saved lines")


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


def keep_jax_programs(folder: Path) -> None:
    """For a benchmark that does not report JAX's time to compile."""
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder.resolve() / "jax_cache")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


def peer_commands(
    folder: Path, script: str, peer: str, options: list[Any], loops: str = ""
) -> dict[str, Command]:
    """The ways to run `script PEER ROWS ...` that may be the peer's fastest, by their titles.

    `options` begins with ROWS. JAX runs the rows whose names begin as `loops` once more, with
    SMALL_LOOPS.
    """

    def command(environment: str, rows: str, *settings: str) -> Command:
        python = [peer_python(folder, environment), "-B", Path(__file__).with_name(script)]
        return ["env", *settings, *python, peer, rows, *options[1:]]

    rows = options[0]
    if peer == "torch-compile":
        cache = f"TORCHINDUCTOR_CACHE_DIR={folder.resolve() / 'inductor'}"
        # conda-forge keeps SLEEF apart. Unless it is loaded, Inductor writes only scalar code.
        sleef = f"LD_PRELOAD={peer_folder(folder, 'torch').resolve() / 'lib/libsleef.so'}"
        return {peer: command("torch", rows, cache, sleef)}
    commands = {name: command(name, rows) for name in BUILDS.get(peer, [peer])}
    if peer == "jax" and loops:
        picked = f"^(?=.*?(?:{rows}))(?:{loops})"
        commands["jax with small loops"] = command(peer, picked, f"XLA_FLAGS={SMALL_LOOPS}")
    return commands


def run(command: Command, cores: int, given: Iterable[Line] = ()) -> list[Line]:
    """The JSON lines that a command prints. `given` is its input."""
    available = sorted(os.sched_getaffinity(0))
    if not 1 <= cores <= len(available):
        sys.exit(f"cannot run on {cores} cores: this machine offers {len(available)}")
    inherited = {key: value for key, value in os.environ.items() if key not in UNSET}
    # PyTorch would start a thread for each core of the machine, and not of the process.
    threads = {"OMP_NUM_THREADS": str(cores)}
    done = subprocess.run(
        ["taskset", "-c", ",".join(map(str, available[:cores])), *map(str, command)],
        input="".join(json.dumps(line) + "\n" for line in given),
        stdout=subprocess.PIPE,
        text=True,
        env=inherited | TUNABLES | threads,
    )
    lines = [json.loads(text) for text in done.stdout.splitlines() if text.startswith("{")]
    explained = done.returncode > 0 and any("error" in line for line in lines)
    if done.returncode and not explained:
        sys.exit(f"{' '.join(map(str, command))} ended with status {done.returncode}")
    return lines


def take_turns(commands: dict[str, Command], cores: int, passes: int) -> list[Line]:
    """The fastest lines of several passes. In turns, a noisy machine slows every side alike."""
    lines = []
    for _ in range(passes):
        for name, command in commands.items():
            print(f"Timing {name} on {cores} core(s)", file=sys.stderr)
            lines += run(command, cores)
    return fastest(lines)


def on_each_core_count(
    args: argparse.Namespace, commands: dict[str, Command], **setting: Any
) -> list[Line]:
    """Saves and gives the commands' lines, with those of --reuse for the sides that did not run.

    The file that is reused stays as it is.
    """
    saved, lines = load([args.reuse] if args.reuse else []), []
    for cores in args.cores:
        marks = setting | {"cores": cores}
        timed = [line | marks for line in take_turns(commands, cores, args.passes)]
        rows, sides = ({line.get(key) for line in timed} for key in ("row", "peer"))
        alike = (line for line in saved if marks.items() <= line.items())
        lines += [x for x in alike if x.get("row") in rows and x.get("peer") not in sides] + timed
        if not args.reuse or args.reuse.resolve() != args.save.resolve():
            save(args.save, lines)
    return lines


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
