"""The table and the summary figures of one run of the benchmark."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from statistics import geometric_mean

from launch import Line
from tables import at_least, at_most, microseconds, print_table, print_targets, times

PEERS = {"jax": "JAX jit", "torch": "PyTorch", "torch-compile": "torch.compile"}
COMPILED, EAGER = "ambigrad", "ambigrad-eager"
EAGER_WORKLOADS = {"activations", "rosenbrock", "logistic", "mlp"}
# These are sparse or sequential, and say little about fused tensor code.
NOT_DENSE_WORKLOADS = ("brusselator", "rollout")
STREAMED_WORKLOADS = {"activations", "rosenbrock", "options"}


def distance(ours: Line, theirs: Line, field: str = "projection") -> float:
    """Between two fingerprints, relative to the norm. That of the projections estimates how far
    the entries are apart."""
    gap = abs(ours[field] - theirs[field])
    return gap / max(ours["norm"], theirs["norm"]) if gap else 0


@dataclass
class Tolerance:
    """Errors at right angles to the results leave their norm alone, so it agrees more closely."""

    norm: float
    projection: float

    def allows(self, ours: Line, theirs: Line) -> bool:
        return all(distance(ours, theirs, field) <= most for field, most in vars(self).items())


TOLERANCES = {"f32": Tolerance(1e-5, 1e-4), "f64": Tolerance(1e-10, 1e-10)}


def fingerprint_text(line: Line) -> str:
    return f"norm {line['norm']:.12g}, projection {line['projection']:.12g}"


@dataclass
class Row:
    name: str
    lines: dict[str, Line]  # by peer; only those that ran

    @property
    def workload(self) -> str:
        return self.name.split("/")[0]

    @property
    def size(self) -> str:
        return self.name.split("/")[2]

    def seconds(self, peer: str) -> float | None:
        return self.lines[peer]["seconds"] if peer in self.lines else None

    def fastest_peer(self) -> str | None:
        ran = [peer for peer in PEERS if peer in self.lines]
        return min(ran, key=lambda peer: self.lines[peer]["seconds"], default=None)

    def speedup(self, ours: str = COMPILED, peer: str | None = None) -> float | None:
        """Against `peer`, or else against the fastest."""
        mine, theirs = self.seconds(ours), self.seconds(peer or self.fastest_peer() or "")
        return theirs / mine if mine and theirs else None

    def start_up(self, peer: str) -> float | None:
        """The first call less a warm one; None if noise hides the difference."""
        line = self.lines.get(peer)
        extra = line["first_call"] - line["seconds"] if line else 0
        return extra if extra > 0 else None

    def agrees(self) -> bool:
        return all(
            TOLERANCES[mine["dtype"]].allows(mine, other)
            for ours, mine in self.lines.items()
            if ours.startswith(COMPILED)
            for other in self.lines.values()
        )


@dataclass
class Run:
    """All that was measured on one number of cores at one scale."""

    cores: int
    scale: float
    rows: list[Row]
    peak: dict[str, float]
    faults: list[str]

    @property
    def title(self) -> str:
        scale = "" if self.scale == 1 else f", scale {self.scale:g}"
        return f"{self.cores} core{'s' * (self.cores > 1)}{scale}"

    def speedups(self, size: str) -> dict[str, float]:
        return {row.name: s for row in self.rows if row.size == size and (s := row.speedup())}


def gather(cores: int, scale: float, lines: list[Line]) -> Run:
    run = Run(cores, scale, [], {}, [])
    rows: dict[str, dict[str, Line]] = defaultdict(dict)
    for line in lines:
        if "peak" in line:
            run.peak = line["peak"]
        elif "error" not in line:
            rows[line["row"]][line["peer"]] = line
        elif line["peer"] not in PEERS:
            run.faults.append(f"{line['row']}: {line['peer']} failed: {line['error']}")
    for row in (Row(name, by_peer) for name, by_peer in rows.items()):
        if row.agrees():
            run.rows.append(row)
        else:
            found = "; ".join(f"{peer} {fingerprint_text(x)}" for peer, x in row.lines.items())
            run.faults.append(f"{row.name}: not compared, since the results differ: {found}")
    run.rows.sort(key=lambda row: row.size)
    return run


def runs_of(lines: list[Line]) -> list[Run]:
    groups = defaultdict(list)
    for line in lines:
        groups[line["cores"], line["scale"]].append(line)
    return [gather(*key, group) for key, group in sorted(groups.items())]


def share_of_peak(run: Run, row: Row) -> float | None:
    line = row.lines.get(COMPILED, {})
    if not run.peak or "flops" not in line:
        return None
    return 100 * line["flops"] / line["seconds"] / run.peak[line["dtype"]]


def cells(run: Run, row: Row) -> list[str]:
    share, compiled = share_of_peak(run, row), row.lines.get(COMPILED)
    return [
        row.name,
        *(microseconds(row.seconds(peer)) for peer in (*PEERS, EAGER, COMPILED)),
        times(row.speedup()),
        times(row.speedup(EAGER, "torch")),
        f"{planning * 1e3:.2f}" if (planning := row.start_up(COMPILED)) else "-",
        f"{compiled['extra_bytes'] / 1024:.0f}" if compiled else "-",
        f"{share:.0f}%" if share else "-",
    ]


def targets(run: Run) -> list[list[str]]:
    found = []
    large, small = run.speedups("large"), run.speedups("small")
    for size, ratios, goal in (("large", large, 3.5), ("small", small, 25)):
        if ratios:
            what = f"{len(ratios)} {size} rows against the fastest peer, geometric mean"
            found.append(at_least(what, geometric_mean(ratios.values()), goal))
    every = large | small
    for kind, special in (("", False), (" of brusselator and rollout", True)):
        if names := [name for name in every if name.startswith(NOT_DENSE_WORKLOADS) == special]:
            worst = min(names, key=every.__getitem__)
            found.append(at_least(f"the worst row{kind}, {worst}", every[worst], 1.15))
    start_ups = [(row.start_up("jax"), row.start_up(COMPILED)) for row in run.rows]
    if planning := [theirs / ours for theirs, ours in start_ups if theirs and ours]:
        what = f"recording and planning against JAX, {len(planning)} rows, geometric mean"
        found.append(at_least(what, geometric_mean(planning), 20))
    for row in (row for row in run.rows if row.size == "large" and COMPILED in row.lines):
        if row.workload in ("mlp", "attention") and (share := share_of_peak(run, row)):
            what = f"share of the peak FLOP rate, {row.name}"
            found.append(at_least(what, share, 85 if run.cores == 1 else 80, "%"))
        if row.workload in STREAMED_WORKLOADS:
            extra = row.lines[COMPILED]["extra_bytes"] / 1024
            found.append(at_most(f"extra memory, {row.name}", extra, 256 * run.cores, " KiB"))
    for size, eager_goal in (("large", 1.5), ("small", 10)):
        rows = [row for row in run.rows if row.size == size and row.workload in EAGER_WORKLOADS]
        if eager := [s for row in rows if (s := row.speedup(EAGER, "torch"))]:
            what = f"eager against PyTorch eager, {len(eager)} {size} rows, geometric mean"
            found.append(at_least(what, geometric_mean(eager), eager_goal))
    return found


def print_run(run: Run) -> None:
    print(f"## {run.title}\n\nMicroseconds a call.", end=" ")
    print(*(f"Peak {dtype}: {rate / 1e9:.0f} GFLOP/s." for dtype, rate in run.peak.items()), "\n")
    header = ["row", *PEERS.values(), "eager", "compiled", "vs fastest", "eager vs PyTorch"]
    header += ["planning, ms", "extra KiB", "of peak"]
    print_table(header, [cells(run, row) for row in run.rows])
    if found := targets(run):
        print_targets(found)
    for fault in run.faults:
        print(f"FAULT {fault}")
