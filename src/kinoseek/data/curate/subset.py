"""Choose the clips to keep, and their splits, over the whole table at once. The database does the sorting."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from kinoseek.data.curate.database import Database, append, count_of
from kinoseek.data.curate.rows import with_column
from kinoseek.data.curate.settings import TableSettings
from kinoseek.data.readers.table import PATH_BYTES

COLUMNS = ["path", PATH_BYTES, "start", "end", "source", "reason"]  # that `load` needs, besides the scores


def load(database: Database, tables: Iterable[pa.Table], seed: int) -> None:
    """Make the tables `scored`, of the rows that have no reason; `sources`, of theirs; and `files`, of all rows."""
    rng = np.random.default_rng(seed)
    for table in tables:
        append(database, "files", table.group_by(["path", PATH_BYTES]).aggregate([]))
        scored = table.filter(pc.is_null(table["reason"])).drop_columns("reason")
        append(database, "scored", scored.append_column("draw", pa.array(rng.standard_exponential(len(scored)))))
        sources = pc.unique(scored["source"])
        # As `shuffled_sources` orders them: by a hash of the name, so that a split stays when data moves or grows.
        orders = [xxhash.xxh3_64_intdigest(os.path.basename(name).encode(), seed) for name in sources.to_pylist()]
        append(database, "sources", pa.table({"source": sources, "source_order": pa.array(orders, pa.uint64())}))


def choose(database: Database, rules: TableSettings, scores: Sequence[str]) -> None:
    """Make the table `verdicts`. It drops duplicates, then applies FLT, the bounds on `scores`, and DIV."""
    database.execute("CREATE TABLE dropped (id BIGINT, reason VARCHAR)")
    database.execute("CREATE VIEW remaining AS FROM scored ANTI JOIN dropped USING (id)")
    _drop(database, "duplicate: of a test clip", "duplicates WHERE is_of_test")
    if rules.drop_duplicates:
        _drop(database, "duplicate: of an earlier clip", "duplicates WHERE NOT is_of_test")
    if rules.keep_top < 1:
        count = math.ceil(round(rules.keep_top * count_of(database, "remaining"), 6))
        ranked = f'remaining ORDER BY "{rules.rank_by}" DESC NULLS LAST, id OFFSET {count}'
        _drop(database, f"{rules.rank_by}: not in the top {100 * rules.keep_top:g}%", ranked)
    for name in scores:
        least, most = rules.bounds(name)
        if least is not None:
            _drop(database, f"{name}: under {least:g}", f'remaining WHERE "{name}" < ?', least)
        if most is not None:
            _drop(database, f"{name}: over {most:g}", f'remaining WHERE "{name}" > ?', most)
    if rules.sample and rules.sample < count_of(database, "remaining"):
        _drop(database, f"sampling: not among the {rules.sample} drawn", f"{_race(rules)} OFFSET {rules.sample}")
    _split(database, rules)
    database.execute("""CREATE TABLE verdicts AS
        SELECT id, reason, duplicates.duplicate_of,
            CASE WHEN reason IS NULL THEN coalesce(held_out.split, 'train') END AS split
        FROM scored LEFT JOIN held_out USING (source) LEFT JOIN dropped USING (id) LEFT JOIN duplicates USING (id)
        ORDER BY id""")


def judged(database: Database, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The tables that were loaded, with their `reason`, `duplicate_of` and `split` filled in."""
    for table in tables:
        span = [table["id"][0].as_py(), table["id"][-1].as_py()]
        verdicts = database.sql("FROM verdicts WHERE id BETWEEN ? AND ?", params=span).to_arrow_table()
        verdicts = verdicts.take(pc.index_in(table["id"], verdicts["id"]))
        for name in ("duplicate_of", "split"):
            table = with_column(table, name, verdicts[name])
        yield with_column(table, "reason", pc.coalesce(table["reason"], verdicts["reason"]))


def drop_later(database: Database, rows: pa.Table) -> None:
    """Drop chosen rows after all, by their `id` and `reason`."""
    append(database, "dropped", rows)
    for row in rows.to_pylist():
        database.execute("UPDATE verdicts SET reason = $reason, split = NULL WHERE id = $id", row)


def _drop(database: Database, reason: str, rows: str, *parameters: object) -> None:
    database.execute(f"INSERT INTO dropped SELECT id, ? FROM (SELECT id FROM {rows})", [reason, *parameters])


def _race(rules: TableSettings) -> str:
    """The clips in the order of a draw without replacement. DIV weighs each by one over its video's number of clips.

    An exponential race gives the same distribution as drawing one by one (Efraimidis and Spirakis 2006).
    """
    if rules.sampling == "random":
        return "remaining ORDER BY draw, id"
    counts = "SELECT source, count(*) AS _clips FROM remaining GROUP BY source"
    return f"remaining JOIN ({counts}) USING (source) ORDER BY draw * _clips, id"


def _split(database: Database, rules: TableSettings) -> None:
    """Splits are drawn over all sources that gave a scored clip, so that subsets of one pool agree."""
    count = count_of(database, "(SELECT DISTINCT source FROM sources)")
    test_end = math.floor(rules.test_share * count)
    val_end = test_end + math.floor(rules.val_share * count)
    place = "row_number() OVER (ORDER BY source_order, source)"
    database.execute(f"""CREATE TABLE held_out AS
        SELECT source, CASE WHEN place <= {test_end} THEN 'test' ELSE 'val' END AS split
        FROM (SELECT source, {place} AS place FROM (SELECT DISTINCT * FROM sources))
        WHERE place <= {val_end}""")
