"""One file of the search index: some contents' records, and their codes grouped by cluster. Never changed."""

import contextlib
import mmap
import os
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers
from kinoseek.media.identity import fingerprint, stamp
from kinoseek.signals.picture.index import codes
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import Records, vectors_of

SUFFIX = ".segment"
_CLUSTER_RECORDS = 256
_SAMPLES_A_CLUSTER = 40
_CLUSTERED_DIMENSIONS = 192
_CHUNK = 8192
_ALIGNMENT = 64


class Segment:
    """Raises `ValueError` if the file is damaged. Its name is its checksum."""

    contents: Integers  # in rising order
    bounds: Integers  # of each content's records
    projection: Floats
    centres: Floats
    typical: Floats  # each cluster's mean
    reach: Floats  # the deviation of a query's similarity within each cluster
    starts: Integers  # of each cluster's codes
    order: NDArray[np.int32]  # the record of each code
    codes: NDArray[Any]
    records: Records
    _ARRAYS = ("contents", "bounds", "projection", "centres", "typical", "reach", "starts", "order", "codes", "records")

    def __init__(self, path: Path) -> None:
        self.path, self._version = path, stamp(path).version
        self._verify()
        self._file, self._reading = path.open("rb", buffering=0), threading.Lock()
        weakref.finalize(self, self._file.close)
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        for name in self._ARRAYS:
            npy.read_magic(self._file)
            shape, _, kind = npy.read_array_header_1_0(self._file)
            self._records_at = self._file.tell()
            setattr(self, name, array := np.ndarray(shape, kind, mapped, self._records_at))
            self._file.seek(array.nbytes + -array.nbytes % _ALIGNMENT, os.SEEK_CUR)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def is_intact(self) -> bool:
        """Asked before each use, as reading a mapped file that was cut short ends the process."""
        try:
            return stamp(self.path).version == self._version
        except OSError:
            return False

    def read(self, first: int, last: int) -> bytes:
        """Not through the map, which would keep every page near those ever touched in memory."""
        with self._reading:
            self._file.seek(self._records_at + first * self.records.itemsize)
            return self._file.read((last - first) * self.records.itemsize)

    def _verify(self) -> None:
        """Every byte is read only if the file was written, copied or moved since it last passed."""
        receipt = self.path.with_suffix(".checked")
        if not receipt.exists() or receipt.read_bytes() != self._version.encode():
            if fingerprint(self.path) != self.path.stem:
                raise ValueError(f"{self.path} is damaged")
            with contextlib.suppress(OSError):  # a read-only library is checked at each start
                receipt.write_bytes(self._version.encode())


def delete(path: Path) -> None:
    for file in (path, path.with_suffix(".checked")):
        file.unlink(missing_ok=True)


def write(folder: Path, contents: list[int], ranker: Ranker, bank: Floats) -> None:
    """`ranker` holds the records of `contents`, which are in rising order."""
    from sklearn.cluster import KMeans

    records, rng = ranker.records, np.random.default_rng(0)
    count = max(1, len(records) // _CLUSTER_RECORDS)
    sample = vectors_of(records[rng.permutation(len(records))[: max(count * _SAMPLES_A_CLUSTER, _CHUNK)]])
    # Clustered by how they score for captions, which is a small part of how pictures differ.
    _, strengths, axes = np.linalg.svd(bank - bank.mean(0), full_matrices=False)
    lens = (axes.T * strengths)[:, :_CLUSTERED_DIMENSIONS]
    means = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0).fit(sample @ lens)
    centres = np.array([sample[means.labels_ == at].sum(0) for at in range(count)])
    centres /= np.maximum(np.bincount(means.labels_, minlength=count), 1)[:, None]
    projection = codes.fit_projection(sample - centres[means.labels_], rng)
    probes = bank[:: max(1, len(bank) // 64)]
    coded, clusters, variances = np.empty(len(records), codes.CODE), [], []
    for at in range(0, len(records), _CHUNK):
        vectors, part = vectors_of(records[at : at + _CHUNK]), coded[at : at + _CHUNK]
        clusters.append(means.predict(vectors @ lens))
        offsets = vectors - centres[clusters[-1]]
        part["nibbles"], part["scale"] = codes.quantised(offsets @ projection.T)
        variances.append(((offsets @ probes.T) ** 2).mean(1))
    coded["typical"], cluster = records["typical"], np.concatenate(clusters)
    order = np.argsort(cluster, kind="stable").astype(np.int32)
    sizes = np.bincount(cluster, minlength=count)

    def mean(values: Floats) -> Floats:
        return (np.bincount(cluster, values, count) / np.maximum(sizes, 1)).astype(np.float32)

    arrays = [np.array(contents, np.int64), ranker.bounds, projection, centres]
    arrays += [mean(coded["typical"]), np.sqrt(mean(np.concatenate(variances))), np.append(0, sizes.cumsum())]
    draft = folder / "draft"
    try:
        with draft.open("wb") as file:
            for array in [*arrays, order, coded[order], records]:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                np.save(file, np.ascontiguousarray(array))
        draft.replace(folder / (fingerprint(draft) + SUFFIX))
    finally:
        draft.unlink(missing_ok=True)
