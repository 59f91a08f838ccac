"""Libraries of any size, made of real vectors and thumbnails. The files themselves do not exist.

python benchmarks/archive.py LIBRARY gives a made-up library the tracks of every other signal, as `release.py` needs.
"""

import json
import sys
from fractions import Fraction
from unittest import mock

import made_up
import numpy as np
from common import DATA, WORK

import kinoseek
from kinoseek.core.database import number_of
from kinoseek.core.progress import no_progress
from kinoseek.core.types import MediaInfo, unit
from kinoseek.indexing.recording import derive
from kinoseek.library.locations import Location
from kinoseek.library.volumes import Root
from kinoseek.media.facts import Facts, SoundTrack, StartTimecode
from kinoseek.media.timecode import Timebase
from kinoseek.models.speech.sentences import SentenceModel
from kinoseek.signals import all_signals, text
from kinoseek.signals.cuts import track as cuts
from kinoseek.signals.facts import track as facts
from kinoseek.signals.picture import records as picture
from kinoseek.signals.picture.browsing import records_of
from kinoseek.signals.picture.quality import method_of
from kinoseek.signals.speech.meaning import embedding
from kinoseek.signals.speech.meaning.index import update_index
from kinoseek.signals.tone import track as tone

ABSENT = WORK / "absent"  # where the files are said to lie
_SECONDS_A_SHOT = 8
_SECONDS_A_SCREEN_LINE = 4
_SHARE_WITH_TEXT = 0.25
_SHARE_WITH_TONE = 0.05  # for each of monochrome and dark
_CAMERAS = ("Sony ILME-FX3", "Canon EOS R5", "GoPro HERO12 Black", "Apple iPhone 15 Pro", None)
_REAL_SENTENCES = 1000


def real_library():
    library = kinoseek.Library(WORK / "real")
    library.index([DATA / "msrvtt_1ka" / "videos", DATA / "flickr8k" / "images"])
    return library


def archive(hours, stills=False):
    """The folder of a library with picture tracks, and with thumbnails if `stills`. Kept between runs."""
    folder = WORK / f"archive{hours}{'-stills' if stills else ''}"
    if not (folder / "whole").exists():
        with real_library() as real, kinoseek.Library(folder) as library:
            _fill(library.catalogue, real, hours, stills)
        (folder / "whole").touch()
    return folder


def _fill(catalogue, real, hours, stills):
    rng = np.random.default_rng(0)
    encoder = real.encoder
    method = method_of("balanced", encoder)
    clips = [picture.vectors_of(records_of(real.catalogue, encoder, asset.id)) for asset in real.catalogue.assets.all()]
    images = [image for (image,) in real.catalogue.database.execute("SELECT image FROM thumbnails")]
    catalogue.settings.set(model=encoder.ref.name, revision=encoder.ref.revision)
    volume = catalogue.volumes.add("Archive", Root(str(ABSENT), None))
    number = 0
    for counts, vectors in made_up.batches(clips, hours):
        records = np.zeros(len(vectors), picture.record_type(encoder.spec.dim))
        picture.set_vectors(records, vectors, encoder.bank, encoder.bank_id, bulk=True)
        with catalogue.transaction():
            for own in made_up.timed_records(records, counts):
                asset = _add_file(catalogue, volume, number, float(own["end"][-1]))
                catalogue.tracks.put(asset, picture.KIND, method, own.tobytes())
                if stills:
                    thumbnails = [(start, images[rng.integers(len(images))]) for start in own["start"].tolist()]
                    catalogue.thumbnails.put(asset, thumbnails)
                derive(catalogue, asset)
                number += 1


def _add_file(catalogue, volume, number, seconds):
    fingerprint = f"{number:032x}"
    asset = catalogue.assets.add(fingerprint, fingerprint, MediaInfo("video", seconds, 1920, 1080), modified=0)
    location = Location(
        id=0,
        volume=volume.id,
        path=made_up.path_of(ABSENT, number).relative_to(ABSENT).as_posix(),
        asset=asset,
        state="indexed",
        reason=None,
        version="0:0:0",
        inode=str(number),
        root=number_of(str(ABSENT)),
        fingerprint=fingerprint,
        source=None,
    )
    catalogue.locations.add(location)
    return asset


def add_every_signal(folder):
    """Give each file cuts, tone, facts and words on screen, and give the library's transcripts their meaning."""
    rng = np.random.default_rng(0)
    talk = made_up.Talk()
    deriving = [signal for signal in all_signals() if signal.name in (tone.KIND, facts.KIND, text.KIND)]
    with kinoseek.Library(folder) as library:
        catalogue = library.catalogue
        with catalogue.transaction():
            for asset in catalogue.assets.all():
                seconds = asset.info.duration
                catalogue.tracks.put(asset.id, cuts.KIND, cuts.METHOD, _cuts(rng, seconds))
                catalogue.tracks.put(asset.id, tone.KIND, tone.METHOD, _tone(rng, seconds))
                catalogue.tracks.put(asset.id, facts.KIND, facts.METHOD, _facts(rng, seconds))
                catalogue.tracks.put(asset.id, text.KIND, text.METHOD, _screen_lines(rng, seconds, talk))
                for signal in deriving:
                    signal.derive(catalogue, asset.id, locations=())
        model = _MadeUpMeanings(rng, talk)
        with mock.patch.object(embedding, "SentenceModel", return_value=model):
            embedding.embed_new_lines(catalogue, no_progress)
        update_index(catalogue)


def _cuts(rng, seconds):
    times = np.sort(rng.uniform(0, seconds, rng.poisson(seconds / _SECONDS_A_SHOT)))
    return cuts.pack_cuts(zip(times, times, strict=True))


def _tone(rng, seconds):
    measured = {fact: [(0.0, seconds)] for fact in ("monochrome", "dark") if rng.random() < _SHARE_WITH_TONE}
    return tone.pack_measured(measured)


def _facts(rng, seconds):
    rate = Fraction(25)
    return Facts(
        width=1920,
        height=1080,
        rate=rate,
        end=seconds,
        codec="h264",
        camera=_CAMERAS[rng.integers(len(_CAMERAS))],
        reel=f"A{rng.integers(1000):03}",
        timecode=StartTimecode(Timebase(rate), Fraction(int(rng.integers(2_000_000)))),
        sound_tracks=(SoundTrack(2, 48_000),),
    ).to_json()


def _screen_lines(rng, seconds, talk):
    starts = range(0, int(seconds), _SECONDS_A_SCREEN_LINE) if rng.random() < _SHARE_WITH_TEXT else ()
    texts = talk.texts(len(starts), length=4) if starts else []
    lines = [
        [start, min(start + _SECONDS_A_SCREEN_LINE, seconds), line] for start, line in zip(starts, texts, strict=True)
    ]
    return json.dumps(lines).encode()


class _MadeUpMeanings:
    """Stands in for the sentence model, which would need an hour: each vector mixes those of three real lines."""

    def __init__(self, rng, talk):
        self._rng = rng
        self._real = SentenceModel(bulk=True).embed(talk.texts(_REAL_SENTENCES))

    def embed(self, texts):
        weights = self._rng.random((3, len(texts), 1), np.float32)
        return unit((weights * self._rng.choice(self._real, (3, len(texts)))).sum(0))


if __name__ == "__main__":
    add_every_signal(sys.argv[1])
