"""Ray's overhead on a job of about ten minutes, and what the single writer can take.

python benchmarks/cluster.py [overhead] [writer]
"""

import os
import shutil
import sqlite3
import sys
import time

from archive import real_library
from common import DATA, HERE, KINOSEEK, hd_video, parts, scratch, timed

import kinoseek
from kinoseek.core.types import Clip, MediaInfo
from kinoseek.pipeline.stage import Extras, Outcome, Result

sys.path.append(str(HERE.parent / "tests"))
from servers import RAY_ENV, ray_cluster

ROWS = "SELECT path, state, data FROM files JOIN results USING (fingerprint, key) ORDER BY path"


def overhead():
    """A head and two worker nodes share this machine's cores. Bytes are appended so that no two files are alike."""
    (folder := (work := scratch()) / "media").mkdir()
    for copy in range(4):
        for source in [*(DATA / "msrvtt_1ka" / "videos").iterdir(), *[hd_video(10)] * 2]:
            with open(shutil.copyfile(source, path := folder / f"{len(os.listdir(folder))}.mp4"), "ab") as file:
                file.write((8 + len(path.name) + copy).to_bytes(4) + b"free" + path.name.encode() + bytes(copy))
    local = timed(*KINOSEEK, "index", folder, "--library", work / "local")
    os.environ.update(RAY_ENV)
    with ray_cluster() as (address, _):
        ray = timed(*KINOSEEK, "index", folder, "--library", work / "ray", "--engine", "ray", "--address", address)
    ours, theirs = (
        sqlite3.connect(work / name / "library.sqlite").execute(ROWS).fetchall() for name in ("ray", "local")
    )
    print(f"local {local.seconds:.0f} s, Ray {ray.seconds:.0f} s: {ray.seconds / local.seconds - 1:+.0%}")
    print(f"{sum(a == b for a, b in zip(ours, theirs, strict=True))} of {len(ours)} rows are equal, bit for bit")
    shutil.rmtree(work)


def writer():
    """Real results, joined to the length of InternVid's mean video (6.4 minutes), stored one commit each."""
    with real_library() as real:
        data = b"".join(row[0] for row in real.store.execute("SELECT data FROM results"))[: 808 * 155]
        stills = list(enumerate(row[0] for row in real.store.execute("SELECT image FROM stills LIMIT 155")))
    result, count = Result(MediaInfo("video", 385, 1280, 720), data, Extras(stills)), 1000
    with kinoseek.Library(folder := scratch()) as library:
        started = time.perf_counter()
        for number in range(count):
            with library.store.transaction():
                library.store.put_result(str(number), "key", result)
                library.catalogue.record(Outcome(Clip(folder / f"{number}.mp4"), str(number), result), None, "key")
        seconds = time.perf_counter() - started
    print(f"the writer: {count / seconds:.0f} videos a second, {count * 385 / seconds:.0f} times real time")
    shutil.rmtree(folder)


if __name__ == "__main__":
    parts(overhead, writer)
