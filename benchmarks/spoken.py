"""What speech does to plain queries. The 495 clips have no sound, so each case gives them made-up subtitles.

python benchmarks/spoken.py
"""

import collections
import random
import shutil
from pathlib import Path

from archive import real_library
from common import DATA, read_csv, scratch

import kinoseek
from kinoseek.media.subtitles import Cue, read_subtitles

CLIPS = DATA / "msrvtt_1ka"
QUERIES = {Path(row["path"]).name: row["caption"] for row in read_csv(CLIPS / "captions.csv")}
OTHERS = collections.defaultdict(list)
for row in read_csv(CLIPS / "captions_all.csv"):
    OTHERS[Path(row["path"]).name] += [row["caption"]] * (row["caption"] != QUERIES[Path(row["path"]).name])
FILES = [*DATA.glob("subtitles/*en.vtt"), DATA / "subtitles" / "talk.srt", DATA / "narrated" / "manifesto.srt"]
REAL = sorted({cue.text for file in FILES for cue in read_subtitles(file) if len(cue.text.split()) >= 6})


def recall(scripts, queries):
    with real_library() as real:
        shutil.copy(real.folder / "library.sqlite", folder := scratch())
    with kinoseek.Library(folder) as library:
        with library.store.transaction():
            for name, lines in scripts.items():
                cues = [Cue(3 * at, 3 * at + 3, line, "sidecar") for at, line in enumerate(lines)]
                library.catalogue.set_lines(CLIPS / "videos" / name, cues, "")
        hits = library.search(list(queries.values()), within=CLIPS, per="file", top=1)
    return 100 * sum(hit.path.name == name for hit, name in zip(hits, queries, strict=True)) / len(queries)


def main():
    rng, names = random.Random(0), list(QUERIES)
    unrelated = dict(zip(rng.sample(names, len(names)), ([line] for line in REAL), strict=False))
    # As one remembers a line: two thirds of its words, in any order.
    recalled = {
        name: " ".join(rng.sample(words := line.split(), 2 * len(words) // 3)) for name, [line] in unrelated.items()
    }
    narrated = {name: [rng.choice(OTHERS[name])] for name in names[::2]}
    misleading = {name: [rng.choice(OTHERS[rng.choice(names)])] for name in names[::2]}
    print(f"descriptions, no subtitles: R@1 {recall({}, QUERIES):.1f}")
    print(f"  real but unrelated lines on {len(unrelated)} clips: {recall(unrelated, QUERIES):.1f}")
    print(f"  half the clips narrate another of their own captions: {recall(narrated, QUERIES):.1f}")
    print(f"  half the clips narrate a caption of another clip: {recall(misleading, QUERIES):.1f}")
    print(
        f"half-remembered lines as queries: {recall({}, recalled):.1f} without, {recall(unrelated, recalled):.1f} with"
    )


if __name__ == "__main__":
    main()
