"""numpy_exchange.py NPY_COPY LIBRARY: .npy files and DLPack against NumPy itself."""

import ctypes
import gc
import io
import itertools
import os
import resource
import signal
import subprocess
import sys
import tempfile
import unittest
import weakref
from ctypes import c_bool, c_char_p, c_int, c_void_p, py_object
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from from_python import SIGNATURES, load  # noqa: E402

NPY_COPY, LIBRARY = sys.argv[1:]
ag = load(
    LIBRARY,
    SIGNATURES
    | {
        "ag_clear_error": (None, c_void_p),
        "ag_load_npy": (c_void_p, c_void_p, c_char_p),
        "ag_save_npy": (c_int, c_char_p, c_void_p),
        "ag_from_dlpack": (c_void_p, c_void_p, c_void_p),
        "ag_to_dlpack": (c_void_p, c_void_p),
        "ag_from_dlpack_versioned": (c_void_p, c_void_p, c_void_p),
        "ag_to_dlpack_versioned": (c_void_p, c_void_p, c_bool),
        "ag_write": (c_int, c_void_p, c_void_p),
        "ag_neg": (c_void_p, c_void_p),
    },
)
python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype = c_void_p
python.PyCapsule_GetPointer.argtypes = python.PyCapsule_SetName.argtypes = [py_object, c_char_p]
python.PyCapsule_New.restype = py_object
python.PyCapsule_New.argtypes = [c_void_p, c_char_p, c_void_p]


def saved(array: np.ndarray, version: tuple[int, int] | None = None) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(text: str, data: bytes = b"") -> bytes:
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


class WithContext(unittest.TestCase):
    def setUp(self) -> None:
        self.ctx = ag.ag_ctx_new(None)
        self.addCleanup(self.free)

    def free(self) -> None:
        ag.ag_ctx_free(self.ctx)
        self.ctx = None

    def error(self) -> str:
        message = ag.ag_message(self.ctx).decode()
        ag.ag_clear_error(self.ctx)
        return message

    def same(self, got: np.ndarray, expected: np.ndarray) -> None:
        self.assertEqual((got.dtype, got.shape), (expected.dtype, expected.shape))
        np.testing.assert_array_equal(got, expected)


class Files(WithContext):
    def setUp(self) -> None:
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source, self.target = self.folder / "in é.npy", self.folder / "out.npy"

    def load(self, contents: bytes) -> int | None:
        self.source.write_bytes(contents)
        return ag.ag_load_npy(self.ctx, bytes(self.source))

    def copy(self, contents: bytes) -> np.ndarray:
        self.assertEqual(ag.ag_save_npy(bytes(self.target), self.load(contents)), 0, self.error())
        return np.load(self.target)

    def test_every_type_order_version_and_shape(self) -> None:
        random = np.random.default_rng(1)
        layouts = itertools.cycle(itertools.product("CF", [(1, 0), (2, 0), (3, 0)]))
        shapes = [(), (0,), (5,), (2, 0, 3), (3, 4), (2, 3, 4), (2, 1, 2, 1, 2, 1, 2, 3)]
        for code, order, shape in itertools.product(
            "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split(), "<>", shapes
        ):
            axes, version = next(layouts)
            if code[0] in "iu":
                limits, wide = np.iinfo(code), "i8"
                values = random.integers(limits.min, min(limits.max, 2**63 - 1), shape)
            else:
                values, wide = random.normal(size=shape), "f4" if code == "f2" else code
                if code[0] != "f":
                    values = values > 0 if code == "b1" else values + 1j / values
            array = np.array(values, order + code, order=axes)
            with self.subTest(dtype=order + code, shape=shape, axes=axes, version=version):
                self.same(self.copy(saved(array, version)), array.astype(wide))

    def test_every_half(self) -> None:
        halves = np.arange(2**16, dtype="u2").view("f2")
        got = self.copy(saved(halves))
        self.same(got, halves.astype("f4"))
        self.same(np.signbit(got), np.signbit(halves))

    def test_headers_of_other_writers(self) -> None:
        data = np.arange(6.0).reshape(2, 3)
        for text in [
            "{'descr': '<f8', 'fortran_order': False, 'shape': (2L, 3L), }\n",
            '{"shape":(2,3,),"fortran_order":False,"descr":"=f8"}',
        ]:
            self.same(self.copy(with_header(text, data.tobytes())), data)

    def test_refusals_name_the_cause(self) -> None:
        archive = io.BytesIO()
        np.savez(archive, np.ones(2))
        start = "{'descr': '<f8', 'fortran_order': False"
        for cause, contents in {
            "Python objects": saved(np.array([{}, 1])),
            "records": saved(np.zeros(2, [("α", "f8"), ("b", "i4")]), (3, 0)),
            "strings": saved(np.array(["a"])),
            "dates": saved(np.zeros(2, "M8[s]")),
            "precision": saved(np.zeros(2, np.longdouble)),
            "too large for i64": saved(np.array([1, 2**63], "u8")),
            "limit of 8": saved(np.zeros((1,) * 9)),
            ".npz": archive.getvalue(),
            "not a .npy file": b"1,2,3\n",
            "empty": b"",
            "version is 4.0": b"\x93NUMPY\4\0",
            "1 MiB": b"\x93NUMPY\2\0\xff\xff\xff\xff",
            "lacks the key 'shape'": with_header(start + "}"),
            "unknown key": with_header(start + ", 'shape': (), 'x': 1}"),
            "malformed": with_header(start + ", 'shape': (1.5,)}"),
            "negative": with_header(start + ", 'shape': (-1,)}"),
            "2^56": with_header(start + f", 'shape': ({2**70}, 4)}}"),
            "cut off": with_header(start + f", 'shape': ({2**50},)}}"),
        }.items():
            self.assertIsNone(self.load(contents), cause)
            self.assertIn(cause, self.error())
        for cause, path in {"directory": self.folder, "No such file": self.target}.items():
            self.assertIsNone(ag.ag_load_npy(self.ctx, bytes(path)))
            self.assertIn(cause, self.error())

    def test_a_file_cut_anywhere(self) -> None:
        whole = saved(np.arange(3.0))
        for length in range(1, len(whole)):
            self.assertIsNone(self.load(whole[:length]))
            self.assertIn("cut off", self.error())

    def test_a_failed_save_leaves_the_old_file(self) -> None:
        def small_disk() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        np.save(self.source, np.ones(10000))
        self.target.write_text("old")
        command = [NPY_COPY, self.source, self.target]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_disk)
        self.assertEqual(done.returncode, 1)
        self.assertIn("File too large", done.stderr)
        self.assertEqual(self.target.read_text(), "old")
        self.assertEqual(set(self.folder.iterdir()), {self.source, self.target})

    def test_links_permissions_and_pipes_stay(self) -> None:
        real, pipe = self.folder / "real.npy", self.folder / "pipe"
        real.touch(0o600)
        self.target.symlink_to(real)
        self.copy(saved(np.ones(2)))
        self.same(np.load(real), np.ones(2))
        self.assertEqual(real.stat().st_mode & 0o777, 0o600)
        os.mkfifo(pipe)
        with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            self.assertEqual(ag.ag_save_npy(bytes(pipe), self.load(saved(np.ones(2)))), 0)
            self.same(np.load(io.BytesIO(reader.read())), np.ones(2))

    def test_npy_copy_prints_and_saves_in_place(self) -> None:
        np.save(self.source, np.array([3, -4], "i2"))
        printed = subprocess.check_output([NPY_COPY, self.source, self.source], text=True)
        self.assertRegex(printed, r"i64\[2\].*3.*-4")
        self.same(np.load(self.source), np.array([3, -4]))


