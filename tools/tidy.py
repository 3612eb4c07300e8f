#!/usr/bin/env python3
"""tidy.py BUILD [FILE...]: run clang-tidy on all cores, once for each of the project's C files."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> int:
    build, *only = (Path(argument).resolve() for argument in sys.argv[1:])
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        # A kernel is compiled once for each instruction set; one of them is checked.
        preferred = file not in commands or "AG_ISA=avx2" in entry["command"]
        if preferred and not file.is_relative_to(build) and (not only or file in only):
            commands[file] = entry

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(file: Path) -> bool:
            tidy = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
            done = subprocess.run([*tidy, "-p", folder, file], capture_output=True, text=True)
            if done.returncode:
                print(done.stdout or done.stderr, flush=True)
            return done.returncode == 0

        results = list(pool.map(passes, commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
