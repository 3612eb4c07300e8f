"""safetensors_exchange.py LIBRARY: safetensors files against the safetensors package itself."""

import json
import sys
import tempfile
import unittest
from ctypes import c_char_p, c_int, c_void_p
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import load_file, save

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from from_python import SIGNATURES, load  # noqa: E402

ag = load(
    sys.argv[1],
    SIGNATURES
    | {
        "ag_clear_error": (None, c_void_p),
        "ag_load_safetensors": (c_void_p, c_void_p, c_char_p),
        "ag_save_safetensors": (c_int, c_char_p, c_void_p),
    },
)


def with_header(header: object, data: bytes = b"") -> bytes:
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def entry(begin: int, end: int, dtype: str = "F32", shape: object = (1,)) -> dict[str, object]:
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


class Files(unittest.TestCase):
    def setUp(self) -> None:
        self.ctx = ag.ag_ctx_new(None)
        self.addCleanup(ag.ag_ctx_free, self.ctx)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source, self.target = folder / "in é.safetensors", folder / "out.safetensors"

    def error(self) -> str:
        message = ag.ag_message(self.ctx).decode()
        ag.ag_clear_error(self.ctx)
        return message

    def load(self, contents: bytes) -> int | None:
        self.source.write_bytes(contents)
        return ag.ag_load_safetensors(self.ctx, bytes(self.source))

    def check_copy(self, arrays: dict[str, np.ndarray]) -> None:
        loaded = self.load(save(arrays, {"format": "np"}))
        self.assertEqual(ag.ag_save_safetensors(bytes(self.target), loaded), 0, self.error())
        copies = load_file(self.target)
        self.assertEqual(copies.keys(), arrays.keys())
        for name, array in arrays.items():
            wide = (
                "i8" if array.dtype.kind in "iu" else "f4" if array.itemsize == 2 else array.dtype
            )
            np.testing.assert_array_equal(copies[name], array.astype(wide), name, strict=True)

    def test_every_type_and_shape(self) -> None:
        random = np.random.default_rng(1)
        self.check_copy(
            {
                f"{code} {shape}": np.array(
                    random.integers(-100, 100, shape) % 101 - 50 * (code[0] != "u")
                ).astype(code)
                for code in "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8".split()
                for shape in [(), (0,), (5,), (2, 0, 3), (3, 3), (2, 1, 2, 1, 2, 1, 2, 3)]
            }
        )

    def test_every_number_of_16_bits(self) -> None:
        bits = np.arange(2**16, dtype="u2")
        with np.errstate(invalid="ignore"):
            self.check_copy({"f16": bits.view("f2"), "bf16": bits.view(ml_dtypes.bfloat16)})

    def test_names_stay_text(self) -> None:
        names = ["", 'a"b\\', "\\u0000", "line\nbreak", "%s%n", "α/β", "😀", "x" * 5000]
        self.check_copy({name: np.array([k], "f4") for k, name in enumerate(names)})
        self.check_copy({})

    def test_each_tensor_is_aligned(self) -> None:
        self.check_copy({code: np.ones(3, code) for code in ["b1", "f4", "i1", "f8"]})
        contents = self.target.read_bytes()
        length = int.from_bytes(contents[:8], "little")
        for fields in json.loads(contents[8 : 8 + length]).values():
            begin, end = fields["data_offsets"]
            self.assertEqual((8 + length + begin) % ((end - begin) // 3), 0)

    def test_refusals_name_the_cause(self) -> None:
        four, one = bytes(4), json.dumps(entry(0, 4))
        other = json.dumps(entry(4, 8))
        for cause, contents in {
            "empty": b"",
            "zip archive": b"PK\3\4" + bytes(20),
            "not a safetensors file": b"version https://git-lfs.github.com/spec/v1\n",
            "16 MiB": (1 << 40).to_bytes(8, "little") + b"{",
            "not valid JSON": with_header(b'{"w": }'),
            "utf-8": with_header(b'{"\xe9": 1}'),
            "zero byte": with_header({"a\0b": entry(0, 4)}, four),
            "lacks a valid": with_header({"w": entry(0, 4, shape=[1.0])}, four),
            "F8_E4M3": with_header({"w": entry(0, 1, "F8_E4M3")}, b"\0"),
            "limit of 8": with_header({"w": entry(0, 4, shape=[1] * 9)}, four),
            "needs 8 bytes": with_header({"w": entry(0, 4, shape=[2])}, four),
            "overlaps": with_header({"a": entry(0, 4), "b": entry(0, 4)}, four),
            "twice": with_header(f'{{"w": {one}, "w": {other}}}'.encode(), bytes(8)),
            "goes on": with_header({"w": entry(0, 4)}, bytes(5)),
            "cut off": with_header({"w": entry(0, 2**52, shape=[2**50])}),
            "too large for i64": save({"w": np.array([2**63], "u8")}),
        }.items():
            self.assertIsNone(self.load(contents), cause)
            self.assertIn(cause, self.error())

    def test_a_file_cut_anywhere(self) -> None:
        whole = save({"a": np.arange(3.0), "b": np.ones(2, "f2")})
        for length in range(1, len(whole)):
            self.assertIsNone(self.load(whole[:length]))
            self.assertIn("cut off", self.error())


unittest.main(argv=sys.argv[:1])
