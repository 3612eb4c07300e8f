"""The table of the rows FAMILY.OP, each beside the faster of PyTorch and JAX."""

from __future__ import annotations

from statistics import geometric_mean

from launch import Line
from report import Tolerance, fingerprint_text
from tables import at_least, microseconds, print_table, print_targets, times

SIZES = ("small", "large", "batched")
PEERS = {"torch": "PyTorch", "jax": "JAX"}


def fastest_peer(ours: Line, peers: list[Line], notes: list[str]) -> Line | None:
    """Of the peers that ran the row and agree with us. It is a fault if all that ran disagree."""
    ran = [line for line in peers if "error" not in line]
    # The eigenvectors of close eigenvalues turn with the rounding, and so does such a gradient.
    tolerance = Tolerance(1e-3, 1e-2 if ours["row"].startswith("linalg.") else 1e-3)
    agreeing = [line for line in ran if tolerance.allows(ours, line)]
    for line in peers:
        where = f"{PEERS[line['peer']]} on {line['row']}"
        if "error" in line:
            notes.append(f"{where}: {line['error']}")
        elif line not in agreeing:
            fault = "" if agreeing else "FAULT "
            notes.append(f"{fault}{where}: {fingerprint_text(line)}, not {fingerprint_text(ours)}")
    return min(agreeing, key=lambda line: line["seconds"], default=None)


def report(lines: list[Line]) -> list[str]:
    """Prints the tables, and gives notes on the rows; those of a fault start with FAULT."""
    ours = {line["row"]: line for line in lines if line.get("family") == "math"}
    notes: list[str] = []
    speedups, cells = {}, {}
    for row, line in ours.items():
        if "error" in line:
            notes.append(f"FAULT {row}: {line['error']}")
            continue
        cells[row] = f"{microseconds(line['eager'])}, {microseconds(line['compiled'])}"
        peers = [x for x in lines if x.get("row") == row and x["peer"] in PEERS]
        if peer := fastest_peer(line, peers, notes):
            speedups[row] = peer["seconds"] / line["seconds"]
            name = PEERS[peer["peer"]]
            cells[row] += f" / {microseconds(peer['seconds'])} {name} = {times(speedups[row])}"
    if not cells:
        return notes

    print("Microseconds a call: eager, compiled / the faster peer = speed-up of our faster.\n")
    names = dict.fromkeys(row.rpartition("/")[0] for row in cells)
    print_table(["op", *SIZES], [[n, *(cells.get(f"{n}/{s}", "") for s in SIZES)] for n in names])
    targets = []
    for group in [*dict.fromkeys(row.partition(".")[0] for row in speedups), *SIZES]:
        if ratios := [
            s for row, s in speedups.items() if row.startswith(f"{group}.") or row.endswith(group)
        ]:
            what = f"{len(ratios)} {group} rows, geometric mean"
            targets.append(at_least(what, geometric_mean(ratios), 2))
    slowest = sorted(speedups, key=speedups.__getitem__)
    missed = [row for row in slowest if speedups[row] < 0.9]
    targets += [at_least(row, speedups[row], 0.9) for row in missed or slowest[:1]]
    print_targets(targets)
    return notes
