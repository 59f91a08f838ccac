"""The cuts that `index` finds: precision and recall within two frames, and the processor time beside the looks alone.

python benchmarks/cuts.py [labelled] [spliced] [held_out] [uncut] [hd] [held_out_hd] [share] [hits]

No source of the spliced edits was used by `fit_cuts.py`. They are encoded on the first run, which takes longer.
"""

import json
import time

import numpy as np
from common import DATA, WORK, ffmpeg, hd_video, parts, read_csv, scratch
from shots import counts
from splices import LOW_RATE, RATE, TESTING, encode, splice

import kinoseek
from kinoseek.core.types import Clip
from kinoseek.media.opening import open_media
from kinoseek.pipeline.extractor import ExtractStage
from kinoseek.signals.cuts.extractor import CutsExtractor
from kinoseek.signals.cuts.track import read_cuts
from kinoseek.signals.picture.extractor import PictureExtractor
from kinoseek.signals.tone.extractor import ToneExtractor

GAP = 2.47  # the default quality's
FOLDER = WORK / "cuts-testing"
X264 = "-c:v libx264 -preset veryfast"
FIXED = f"{X264} -sc_threshold 0"
ENCODERS = {
    "x264, its own keyframes": X264,
    "x264, 1 s, no B-frames": f"{FIXED} -g 25 -bf 0",
    "x264, 2 s": f"{FIXED} -g 50",
    "x264, 2 s, 3 fixed B-frames, constant rate": f"{FIXED} -g 50 -b_strategy 0 -b:v 900k -maxrate 900k -bufsize 900k",
    "x264, 10 s": f"{FIXED} -g 250",
    "x264, variable rate": f"{FIXED} -g 50 -vf setpts=(N+2*floor(N/7))/30/TB -fps_mode vfr -enc_time_base 1/600",
    "HEVC, 2 s": "-c:v libx265 -preset ultrafast -x265-params log-level=none:pools=none:keyint=50",
    "VP9": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 800k",
    "MPEG-2": "-c:v mpeg2video -b:v 2500k -bf 2 -g 12",
    "MJPEG": "-c:v mjpeg -q:v 5 -pix_fmt yuvj420p",
    "ProRes": "-c:v prores -profile:v 0",
}
HD = "-s 1920x1080 -sws_flags fast_bilinear -c:v libx264"
HD_ENCODERS = {
    "1080p, superfast, 2 s": "-preset superfast -b:v 8M -g 50 -sc_threshold 0",
    "1080p, veryfast, 2 s": "-preset veryfast -crf 23 -g 50 -sc_threshold 0",
    "1080p, superfast, its own keyframes": "-preset superfast -b:v 8M",
}
QUERIES = [
    "a dog",
    "a bicycle locked to a railing",
    "a football match",
    "a taxi in traffic",
    "a man and a woman in a dark room",
    "a computer screen",
    "a motorcycle",
    "a shop sign",
    "a city street",
    "a person walking",
    "a building",
    "trees and sky",
]
HITS_A_QUERY = 5


def extract(path):
    """The cuts as frame numbers, the processor time of the looks, and the time that finding cuts added."""
    started = time.process_time()
    added = 0.0
    with open_media(path) as media:
        extraction = CutsExtractor(GAP).start(media, Clip(path), lambda _: None)
        for picture in media.looks(GAP):
            picture.render(224, 224, "bilinear")  # as for the model
            added -= time.thread_time()
            extraction.see(picture)
            added += time.thread_time()
        looked = time.process_time()
        cuts = read_cuts(extraction.finish()().data)
        finished = time.process_time()
        frames = np.searchsorted(media.frame_times(), cuts - 1e-4)
        return frames, looked - started - added, finished - looked + added, media.info.duration


