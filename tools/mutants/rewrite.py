"""Makes a copy of the project in which the sign of any derivative rule can be flipped at run time.

Rules are found by their form, so a new one needs no entry here.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
COPIED = ["CMakeLists.txt", "LICENSE", "bench", "cmake", "examples", "include", "src", "tests"]
ONLY_PORTABLE_KERNELS = {
    "cmake/library.cmake": ("x86_64|AMD64", "^$"),
    "src/kernels/isa.c": ("#ifdef __x86_64__", "#if 0"),
    "src/kernels/isa.h": ("#ifdef __x86_64__", "#if 0"),
}

RULE = r"AG_(?:SLOPE|PARTIAL)\(([\w#]+)\)\s*\{"
SHARED_WITH_COMPLEX = "include/ambigrad/scalar/holomorphic.inc"

# Where a mode applies a slope: the files, the expression, and what negates it. An expression that
# ends in an opening bracket goes on to the closing one.
USES = [
    ("include/*/scalar/*.inc", r"AG_INNER\((name##_(slope|da|db)|chain)\)\(", "AG_INNER(neg)"),
    ("include/*/scalar/*.inc", r"AG_INNER\(where\)\((?!mask, a\.value)", "AG_INNER(neg)"),
    ("include/*/scalar/*.inc", r"AG_FN\(incomplete_term_\)\((?!AG_S)", "AG_FN(neg)"),
    ("include/*/scalar/jet.inc", r"ag_double_##name##_(slope|da|db)\(|x\.part_\[k\] \* slope", "-"),
    ("src/kernels/simd/*.inc", r"PLAIN\((name##_(slope|da|db)|chain)\)\((?!VEC )", "-"),
    ("src/kernels/simd/sweep.c", r"\be(\.|->)d[ab]\b", "-"),
    ("src/scalar/sweep.c", r"ag_double_chain\(", "-"),
    ("src/scalar/run.c", r"ag_chain\(", "ag_neg"),
    ("src/ir/rules.c", r"chain_nested\((?=x)|name##_d[ab]_nested\((?=u)", "neg_nested"),
    ("src/ir/rules.c", r"partial\[rule\]\[k\]\(", "neg_emitted"),
    ("src/dual/series.c", r"(?<!\*)\b(product_term|inner_terms|pushed)\(", "ag_neg"),
    ("src/dual/restated.c", r"\b(power|radius|product)\((?=x\[0\])", "ag_neg"),
    ("src/control/ode/ode.c", r"(?<!\*)\bleading_chain\(", "ag_neg"),
]

# The hooks of ag_op, by their types. The last parameter of the first three receives derivatives.
HOOKS = {
    "push": ("void ", "const ag_step *", "ag_tensor *const *", "ag_tensor **", "ag_tensor **"),
    "push_series": (
        "void ",
        "const ag_step *",
        "int ",
        "ag_tensor *const *",
        "ag_tensor **",
        "ag_tensor **",
    ),
    "pull": ("void ", "const ag_pull *", "ag_tensor **"),
    "pull_sparse": (
        "ag_tensor *",
        "ag_ctx *",
        "ag_type ",
        "ag_tensor *",
        "const ag_sparse_cotangent *",
    ),
    "linearize": ("ag_tensor *", "const ag_step *", "ag_tensor **"),
}
# The formulas of an ag_matrix_op. Its hooks flip them as a whole, but not result by result.
MATRIX_FORMULAS = [
    ("void ", "const ag_step *", "ag_tensor *const *", "ag_tensor *const *", "ag_tensor **"),
    ("void ", "const ag_pull *", "ag_tensor *const *", "ag_tensor **"),
]
# The rules for infinite slopes have hooks of the same names but other types, and are not flipped.
STEEP_RULES = r"\bag_steep_rules \w+ = \{[^;]*;"


@dataclass(frozen=True)
class Site:
    path: str
    line: int
    name: str


class Source:
    """A file, the edits to it, and the sites that they make."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.text = (PROJECT / path).read_text()
        self.insertions: list[tuple[int, str]] = []
        self.sites: dict[int, Site] = {}

    def site(self, at: int, name: str) -> str:
        """A new site's number, as C. It does not depend on other files, which need no rebuild."""
        number = zlib.crc32(f"{self.path} {at} {name}".encode())
        self.sites[number] = Site(self.path, self.text.count("\n", 0, at) + 1, name)
        return f"{number}U"

    def flip(self, start: int, end: int, site: str, negate: str) -> None:
        self.insertions += [(start, f"AG_FLIP({site}, {negate}, "), (end, ")")]

    def after_closing(self, opening: int) -> int:
        depth = 0
        for at in range(opening, len(self.text)):
            depth += (self.text[at] in "({") - (self.text[at] in ")}")
            if depth == 0:
                return at + 1
        raise SystemExit(f"{self.path}: a bracket is not closed")

    def in_body(self, head: re.Match[str], pattern: str) -> list[re.Match[str]]:
        end = self.after_closing(head.end() - 1)
        return list(re.compile(pattern).finditer(self.text, head.end(), end))

    def rewritten(self) -> str:
        text = self.text
        for at, insertion in sorted(self.insertions, key=lambda edit: edit[0], reverse=True):
            text = text[:at] + insertion + text[at:]
        return text


