"""Build the compiled peers of bench/statistics in PEERS/statistics, unless they are up to date:
Stan's programs as stan.so, and TMB's model as bym2.so."""

from __future__ import annotations

import hashlib
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import launch

SOURCES = Path(__file__).resolve().parents[1] / "statistics"
# Stan at its best. Hidden symbols spare its tape the indirections of a shared library.
GXX = "g++ -std=c++17 -O3 -march=native -fno-math-errno -w -shared -fPIC -fvisibility=hidden"
MACROS = "_REENTRANT BOOST_DISABLE_ASSERTS STAN_NO_RANGE_CHECKS NDEBUG TBB_INTERFACE_NEW"
HEADERS = [
    "src",
    "lib/rapidjson_*",
    "lib/stan_math",
    "lib/stan_math/lib/eigen_*",
    "lib/stan_math/lib/boost_*",
    "lib/stan_math/lib/sundials_*/include",
    "lib/stan_math/lib/sundials_*/src/sundials",
]


def translated(cmdstan: Path, program: Path, folder: Path) -> str:
    """stanc's C++ without its virtual base and footer, so that only the gradient is compiled."""
    header = folder / f"{program.stem}.hpp"
    subprocess.run([cmdstan / "bin/stanc", "--O1", f"--o={header}", program], check=True)
    text = header.read_text().split("\nusing stan_model = ")[0].replace("const final", "const")
    return re.sub(r"model_base_crtp(<\w+>|(?=\(0\)))", "stan::model::prob_grad", text) + "\n"


def build_stan(peers: Path, folder: Path) -> None:
    cmdstan = launch.peer_folder(peers, "cmdstan") / "bin/cmdstan"
    programs = sorted((SOURCES / "stan").glob("*.stan"))
    names = " ".join(f"X({program.stem})" for program in programs)
    texts = [translated(cmdstan, program, folder) for program in programs]
    (folder / "programs.hpp").write_text("".join(texts) + f"#define STAN_PROGRAMS(X) {names}\n")
    includes = [folder, *(path for each in HEADERS for path in (cmdstan / "stan").glob(each))]
    options = [*(f"-D{macro}" for macro in MACROS.split()), *(f"-I{path}" for path in includes)]
    output = ["-ltbb", "-pthread", "-o", str(folder / "stan.so")]
    subprocess.run([*GXX.split(), *options, SOURCES / "stan/gradient.cpp", *output], check=True)


def build_tmb(_peers: Path, folder: Path) -> None:
    shutil.copy(SOURCES / "tmb/bym2.cpp", folder)
    command = 'TMB::compile("bym2.cpp", "-O2 -march=native -w", framework = "TMBad")'
    subprocess.run(["Rscript", "-e", command], cwd=folder, stdout=sys.stderr, check=True)


def library(
    peers: Path, name: str, sources: Iterable[Path], build: Callable[[Path, Path], None]
) -> Path:
    folder = peers.resolve() / "statistics"
    record = folder / f"{name}.sha256"
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    if not record.exists() or record.read_text() != digest:
        print(f"Compiling {folder / name}.so, which takes minutes", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        build(peers, folder)
        record.write_text(digest)
    return folder / f"{name}.so"


def stan_library(peers: Path) -> Path:
    return library(peers, "stan", (SOURCES / "stan").iterdir(), build_stan)


def tmb_library(peers: Path) -> Path:
    return library(peers, "bym2", [SOURCES / "tmb/bym2.cpp"], build_tmb)