class DLPack(WithContext):
    FRESH, USED = b"dltensor", b"used_dltensor"  # the names of a capsule

    def take(self, array: np.ndarray) -> int | None:
        capsule = array.__dlpack__()
        tensor = ag.ag_from_dlpack(self.ctx, python.PyCapsule_GetPointer(capsule, self.FRESH))
        if tensor:
            python.PyCapsule_SetName(capsule, self.USED)
        return tensor

    def give(self, tensor: int | None) -> np.ndarray:
        return self.as_array(ag.ag_to_dlpack(tensor))

    def as_array(self, managed: int | None) -> np.ndarray:
        self.assertTrue(managed, self.error())
        capsule = python.PyCapsule_New(managed, self.FRESH, None)

        class Lender:
            def __dlpack__(self, **_: object) -> object:
                return capsule

        return np.from_dlpack(Lender())

    def test_both_ways_without_a_copy(self) -> None:
        for code in ["i8", "f4", "f8", "c8", "c16"]:
            a = np.arange(24).reshape(4, 6).astype(code)
            for view in [a, a.T, a[::-1, 1::2], a[1, 2, ...], a[:0]]:
                tensor = self.take(view)
                back = self.give(tensor)
                self.same(back, view)
                self.assertTrue(view.size == 0 or back.ctypes.data == view.ctypes.data)
                self.same(self.give(ag.ag_neg(tensor)), -view)

    def test_memory_lives_as_long_as_its_last_user(self) -> None:
        array = np.arange(1e6)
        alive = weakref.ref(array)
        tensor = self.take(array)
        back, negated = self.give(tensor), self.give(ag.ag_neg(tensor))
        del array
        self.free()
        self.same(negated, -back)
        self.assertIsNotNone(alive())
        del back
        gc.collect()
        self.assertIsNone(alive())

    def test_a_refused_array_stays_the_callers(self) -> None:
        array = np.ones(3, "i4")
        alive = weakref.ref(array)
        self.assertIsNone(self.take(array))
        self.assertIn("32 bits", self.error())
        del array
        self.assertIsNone(alive())


@unittest.skipIf(np.lib.NumpyVersion(np.__version__) < "2.1.0", "NumPy lacks the versioned form")
class VersionedDLPack(DLPack):
    FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"

    def take(self, array: np.ndarray) -> int | None:
        capsule = array.__dlpack__(max_version=(1, 0))
        managed = python.PyCapsule_GetPointer(capsule, self.FRESH)
        tensor = ag.ag_from_dlpack_versioned(self.ctx, managed)
        if tensor:
            python.PyCapsule_SetName(capsule, self.USED)
        return tensor

    def give(self, tensor: int | None) -> np.ndarray:
        return self.as_array(ag.ag_to_dlpack_versioned(tensor, False))

    def test_a_read_only_array_stays_so(self) -> None:
        for array in [np.frombuffer(np.arange(3.0).tobytes()), np.broadcast_to(2.0, (2, 3))]:
            tensor = self.take(array)
            back = self.give(tensor)
            self.same(back, array)
            self.assertEqual((back.ctypes.data, back.flags.writeable), (array.ctypes.data, False))
            self.assertNotEqual(ag.ag_write(tensor, ag.ag_neg(tensor)), 0)
            self.assertIn("read-only", self.error())

    def test_we_can_lend_read_only(self) -> None:
        lent = self.as_array(ag.ag_to_dlpack_versioned(ag.ag_neg(self.take(np.ones(2))), True))
        self.same(lent, -np.ones(2))
        self.assertFalse(lent.flags.writeable)


unittest.main(argv=sys.argv[:1])
