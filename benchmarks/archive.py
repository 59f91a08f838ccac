"""Libraries of any size, made of real vectors and thumbnails. The files themselves do not exist.

A shot mixes two real frames, in a random proportion, with noise that has the covariance of real frames, so
that no two are alike and there are no tidy clusters to favour an index. Its frames wander as real ones do.
"""

import numpy as np
from common import DATA, WORK

import kinoseek
from kinoseek.core.types import Clip, MediaInfo, unit
from kinoseek.pipeline.stage import Extras, Outcome, Result
from kinoseek.signals.picture.records import record_type, set_vectors, vectors_of

SECONDS_A_RECORD = 2
FOLDERS = 100


def real_library():
    library = kinoseek.Library(WORK / "real")
    library.index([DATA / "msrvtt_1ka" / "videos", DATA / "flickr8k" / "images"])
    return library


def archive(hours, stills=False):
    """Files average 18 vectors (36 s); one in a thousand runs for an hour. Kept between runs."""
    folder = WORK / f"archive{hours}"
    if not (folder / "whole").exists():
        with real_library() as real, kinoseek.Library(folder) as library:
            _fill(library, real, hours * 3600 // SECONDS_A_RECORD, stills)
        (folder / "whole").touch()
    return folder


def _fill(library, real, total, stills):
    rng, encoder, store, catalogue = np.random.default_rng(0), real.encoder, library.store, library.catalogue
    clips = [vectors_of(real.records(file.path)) for file in real.status()]
    images = [image for (image,) in real.store.execute("SELECT image FROM stills")]
    mean, steps = np.concatenate(clips).mean(0), np.concatenate([np.diff(clip, axis=0) for clip in clips])
    frames = np.concatenate(clips) - mean
    noise = rng.standard_normal((50_000, len(frames)), np.float32) @ frames / np.float32(np.sqrt(len(frames)))
    catalogue.set(model=encoder.ref.name, revision=encoder.ref.revision)
    made = files = 0
    while made < total:
        counts = np.where(rng.random(1000) < 0.001, 1800, rng.geometric(1 / 16.2, 1000))
        counts = counts[: np.searchsorted(counts.cumsum(), total - made) + 1]
        size = counts.sum()
        shot = (rng.random(size) < 1 / 4).cumsum()
        angle = rng.uniform(0, np.pi / 4, (shot[-1] + 1, 1)).astype(np.float32)
        one, other, blur = (rng.choice(pool, len(angle)) for pool in (frames, frames, noise))
        shots = 0.9 * (np.cos(angle) * one + np.sin(angle) * other) + 0.35 * blur
        records = np.zeros(size, record_type(encoder.spec.dim))
        vectors = unit(mean + shots[shot] + 0.4 * rng.choice(steps, size))
        set_vectors(records, vectors, encoder.bank, encoder.bank_id, bulk=True)
        with store.transaction():
            for own in np.split(records, counts.cumsum()[:-1]):
                own["start"] = SECONDS_A_RECORD * np.arange(len(own))
                own["time"], own["end"] = own["start"] + 1, own["start"] + SECONDS_A_RECORD
                pictures = [(start, images[rng.integers(len(images))]) for start in own["start"].tolist() if stills]
                result = Result(MediaInfo("video", own["end"][-1], 1920, 1080), own.tobytes(), Extras(pictures))
                store.put_result(f"{files:032x}", "made", result)
                path = WORK / "absent" / f"{files % FOLDERS:02}" / f"{files}.mp4"
                catalogue.record(Outcome(Clip(path), f"{files:032x}", result), None, "made")
                files += 1
        made += size
