"""Find the clips that repeat an earlier clip, or a clip of a test set. A model proposes pairs, and pixels decide."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from kinoseek.core.errors import DatasetError
from kinoseek.core.progress import Progress
from kinoseek.core.types import as_text
from kinoseek.data.curate import footage
from kinoseek.data.curate.database import Database, append, count_of, streamed
from kinoseek.data.curate.neighbours import find_neighbours, sketches
from kinoseek.data.curate.pool import Pool
from kinoseek.data.curate.rows import Candidate, as_table, candidates, exact_paths
from kinoseek.data.curate.scoring import score
from kinoseek.data.curate.settings import Settings
from kinoseek.data.curate.sources import chunks
from kinoseek.data.curate.work import Work
from kinoseek.data.readers.reading import read_dataset
from kinoseek.data.readers.table import PATH_BYTES

_SPAN = ["path", PATH_BYTES, "start", "end"]
_PAIRS_AT_ONCE = 250
_PAIRS = """SELECT neighbours.id, earlier, later_clip.span AS later_clip, earlier_clip.span AS earlier_clip
    FROM neighbours
    JOIN spans AS later_clip ON later_clip.id = neighbours.id
    JOIN spans AS earlier_clip ON earlier_clip.id = earlier
    ORDER BY neighbours.id, earlier"""


def find_duplicates(database: Database, pool: Pool, rules: Settings, work: Work) -> None:
    """Make the table `duplicates` of `id`, `duplicate_of` and `is_of_test`, for the clips in `scored`."""
    tested = _test_clips(rules, work)
    append(database, "tested", tested.select(["id", *_SPAN]))

    def sketch_tables() -> Iterator[pa.Table]:
        yield tested.select(["id", "sketch"])
        for table in pool.tables(["sketch", "reason"]):
            yield table.filter(pc.is_null(table["reason"])).select(["id", "sketch"])

    work.on_progress(Progress("Looking for duplicates", 0, 1, 0.0))
    find_neighbours(database, count_of(database, "scored") + len(tested), sketch_tables)
    database.execute("""CREATE TABLE spans AS
        SELECT id, struct_pack(path, path_bytes, start, "end") AS span FROM (FROM scored UNION ALL BY NAME FROM tested)
        WHERE id IN (SELECT id FROM neighbours UNION SELECT earlier FROM neighbours)""")
    database.execute("CREATE TABLE duplicates (id BIGINT, duplicate_of VARCHAR, is_of_test BOOLEAN)")
    total = count_of(database, "neighbours")
    last_found = None
    for number, pairs in enumerate(streamed(database, _PAIRS, _PAIRS_AT_ONCE)):
        done = number * _PAIRS_AT_ONCE
        work.on_progress(Progress("Comparing look-alikes", done, total, done / total))
        found = list(_confirmed(pairs, last_found, work.with_note(f"{done:,} of {total:,} pairs compared")))
        if found:
            append(database, "duplicates", pa.Table.from_pylist(found))
            last_found = found[-1]["id"]


def _confirmed(pairs: pa.Table, last_found: object, work: Work) -> Iterator[dict[str, object]]:
    """For each clip, the first of its neighbours that shows the same footage. One that cannot be read shows none."""
    laters, earliers = (candidates(pa.Table.from_struct_array(pairs[name])) for name in ("later_clip", "earlier_clip"))
    strips = work.results("Reading look-alikes", footage.StripStage(), [*laters, *earliers])
    ids = zip(pairs["id"].to_pylist(), pairs["earlier"].to_pylist(), strict=True)
    verdicts: dict[str, bytes] = {}
    for (later_id, earlier_id), later, earlier in zip(ids, laters, earliers, strict=True):
        if later_id == last_found or later not in strips or earlier not in strips:
            continue
        first, second = strips[earlier], strips[later]
        digest = xxhash.xxh3_128_hexdigest(first.data) + xxhash.xxh3_128_hexdigest(second.data)
        verdict = verdicts.get(digest) or work.recalled(footage.METHOD, digest)
        if verdict is None:
            is_same = first.info.kind == second.info.kind and footage.is_same_footage(first.data, second.data)
            verdict = verdicts[digest] = b"same" if is_same else b"other"
        if verdict == b"same":
            last_found = later_id
            yield {"id": later_id, "duplicate_of": as_text(str(earlier.clip)), "is_of_test": earlier_id < 0}
    with work.store.transaction():
        for digest, verdict in verdicts.items():
            work.remember(footage.METHOD, digest, verdict)


def _test_clips(rules: Settings, work: Work) -> pa.Table:
    """The clips of the set named by `exclude`. Their ids are negative, so that they come first."""
    clips = read_dataset(rules.exclude).select(None, ("test", "val")).clips if rules.exclude else []
    rows = [Candidate(clip.path, clip.start, clip.end) for clip in clips]
    found = [sketches([])]
    for some in chunks(rows):
        score(some, rules.model_copy(update={"similarity_model": None}), work)
        found.append(sketches([row.vector for row in some]))
        for row in some:
            row.still = row.vector = None
    lost = [row for row in rows if row.reason]
    if lost:
        example = f"{lost[0].clip}: {lost[0].reason}"
        raise DatasetError(f"{len(lost)} clips of {rules.exclude} are unusable, such as {example}.")
    table = as_table(rows, ["path", "start", "end"]).append_column(PATH_BYTES, exact_paths(rows))
    table = table.append_column("id", pa.array(range(-len(rows), 0), pa.int64()))
    return table.append_column("sketch", pa.concat_arrays(found))