def report(name, videos):
    """`videos` gives each path's transitions."""
    total = np.zeros(3, int)
    times = np.zeros(3)
    hard, near, exact = 0, 0, 0
    for path, truth in videos.items():
        frames, *spent = extract(path)
        times += spent
        total += counts(frames.mean(1), truth)
        errors = [np.abs(frames - first).min(initial=99) for first, last in truth if first == last]
        hard += len(errors)
        near += sum(error <= 2 for error in errors)
        exact += errors.count(0)
    right, false, missed = total
    looks, added, seconds = times
    print(
        f"{name}: {right} right, {false} false, {missed} missed; of {hard} hard cuts {near} found, {exact} exactly; "
        f"{1000 * added / seconds:.1f} ms a second of video, beside {1000 * looks / seconds:.1f} for the looks"
    )
    return total


def encoded(name, options, seed, size, seconds, **style):
    """The path of a spliced edit, and its transitions."""
    path = FOLDER / f"{name} {seed}.mkv"
    answer = path.with_suffix(".json")
    if not answer.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        edit = splice(TESTING, seed, size, seconds, **style)
        encode(edit, path, options)
        answer.write_text(json.dumps(edit.transitions))
    return path, json.loads(answer.read_text())


def labels():
    videos = {}
    for row in read_csv(DATA / "cuts" / "cuts.csv"):
        videos.setdefault(DATA / "cuts" / row["path"], []).append((int(row["first_frame"]), int(row["last_frame"])))
    return videos


def labelled():
    report("labelled", labels())


def spliced():
    total = np.zeros(3, int)
    for number, (name, options) in enumerate(ENCODERS.items()):
        total += report(name, dict(encoded(name, options, 2 * number + n, (640, 360), 24) for n in range(2)))
    low_rate = (encoded("low rate", X264, seed, (298, 224), 60, rate=LOW_RATE) for seed in range(4))
    total += report("3 frames a second", dict(low_rate))
    held = [
        encoded("held", X264, 0, (320, 180), 40, held=True),
        encoded("held", f"{FIXED} -g 50", 1, (320, 180), 40, held=True),
    ]
    total += report(f"3 frames a second, shown at {RATE}", dict(held))
    summarise(total)


def held_out_edits():
    """Edits that played no part in choosing the thresholds either, by encoder."""
    names = ["x264, its own keyframes", "x264, 1 s, no B-frames", "x264, 2 s", "HEVC, 2 s", "MJPEG"]
    return {
        name: dict(encoded(name, ENCODERS[name], 1000 + 2 * number + n, (640, 360), 20) for n in range(2))
        for number, name in enumerate(names)
    }


def held_out_hd_edits():
    """The same, enlarged to 1080p."""
    return {
        name: dict(encoded(name, f"{HD} {options}", 3000 + 2 * number + n, (640, 360), 20) for n in range(2))
        for number, (name, options) in enumerate(HD_ENCODERS.items())
    }


def held_out():
    summarise(sum(report(name, edits) for name, edits in held_out_edits().items()))


def held_out_hd():
    summarise(sum(report(name, edits) for name, edits in held_out_hd_edits().items()))


def summarise(total):
    right, false, missed = total
    print(f"precision {right / (right + false):.3f}, recall {right / (right + missed):.3f}")


def uncut():
    cameras = [*DATA.glob("hd/sam2_dog*"), *DATA.glob("cameras/gopro*"), *DATA.glob("arid/videos/S*")]
    report("cameras' files", dict.fromkeys(cameras, ()))
    for interval in (25, 50):
        options = f"{FIXED} -g {interval} -bf {0 if interval == 25 else 2} -b_strategy 0 -b:v 1200k"
        takes = (encoded("uncut", options, 100 * interval + n, (640, 360), 16, cut=False) for n in range(5))
        report(f"takes with a keyframe every {interval} frames", dict(takes))


