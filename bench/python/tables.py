"""Markdown tables, and figures beside their targets."""

from __future__ import annotations

from collections.abc import Sequence


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is text, and the others are aligned right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for first, *rest in (header, rule, *rows):
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print("| " + " | ".join([first.ljust(widths[0]), *cells]) + " |")
    print()


def microseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1e6:.0f}" if seconds >= 1e-4 else f"{seconds * 1e6:.3g}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def at_least(what: str, figure: float, target: float, unit: str = "x") -> list[str]:
    met = "met" if figure >= target else "MISSED"
    return [what, f"{figure:.2f}{unit}", f">= {target:g}{unit}", met]


def at_most(what: str, figure: float, target: float, unit: str = "x") -> list[str]:
    met = "met" if figure <= target else "MISSED"
    return [what, f"{figure:.2f}{unit}", f"<= {target:g}{unit}", met]


def print_targets(rows: Sequence[Sequence[str]]) -> None:
    print_table(["figure", "measured", "target", ""], rows)
