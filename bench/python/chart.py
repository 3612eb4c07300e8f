"""The README's chart: each large row's speed-up over the fastest peer, as SVG."""

from __future__ import annotations

import math
from html import escape
from statistics import geometric_mean

from report import PEERS, Run

WIDTH, LEFT, RIGHT, TOP, PITCH = 760, 170, 170, 84, 22
STYLE = """text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: 600 } .quiet { fill: #59636e; font-size: 12px }
.paper { fill: #fff } .grid { stroke: #d1d9e0 } .even { stroke: #1f2328 }
.faster { fill: #0969da } .slower { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .quiet { fill: #9198a1 } .paper { fill: #0d1117 }
  .grid { stroke: #3d444d } .even { stroke: #f0f6fc } .faster { fill: #4493f8 }
}"""


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'


def draw(run: Run) -> str:
    """Bars start at 1x on a logarithmic axis, so that a loss looks as large as a like gain."""
    ratios = run.speedups("large")
    rows = sorted((r for r in run.rows if r.name in ratios), key=lambda row: -ratios[row.name])
    low = math.floor(math.log2(min(1, *ratios.values())))
    high = math.ceil(math.log2(max(2, *ratios.values())))
    bottom = TOP + PITCH * len(rows)

    def place(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(ratio) - low) / (high - low)

    mean = geometric_mean(ratios.values())
    title = f"ambigrad runs at {mean:.1f}x the speed of the fastest peer (geometric mean)"
    method = f"Large rows, {run.title}; each against the fastest of {', '.join(PEERS.values())}"
    parts = [text(16, 30, title, "title"), text(16, 50, method, "quiet")]
    for ratio in (2.0**power for power in range(low, high + 1)):
        x, style = place(ratio), "even" if ratio == 1 else "grid"
        ends = f'x1="{x:.1f}" x2="{x:.1f}" y1="{TOP - 4}" y2="{bottom}"'
        parts.append(f'<line {ends} class="{style}"/>')
        parts.append(text(x, TOP - 10, f"{ratio:.3g}x", "quiet", "middle"))
    for k, row in enumerate(rows):
        ratio, y = ratios[row.name], TOP + PITCH * k
        start, end = sorted((place(1), place(ratio)))
        box = f'x="{start:.1f}" y="{y + 3}" width="{end - start:.1f}" height="{PITCH - 6}"'
        parts.append(text(LEFT - 10, y + 15, " ".join(row.name.split("/")[:2]), "", "end"))
        parts.append(f'<rect {box} rx="2" class="{"faster" if ratio >= 1 else "slower"}"/>')
        parts.append(text(end + 6, y + 15, f"{ratio:.2f}x" if ratio < 1 else f"{ratio:.1f}x"))
        parts.append(
            text(WIDTH - 16, y + 15, f"vs {PEERS[str(row.fastest_peer())]}", "quiet", "end")
        )
    size = f'width="{WIDTH}" height="{bottom + 16}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {bottom + 16}">',
            f"<title>{escape(title)}</title>\n<style>{STYLE}</style>",
            f'<rect {size} class="paper"/>',
            *parts,
            "</svg>\n",
        ]
    )