def hd():
    """The labelled edits that have hard cuts, and a spliced one, enlarged to 1080p."""
    truths = labels()
    for name, keyframes in (("x264's own keyframes", ""), ("a keyframe every 2 s", "-g 50 -sc_threshold 0")):
        options = f"{HD} -preset superfast -b:v 8M {keyframes}"
        report(f"1080p with {name}, spliced", dict([encoded(f"hd {name}", options, 40, (640, 360), 24)]))
        enlarged = {}
        for source in (DATA / "cuts" / "bikes.mp4", DATA / "cuts" / "goldeneye_vfr.mp4"):
            path = FOLDER / f"{source.stem} {name}.mp4"
            if not path.exists():
                ffmpeg("-i", source, "-an", "-fps_mode", "passthrough", *options.split(), path)
            enlarged[path] = truths[source]
        report(f"1080p with {name}, labelled", enlarged)


def share():
    """The processor time that cuts and tone add, as a share of what embedding the pictures takes."""
    camera = "-s 1920x1080 -sws_flags fast_bilinear -c:v libx264 -preset ultrafast -b:v 12M -g 30"
    takes = {
        FOLDER / f"camera {source.name}": source
        for source in [*DATA.glob("hd/sam2_dog*"), *DATA.glob("cameras/gopro*")]
    }
    FOLDER.mkdir(parents=True, exist_ok=True)
    for path, source in takes.items():
        if not path.exists():
            ffmpeg("-i", source, "-an", *camera.split(), path)
    sets = {
        "short clips": sorted(DATA.glob("msrvtt_1ka/videos/*.mp4"))[1::32],
        "cameras' takes at 1080p, a keyframe every second": list(takes),
        "two minutes of real clips joined at 1080p, a keyframe every 2 s": [hd_video(2)],
        "spliced takes, if made": sorted(FOLDER.glob("uncut *.mkv"))[::2],
        "labelled edits at 1080p with x264's own keyframes, if made": sorted(FOLDER.glob("*own keyframes.mp4")),
        "labelled edits at 1080p with a keyframe every 2 s, if made": sorted(FOLDER.glob("*every 2 s.mp4")),
    }
    with kinoseek.Library(scratch()) as library, ExtractStage([PictureExtractor(library.encoder)]) as embedding:
        stage_seconds(embedding, sets["short clips"][:1])  # this loads the model
        for name, paths in sets.items():
            if paths:
                base = stage_seconds(embedding, paths)
                cuts = sum(extract(path)[2] for path in paths)
                print(f"{name}: cuts add {cuts / base:.1%} and tone {tone_seconds(paths) / base:.1%} to {base:.1f} s")


def hits():
    """The share of the edges of hits that lie within two frames of a true transition, with the default model."""
    for name, sets in (("360p", held_out_edits()), ("1080p", held_out_hd_edits())):
        truths = {path: truth for edits in sets.values() for path, truth in edits.items()}
        with kinoseek.Library(scratch()) as library:
            library.index(list(truths))
            found = library.search(QUERIES, top=HITS_A_QUERY)
        edges = [(hit.path, edge) for hit in found for edge in inner_edges(hit)]
        for kind, counted in (("edges", edges), ("distinct edges", set(edges))):
            near = sum(is_near(edge, truths[path]) for path, edge in counted)
            print(f"{name}, {len(found)} hits: {near} of {len(counted)} {kind} on a cut, {near / len(counted):.1%}")


def inner_edges(hit):
    """As frame numbers, without the file's own start and end."""
    edges = round(hit.start * RATE), round(hit.end * RATE)
    return [edge for edge in edges if 0 < edge < round(hit.duration * RATE)]


def is_near(frame, transitions):
    """Anywhere within a dissolve counts."""
    return any(first - 2 <= frame <= last + 2 for first, last in transitions)


def stage_seconds(stage, paths):
    started = time.process_time()
    for path in paths:
        with open_media(path) as media:
            stage(media, Clip(path), lambda _: None)()
    return time.process_time() - started


def tone_seconds(paths):
    seconds = 0.0
    for path in paths:
        with open_media(path) as media:
            extraction = ToneExtractor(GAP).start(media, Clip(path), lambda _: None)
            for picture in media.looks(GAP):
                started = time.thread_time()
                extraction.see(picture)
                seconds += time.thread_time() - started
    return seconds


if __name__ == "__main__":
    parts(labelled, spliced, held_out, uncut, hd, held_out_hd, share, hits)
