"""How often the `weak` flag is wrong, both ways. Needs only MSR-VTT's clips, captions and categories.

A real match: a clip searched with its own query. No match: queries about one subject, searched in clips
of other categories. The categories are noisy, so some of those do match and the second rate is an upper bound.
"""

import random
import statistics

from common import DATA, WORK, read_csv

import kinoseek

SUBJECTS = [{"cooking", "food/drink"}, {"vehicles/autos"}, {"sports/actions"}, {"animals/pets"}, {"beauty/fashion"}]
folder = DATA / "msrvtt_1ka"
query_of = {folder / row["path"]: row["caption"] for row in read_csv(folder / "captions.csv")}
label_of = {folder / row["path"]: row["label"] for row in read_csv(folder / "labels.csv")}

with kinoseek.Library(WORK / "library") as library:
    library.index(folder / "videos")
    flagged = [library.search(query, within=path, top=1)[0].weak for path, query in query_of.items()]
    print(f"real matches flagged weak: {statistics.mean(flagged):.0%} of {len(flagged)}")
    for size in (20, 400):
        passed = []
        for subject in SUBJECTS:
            others = [path for path in query_of if label_of[path] not in subject]
            queries = [query for path, query in query_of.items() if label_of[path] in subject]
            hits = library.search(queries, within=random.Random(0).sample(others, size), top=1)
            passed += [not hit.weak for hit in hits]
        print(f"no match among {size} clips, yet not flagged: {statistics.mean(passed):.0%} of {len(passed)}")
