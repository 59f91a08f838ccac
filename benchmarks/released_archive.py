"""Write a made-up library with the store of release 0.2.0. `release.py` runs this with that release's source.

python released_archive.py REAL_LIBRARY FOLDER FILES HOURS. The files exist, but are empty; nothing opens them.
"""

import sys
from pathlib import Path

import made_up
import numpy as np
from common import DATA
from kinoseek.library.overview import remember_folders
from kinoseek.stages.quality import key_of
from kinoseek.stages.records import record_type, set_vectors, vectors_of
from kinoseek.types import Clip, MediaInfo

import kinoseek
from kinoseek.media.identity import stamp
from kinoseek.media.subtitles import Cue, pack_cues
from kinoseek.pipeline.stage import Extras, Outcome, Result

ONE_TRANSCRIBED_IN = 3
ONE_WITH_THUMBNAILS_IN = 4  # at their real 8 MB an hour, all of them would take 16 GB in each copy of the library
_TRANSCRIPT_KEY = "speech/1 made-up"


class Writer:
    def __init__(self, library, real, root):
        self._library = library
        self._root = root
        self._key = key_of("balanced", real.encoder)
        self._images = [image for (image,) in real.store.execute("SELECT image FROM stills")]
        self._talk = made_up.Talk()
        self._rng = np.random.default_rng(0)
        self._count = 0

    def add(self, records):
        number = self._count
        self._count += 1
        path = made_up.path_of(self._root, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        fingerprint = f"{number:032x}"
        info = MediaInfo("video", float(records["end"][-1]), 1920, 1080)
        starts = records["start"].tolist() if number % ONE_WITH_THUMBNAILS_IN == 0 else []
        thumbnails = [(start, self._images[self._rng.integers(len(self._images))]) for start in starts]
        result = Result(info, records.tobytes(), Extras(thumbnails))
        self._library.store.put_result(fingerprint, self._key, result)
        self._library.catalogue.record(Outcome(Clip(path), fingerprint, result), stamp(path), self._key)
        cues = []
        if number % ONE_TRANSCRIBED_IN == 0:
            cues = [Cue(*line, "speech") for line in self._talk.lines(info.duration)]
            self._library.store.put_result(fingerprint, _TRANSCRIPT_KEY, Result(info, pack_cues(cues)))
        self._library.catalogue.set_lines(path, cues, "")


def write(real_folder, folder, root, hours):
    with kinoseek.Library(real_folder) as real, kinoseek.Library(folder) as library:
        if not real.exists:
            real.index([DATA / "msrvtt_1ka" / "videos", DATA / "flickr8k" / "images"])
        encoder = real.encoder
        clips = [vectors_of(real.records(file.path)) for file in real.status()]
        library.catalogue.set(model=encoder.ref.name, revision=encoder.ref.revision, quality="balanced")
        remember_folders(library.store, [root])
        writer = Writer(library, real, root)
        for counts, vectors in made_up.batches(clips, hours):
            records = np.zeros(len(vectors), record_type(encoder.spec.dim))
            set_vectors(records, vectors, encoder.bank, encoder.bank_id, bulk=True)
            with library.store.transaction():
                for own in made_up.timed_records(records, counts):
                    writer.add(own)
        library.warm_up()  # builds the index


if __name__ == "__main__":
    write(*map(Path, sys.argv[1:4]), hours=int(sys.argv[4]))
