#!/usr/bin/env python3
"""Draw the README's chart from what four benchmarks have saved: a line of dots for each field."""

from __future__ import annotations

import argparse
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import geometric_mean

import launch
from compare_control import GCC, TRACED
from compare_statistics import MODELS
from report import COMPILED

WIDTH, LEFT, RIGHT, TOP, PITCH = 860, 330, 50, 92, 58
STYLE = """text { font: 14px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: 600 } .quiet { fill: #59636e; font-size: 11.5px }
.mean { font-weight: 600 }
.paper { fill: #fff } .grid { stroke: #d1d9e0 } .even { stroke: #1f2328 }
.faster { fill: #0969da; opacity: .6 } .slower { fill: #bc4c00; opacity: .8 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .quiet { fill: #9198a1 } .paper { fill: #0d1117 }
  .grid { stroke: #3d444d } .even { stroke: #f0f6fc } .faster { fill: #4493f8 }
}"""

TRAINING = ("gpt", "resnet", "forces", "force_loss", "attention", "conv3d", "topk")
CONTROL = ("arm/value", "arm/jacobian", "arm/hessian", "mpc/jacobian", "mpc/hessian")
CONTROL_BY_SCALARS = (*CONTROL, "power_flow/jacobian", "power_flow/hessian")
BY_HAND = ("rosenbrock/grad", "nbody/grad", "diffusion/grad", "llsq/grad")


@dataclass
class Field:
    name: str
    peers: str
    ratios: dict[str, float]


def speedups(path: Path) -> dict[str, float]:
    """Each row's compiled speed over its fastest peer's, on one core."""
    ours: dict[str, float] = {}
    theirs: dict[str, list[float]] = defaultdict(list)
    for line in launch.load([path]):
        if line.get("cores", 1) != 1 or "seconds" not in line or line["peer"] == GCC:
            continue
        if line["peer"] == COMPILED:
            ours[line["row"]] = line["seconds"]
        elif not line["peer"].startswith(COMPILED):
            theirs[line["row"]].append(line["seconds"])
    return {row: min(theirs[row]) / seconds for row, seconds in ours.items() if theirs[row]}


def version(peers: Path, environment: str, package: str) -> str:
    """The first two numbers, from the name of conda's record of the package."""
    record = next((peers / environment / "conda-meta").glob(f"{package}-[0-9]*.json"))
    return ".".join(record.name.split("-")[1].split(".")[:2])


def fields(saved: Path, peers: Path) -> list[Field]:
    names = "peers", "networks", "control", "statistics"
    workloads, networks, control, statistics = (speedups(saved / f"{n}.jsonl") for n in names)
    jax = f"JAX {version(peers, 'jax', 'jax')}"
    torches = sorted({version(peers, build, "pytorch") for build in launch.BUILDS["torch"]})
    frameworks = f"{jax}, PyTorch {'/'.join(torches)}, torch.compile"

    def picked(ratios: dict[str, float], rows: Iterable[str]) -> dict[str, float]:
        return {row: ratios[row] for row in rows}

    models = [row + TRACED for row in CONTROL_BY_SCALARS]
    models += ["arm/batch", "reactions/value_sx", "reactions/jacobian_sx"]
    others = [row for row in networks if row not in (*TRAINING, "wave")]
    large = [row for row in workloads if row.endswith("/large")]
    casadi, stan = version(peers, "casadi", "casadi"), version(peers, "cmdstan", "cmdstan")
    return [
        Field("Large tensors", frameworks, picked(workloads, large)),
        Field("Training", frameworks, picked(networks, TRAINING)),
        Field("Simulation and other large programs", frameworks, picked(networks, others)),
        Field("Control", f"the C that CasADi {casadi} generates", picked(control, models)),
        Field("Statistics", f"Stan {stan}, {jax}", picked(statistics, MODELS)),
        Field(
            "Finance: a price and its sensitivities",
            "the price alone, in plain C",
            picked(control, (f"heston/grad{TRACED}", f"libor/grad{TRACED}")),
        ),
        Field(
            "Gradients derived by hand",
            "C loops, fused by hand and vectorised",
            picked(control, BY_HAND) | picked(networks, ["wave"]),
        ),
    ]


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{top}" y2="{bottom}" class="{style}"/>'


def draw(shown: list[Field], machine: str) -> str:
    """The axis is logarithmic, so that a loss looks as large as a like gain."""
    ratios = [ratio for field in shown for ratio in field.ratios.values()]
    low, high = math.floor(math.log2(min(ratios))), math.ceil(math.log2(max(ratios)))
    bottom = TOP + PITCH * len(shown)

    def place(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(ratio) - low) / (high - low)

    title = "The speed of ambigrad over that of the fastest peer"
    method = f"One core of {machine}. A dot is a benchmark, and a stroke the geometric mean."
    parts = [text(16, 30, title, "title"), text(16, 50, method, "quiet")]
    for ratio in (2.0**power for power in range(low, high + 1)):
        parts.append(upright(place(ratio), TOP - 4, bottom, "even" if ratio == 1 else "grid"))
        parts.append(text(place(ratio), TOP - 10, f"{ratio:.3g}x", "quiet", "middle"))
    for k, field in enumerate(shown):
        y, mean = TOP + PITCH * k + 34, geometric_mean(field.ratios.values())
        parts += [text(16, y - 6, field.name), text(16, y + 10, field.peers, "quiet")]
        for row, ratio in field.ratios.items():
            dot = f'cx="{place(ratio):.1f}" cy="{y}" r="5"'
            style, hint = "faster" if ratio >= 1 else "slower", f"{escape(row)}: {ratio:.2f}x"
            parts.append(f'<circle {dot} class="{style}"><title>{hint}</title></circle>')
        parts.append(upright(place(mean), y - 11, y + 11, "even"))
        parts.append(text(place(mean), y - 15, f"{mean:.1f}x", "mean", "middle"))
    size = f'width="{WIDTH}" height="{bottom + 16}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {bottom + 16}">',
            f"<title>{title}</title>\n<style>{STYLE}</style>",
            f'<rect {size} class="paper"/>',
            *parts,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", help="such as 'an AMD Zen 5 with AVX-512'")
    parser.add_argument("--saved", type=Path, default=Path("build/bench"))
    parser.add_argument("--peers", type=Path, default=Path("build/peers"))
    args = parser.parse_args()
    print(draw(fields(args.saved, args.peers), args.machine), end="")


if __name__ == "__main__":
    main()
