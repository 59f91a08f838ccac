"""Pair each clip with the few earlier ones that look most like it to a model, in a table larger than memory.

As in SemDeDup (Abbas et al. 2023, arXiv:2303.09540), only clips in one cluster are compared. A clip near a border
joins the clusters on each side, so that a pair is seldom parted. The database sorts the clips by cluster, and
each cluster is clustered again in memory.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers, unit
from kinoseek.data.curate.database import Database, append, streamed

_MIN_COSINE = 0.8
_NEIGHBOURS = 2
_CLOSE_COSINE = 0.9  # among the many angles of one scene, a copy need not be the nearest
_CLOSE_NEIGHBOURS = 6
_DIM = 128
_MAX_EXACT_CLIPS = 10_000
_LEAF_CLIPS = 400  # roughly, in a cluster of the second level
_BORDER = 0.02  # in cosine
_MAX_MEMBERSHIPS = 4
_MAX_CLUSTER_CLIPS = 1_000_000  # in memory at once
_BLOCK = 1024
_MAX_COLUMNS = 2 * _MAX_EXACT_CLIPS
_SAMPLES_PER_CENTRE = 32
_ROWS_AT_ONCE = 65_536
_EARLIER = np.tri(_BLOCK, k=-1, dtype=np.float32)
_PAIR_COLUMNS = ["id", "earlier", "cosine"]

Sketches = NDArray[np.int8]  # (clips, _DIM)
SketchTables = Callable[[], Iterator[pa.Table]]  # each call reads them anew, in the order of `id`


def sketches(vectors: Sequence[Floats | None]) -> pa.Array:
    """A column of short forms of the vectors, with nearly the same cosines."""
    cells = []
    for vector in vectors:
        short = None if vector is None else vector @ _projection(len(vector))
        cells.append(None if short is None else np.rint(127 * short / (abs(short).max() or 1)).astype("i1").tobytes())
    return pa.array(cells, pa.binary())


@functools.cache
def _projection(dim: int) -> Floats:
    # The legacy generator never changes, so cached sketches stay comparable.
    axes, _ = np.linalg.qr(np.random.RandomState(0).normal(size=(max(dim, _DIM), _DIM)))
    return axes[:dim].astype(np.float32)


def find_neighbours(database: Database, count: int, tables: SketchTables) -> None:
    """Make the table `neighbours` of `id` and `earlier`, from `count` rows of `id` and `sketch`.

    A clip is also paired with its nearest among those of negative id, however many others are nearer.
    """
    database.execute("CREATE TABLE near (id BIGINT, earlier BIGINT, cosine FLOAT)")
    if count <= _MAX_EXACT_CLIPS:
        _append_pairs(database, _pairs_within(*_arrays(pa.concat_tables(tables()))))
    else:
        for ids, cluster in _clusters(database, count, tables):
            _append_pairs(database, _pairs_in_cluster(ids, cluster))
    database.execute(f"""CREATE TABLE neighbours AS
        SELECT id, earlier FROM (SELECT id, earlier, max(cosine) AS cosine FROM near WHERE id >= 0 GROUP BY ALL)
        QUALIFY row_number() OVER (PARTITION BY id, earlier < 0 ORDER BY cosine DESC, earlier)
            <= if(cosine >= {_CLOSE_COSINE}, {_CLOSE_NEIGHBOURS}, {_NEIGHBOURS})""")


def _clusters(database: Database, count: int, tables: SketchTables) -> Iterator[tuple[Integers, Sketches]]:
    """The first level. Each level has about as many clusters as the other, which makes for the least work."""
    centre_count = math.ceil(math.sqrt(4 * count / _LEAF_CLIPS))
    step = max(1, count // (centre_count * _SAMPLES_PER_CENTRE))
    sample = np.concatenate([sketches[ids % step == 0] for ids, sketches in map(_arrays, tables())])
    centres = _centres(sample, centre_count)
    for table in tables():
        members, clusters = _memberships(_arrays(table)[1], centres)
        append(database, "clustered", table.take(members).append_column("cluster", pa.array(clusters)))
    rows = streamed(database, "FROM clustered ORDER BY cluster, id", _ROWS_AT_ONCE)
    pieces = (piece for table in rows for piece in _split_by_cluster(table))
    for _, same_cluster in itertools.groupby(pieces, lambda piece: piece["cluster"][0].as_py()):
        while some := list(itertools.islice(same_cluster, _MAX_CLUSTER_CLIPS // _ROWS_AT_ONCE)):
            yield _arrays(pa.concat_tables(some))
    database.execute("DROP TABLE clustered")


def _split_by_cluster(table: pa.Table) -> Iterator[pa.Table]:
    starts = np.flatnonzero(np.diff(table["cluster"].to_numpy(), prepend=-1))
    return (table.slice(start, end - start) for start, end in itertools.pairwise([*starts, len(table)]))


def _pairs_in_cluster(ids: Integers, cluster: Sketches) -> Iterator[pa.Table]:
    """The second level."""
    if len(ids) <= 4 * _LEAF_CLIPS:
        yield from _pairs_within(ids, cluster)
        return
    members, leaves = _memberships(cluster, _centres(cluster, 2 * len(ids) // _LEAF_CLIPS))
    order = np.lexsort([members, leaves])
    for leaf in np.split(members[order], np.flatnonzero(np.diff(leaves[order])) + 1):
        yield from _pairs_within(ids[leaf], cluster[leaf])


def _centres(sketches: Sketches, count: int) -> Floats:
    """A few rounds of spherical k-means on a sample."""
    chosen = np.random.default_rng(0).permutation(len(sketches))[: count * _SAMPLES_PER_CENTRE]
    sample = unit(sketches[chosen].astype(np.float32))
    centres = sample[:count]
    for _ in range(2):
        is_member = (sample @ centres.T).argmax(1) == np.arange(len(centres))[:, None]
        centres = unit(centres + is_member.astype(np.float32) @ sample)
    return centres


def _memberships(sketches: Sketches, centres: Floats) -> tuple[Integers, Integers]:
    """Places in `sketches`, and the clusters that they join: the nearest, and a few that are nearly as near."""
    members = [np.empty(0, np.int64)]
    clusters = [np.empty(0, np.int64)]
    for start in range(0, len(sketches), _BLOCK):
        cosines = unit(sketches[start : start + _BLOCK].astype(np.float32)) @ centres.T
        nearest = [_take_nearest(cosines) for _ in range(min(_MAX_MEMBERSHIPS, len(centres)))]
        for columns, cosine in nearest:
            rows = np.flatnonzero(cosine >= nearest[0][1] - _BORDER)
            members.append(start + rows)
            clusters.append(columns[rows])
    return np.concatenate(members), np.concatenate(clusters)


def _pairs_within(ids: Integers, sketches: Sketches) -> Iterator[pa.Table]:
    """Compare each with all before it; in a crowd that no clustering could part, with the first of them."""
    vectors = unit(sketches.astype(np.float32))
    negatives = int(np.searchsorted(ids, 0))
    for start in range(0, len(ids), _BLOCK):
        block = vectors[start : start + _BLOCK]
        cosines = block @ vectors[: min(start + _BLOCK, _MAX_COLUMNS)].T
        own = cosines[:, start:]
        own *= _EARLIER[: own.shape[0], : own.shape[1]]
        rows = np.flatnonzero(cosines.max(1) >= _MIN_COSINE)
        cosines = cosines[rows]
        nearest = [_take_nearest(cosines[:, :negatives])] if negatives else []
        while len(nearest) < _CLOSE_NEIGHBOURS + bool(negatives) and cosines.max(initial=0) >= _MIN_COSINE:
            nearest.append(_take_nearest(cosines))
        for columns, best in nearest:
            is_near = best >= _MIN_COSINE
            yield pa.table([ids[start + rows[is_near]], ids[columns[is_near]], best[is_near]], _PAIR_COLUMNS)


def _take_nearest(cosines: Floats) -> tuple[Integers, Floats]:
    """Each row's greatest cell, as its column and its value. The cell is then cleared."""
    cells = np.arange(len(cosines)), cosines.argmax(1)
    best = cosines[cells]
    cosines[cells] = -2
    return cells[1], best


def _append_pairs(database: Database, pairs: Iterator[pa.Table]) -> None:
    found = list(pairs)
    if found:
        append(database, "near", pa.concat_tables(found).combine_chunks())


def _arrays(table: pa.Table) -> tuple[Integers, Sketches]:
    cells = table["sketch"].cast(pa.binary(_DIM)).combine_chunks()
    values = np.frombuffer(cells.buffers()[1] or b"", np.int8, len(cells) * _DIM, cells.offset * _DIM)
    return table["id"].to_numpy(), values.reshape(-1, _DIM)
