#!/usr/bin/env python3
"""Flips the sign of each derivative rule in turn, and fails unless some test notices each time.

One build holds all mutants. A first run of each test shows that it passes, and which mutants it
reaches. Each mutant then meets those tests, the quickest first, until one fails.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rewrite import PROJECT, Site, write_copy

# Without optimisation some tests are slow. These programs are not built, and any other test is set
# aside once it has used CPU_SECONDS. Either can only let more mutants survive.
LEFT_OUT = {
    "address_space",
    "checker",
    "differential",
    "gradbench",
    "huge",
    "libraries_and_threads",
    "memory",
    "misuse",
    "nist",
    "on_instruction_set",
    "planted_error",
    "products",
    "properties",
    "threads",
    "windows",
    "workloads",
}
CPU_SECONDS = 3
CASES_IN_A_TEST = 20
TIMED_OUT = 124  # the exit status of timeout

# The sites whose sign cannot matter, and why.
EQUIVALENT = {
    "name##_db": "an activation's slope in its parameter is 0",
    "zero_pull": "the pullback of 0 x is 0",
}


@dataclass
class Outcome:
    verdict: Literal["passed", "failed", "slow"]
    seconds: float
    output: str


@dataclass
class Test:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    seconds: float = 0
    reached: set[str] = field(default_factory=set)

    def run(self, limit: int, **settings: str) -> Outcome:
        """The limit is on CPU time, so that the machine's load does not matter."""
        with subprocess.Popen(
            ["timeout", "600", "prlimit", f"--cpu={limit}", *self.command],
            env=os.environ | {"OMP_WAIT_POLICY": "passive"} | self.environment | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime
        if status == 0:
            return Outcome("passed", seconds, output)
        # To Criterion the limit is a crash. The system counts it by ticks, so only roughly.
        stopped = seconds > limit / 2 and ("CRASH" in output or os.WIFSIGNALED(status))
        slow = stopped or os.waitstatus_to_exitcode(status) == TIMED_OUT
        return Outcome("slow" if slow else "failed", seconds, output)

    def trace(self) -> str:
        """Runs without a mutant, and gives the verdict."""
        with tempfile.NamedTemporaryFile("r") as log:
            outcome = self.run(CPU_SECONDS, AG_REACHED=log.name)
            if outcome.verdict == "passed":
                self.seconds, self.reached = outcome.seconds, set(log.read().splitlines())
        if outcome.verdict == "failed":
            print(f"{self.name} fails without a mutant:\n{outcome.output}", flush=True)
        return outcome.verdict

    def kills(self, mutant: str) -> bool:
        """Only the sign may be the cause, and not the extra op, which some tests would count."""
        return all(
            self.run(10 * CPU_SECONDS, AG_MUTANT=mutant, AG_NEGATIONS=count).verdict == verdict
            for count, verdict in [("1", "failed"), ("2", "passed")]
        )


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(source: Path, folder: Path, jobs: int) -> list[Path]:
    """Builds the copy's test programs."""
    flags = f"-DCMAKE_C_FLAGS=-O0 -w -Dalways_inline=unused -include {source}/src/ops/flip.h"
    output_of("cmake", "-S", source, "-B", folder, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", flags)
    targets = output_of("ninja", "-C", folder, "-t", "targets", "all")
    names = set(re.findall(r"^tests/(\w+): C_EXECUTABLE", targets, re.M)) - LEFT_OUT
    programs = [f"tests/{name}" for name in sorted(names)]
    subprocess.run(["ninja", "-C", folder, "--quiet", "-j", str(jobs), *programs], check=True)
    return [folder / program for program in programs]


def case_tests(program: Path, scratch: Path) -> list[Test]:
    """The reference cases, a few at a time."""
    shutil.rmtree(scratch, ignore_errors=True)
    tests = []
    for file in sorted(PROJECT.glob("tests/cases/**/*.jsonl")):
        lines = file.read_text().splitlines(keepends=True)
        for first in range(0, len(lines), CASES_IN_A_TEST):
            folder = scratch / f"{file.parent.name}-{file.stem}-{first + 1}"
            folder.mkdir(parents=True)
            (folder / file.name).write_text("".join(lines[first : first + CASES_IN_A_TEST]))
            tests.append(Test(f"cases {folder.name}", [str(program)], {"AG_CASES": str(folder)}))
    return tests


def tests_of(program: Path) -> list[Test]:
    if program.name == "cases":
        return case_tests(program, program.parents[2] / "cases")
    if program.name == "ranks":
        listing = output_of("ctest", "--test-dir", program.parent, "--show-only=json-v1")
        commands = {test["name"]: test.get("command") for test in json.loads(listing)["tests"]}
        return [Test("ranks", commands["ranks-2"])]
    tests, suite = [], ""
    for line in output_of(program, "--list").splitlines():
        if heading := re.match(r"(\w+): ", line):
            suite = heading[1]
        elif entry := re.match(r"\W+(\w+)", line):
            name = f"{suite}/{entry[1]}"
            tests.append(Test(f"{program.name} {name}", [str(program), "--filter", name]))
    if not tests:
        raise SystemExit(f"{program} lists no tests")
    return tests


def mutants_of(sites: dict[int, Site], tests: list[Test]) -> dict[str, Site]:
    """A hook's site stands for each op and operand that any test brings to it."""
    reached = {name: int(name.split()[0]) for test in tests for name in test.reached}
    unreached = {str(number): number for number in sites.keys() - reached.values()}
    named = [(sites[number], name) for name, number in (reached | unreached).items()]
    named.sort(key=lambda pair: (pair[0].path, pair[0].line, pair[1]))
    return {name: site for site, name in named}


def judge(mutant: str, site: Site, tests: list[Test]) -> str:
    reaching = [test for test in tests if mutant in test.reached]
    if site.name in EQUIVALENT:
        verdict, detail = "equivalent", EQUIVALENT[site.name]
    elif killer := next((test for test in reaching if test.kills(mutant)), None):
        verdict, detail = "killed", f"by {killer.name} ({killer.seconds:.1f} s)"
    else:
        verdict, detail = "SURVIVED", f"{len(reaching)} tests reach it"
    what = " ".join([site.name, *mutant.split()[1:]])
    print(f"{verdict} {site.path}:{site.line} {what}: {detail}\n", end="", flush=True)
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the copy and its build")
    parser.add_argument("only", nargs="?", default="", help="a regular expression for 'PATH NAME'")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    folder = options.folder.resolve()

    sites = write_copy(folder / "source")
    programs = build(folder / "source", folder / "build", options.jobs)
    tests = [test for program in programs for test in tests_of(program)]
    print(f"Running {len(tests)} tests without a mutant", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        traced = list(pool.map(Test.trace, tests))
        print(f"{traced.count('passed')} passed, and {traced.count('slow')} are too slow to use")
        if "failed" in traced:
            return 1
        tests.sort(key=lambda test: test.seconds)
        chosen = {
            mutant: site
            for mutant, site in mutants_of(sites, tests).items()
            if re.search(options.only, f"{site.path} {site.name}")
        }
        verdicts = list(pool.map(lambda mutant: judge(mutant, chosen[mutant], tests), chosen))
    counts = (f"{verdicts.count(v)} {v.lower()}" for v in ("killed", "equivalent", "SURVIVED"))
    print(f"{len(verdicts)} mutants at {len(set(chosen.values()))} sites: {', '.join(counts)}")
    return 0 if verdicts and "SURVIVED" not in verdicts else 1


if __name__ == "__main__":
    sys.exit(main())