def flip_rules(source: Source) -> int:
    """The slopes and partial derivatives of the generic scalar; apart for complex kernels."""
    heads = list(re.finditer(RULE, source.text))
    for head in heads:
        for result in source.in_body(head, r"\breturn\s+([^;]+);"):
            site = source.site(result.start(), head[1])
            if source.path == SHARED_WITH_COMPLEX:
                site = f"IS_COMPLEX ? {source.site(result.start(), 'complex ' + head[1])} : {site}"
            source.flip(*result.span(1), site, "AG_NEG")
    if source.path == SHARED_WITH_COMPLEX:
        choice = (
            "#ifdef AG_HOLOMORPHIC\n#define IS_COMPLEX 1\n#else\n#define IS_COMPLEX 0\n#endif\n"
        )
        source.insertions.append((0, "#undef IS_COMPLEX\n" + choice))
    return len(heads)


def flip_uses(source: Source, pattern: str, negate: str) -> int:
    uses = list(re.finditer(pattern, source.text))
    for use in uses:
        start, end = use.span()
        if use[0].endswith("("):
            end = source.after_closing(end - 1)
        source.flip(start, end, source.site(start, source.text[start:end]), negate)
    return len(uses)


def definitions(source: Source, signature: tuple[str, ...]) -> list[re.Match[str]]:
    """The groups of each are `static` or None, its name, and its parameters' names."""
    result, *types = map(re.escape, signature)
    parameters = r",\s+".join(rf"{c_type}(\w+)" for c_type in types)
    return list(re.finditer(rf"^(static )?{result}(\w+)\({parameters}\) \{{", source.text, re.M))


def flip_assignments(source: Source, head: re.Match[str]) -> None:
    """Those to a function's last parameter, if there are several."""
    last = head.groups()[-1]
    assignments = source.in_body(head, rf"(?:\*{last}|\b{last}\[[^=;]*\]) =\s+([^;]+);")
    values = [found for found in assignments if found[1] != "NULL"]
    for value in values if len(values) > 1 else []:
        source.flip(*value.span(1), source.site(value.start(), f"in {head[2]}"), "(ag_neg)")


def flip_hooks(source: Source, kind: str) -> int:
    """Each hook as a whole, and each of its branches."""
    heads = definitions(source, HOOKS[kind])
    for head in heads:
        static, name = head[1] or "", head[2]
        wrapper = f"\n{static}AG_FLIP_{kind.upper()}({source.site(head.start(), name)}, {name})"
        end = source.after_closing(head.end() - 1)
        source.insertions += [(head.end(2), "_original"), (end, wrapper)]
        if kind in ("push", "pull"):
            flip_assignments(source, head)
    return len(heads)


def flip_matrix_formulas(source: Source) -> int:
    heads = [head for signature in MATRIX_FORMULAS for head in definitions(source, signature)]
    for head in heads:
        if head[2].endswith(("tangents", "gradients")):
            flip_assignments(source, head)
    return len(heads)


def searches() -> Iterator[tuple[str, Callable[..., int], tuple[str, ...]]]:
    yield "include/*/scalar/*.inc", flip_rules, ()
    for files, pattern, negate in USES:
        yield files, flip_uses, (pattern, negate)
    for kind in HOOKS:
        yield "src/**/*.c", flip_hooks, (kind,)
    yield "src/ops/*.c", flip_matrix_formulas, ()


def check_hooks_found(sources: dict[str, Source]) -> None:
    """A hook whose head has an unforeseen form must not go unnoticed."""
    found = {(site.path, site.name) for s in sources.values() for site in s.sites.values()}
    exported = {name for _, name in found if name.startswith("ag_")}
    for path, source in sources.items():
        ops = re.sub(STEEP_RULES, "", source.text)
        parameters = re.findall(r"\w+", " ".join(re.findall(r"#define \w+\(([^)]*)\)", ops)))
        for name in re.findall(rf"\.(?:{'|'.join(HOOKS)}) = (\w+)[,}})]", ops):
            if (path, name) not in found and name not in exported and name not in parameters:
                raise SystemExit(f"{path}: the definition of the hook {name} was not found")


def write_tree(folder: Path, files: dict[str, bytes]) -> None:
    """Leaves the files that are unchanged as they are, for the build's sake."""
    for stale in folder.rglob("*"):
        if stale.is_file() and str(stale.relative_to(folder)) not in files:
            stale.unlink()
    for path, content in files.items():
        target = folder / path
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)


def write_copy(folder: Path) -> dict[int, Site]:
    sources: dict[str, Source] = {}
    for pattern, search, arguments in searches():
        paths = sorted(str(path.relative_to(PROJECT)) for path in PROJECT.glob(pattern))
        sources |= {path: Source(path) for path in paths if path not in sources}
        if not sum(search(sources[path], *arguments) for path in paths):
            raise SystemExit(f"{search.__name__}{arguments} finds nothing in {pattern}")
    check_hooks_found(sources)

    originals = (path for top in COPIED for path in [PROJECT / top, *(PROJECT / top).rglob("*")])
    files = {str(p.relative_to(PROJECT)): p.read_bytes() for p in originals if p.is_file()}
    files |= {path: source.rewritten().encode() for path, source in sources.items()}
    files |= {f"src/ops/{name}": (HERE / name).read_bytes() for name in ("flip.c", "flip.h")}
    for path, (old, new) in ONLY_PORTABLE_KERNELS.items():
        files[path] = files[path].replace(old.encode(), new.encode())
    write_tree(folder, files)
    return {number: site for source in sources.values() for number, site in source.sites.items()}
