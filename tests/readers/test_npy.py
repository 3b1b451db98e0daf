import gzip
import io
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy_format

from app.readers import ReadError, npy
from tests.readers.reading import NAN, assert_rows, load, post, refusal

NPY = "application/x-npy"


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    npy_format.write_array_header_2_0(file := io.BytesIO(), header)
    return file.getvalue() + bytes(16)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "f2", "longdouble", ">i2", "u8", "?"])
def test_any_real_dtype_and_layout(dtype, order, tmp_path, monkeypatch):
    monkeypatch.setattr(npy, "BLOCK_BYTES", 40)
    monkeypatch.setattr(npy, "COLUMN_MAJOR_BLOCK_BYTES", 40)
    rows = np.arange(33).reshape(11, 3).astype(dtype, order=order)
    assert_rows(post(saved(rows), NPY), rows)
    assert_rows(load(tmp_path / "a.npy", saved(rows)), rows)
    assert_rows(load(tmp_path / "a.npy.gz", gzip.compress(saved(rows))), rows)


def test_float32_stays_float32_and_a_body_is_not_copied(tmp_path):
    body = saved(np.float32([[1, 2], [3, NAN]]))
    batch = post(body, NPY)
    assert np.shares_memory(batch.rows, np.frombuffer(body, np.uint8))
    assert batch.first_missing == "row 2, column 2"
    assert load(tmp_path / "a.npy", body).rows.dtype == np.float32


FAULTS = {
    "cut off": saved(np.eye(3))[:-1],
    "shorter than": saved(np.asfortranarray(np.ones((3, 2))))[:-1],
    "header is damaged or": saved(np.eye(3))[:20],
    "one array": saved(np.eye(3)) * 2,
    "not object": saved(np.array([[1, None]])),
    "not complex": saved(np.eye(2, dtype=complex)),
    "1-dimensional": saved(np.ones(3)),
    "at least one column": claiming((10**15, 0)),
    "is cut off": claiming((10**15, 2)),
    "the limit is": claiming((1, 10**15)),
    "impossible": claiming((-1, -2)),
    "not in .npy format": b"1,2,3\n",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faults_are_named(cause, tmp_path):
    assert cause in refusal(FAULTS[cause], NPY)
    with pytest.raises(ReadError, match=cause):
        load(tmp_path / "a.npy", FAULTS[cause])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_an_archive_with_one_table(save, order, tmp_path):
    rows = np.float32([[1, 2], [3, 4], [5, 6]]).copy(order)
    save(path := tmp_path / "a.npz", labels=[0, 1, 1], rows=rows, names=[["a", "b"]])
    assert_rows(batch := load(path), rows)
    assert batch.left_out == ("labels", "names")


def test_other_archives_are_refused(tmp_path):
    np.savez(path := tmp_path / "a.npz", train=np.eye(2), test=np.eye(2))
    with pytest.raises(ReadError, match="has 2 among 'train', 'test'"):
        load(path)
    with pytest.raises(ReadError, match="damaged, cut off"):
        load(path, path.read_bytes()[:-30])
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    with pytest.raises(ReadError, match="Excel workbook; unpack it"):
        load(path)
