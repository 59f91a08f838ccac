"""Words on screen beside RapidOCR on a frame in 2 s; and the word index at 2,000 hours.

    python benchmarks/text.py [video] [pictures] [words]

RapidOCR runs on ONNX Runtime, its default, where that is installed, and else on OpenVINO, where it is faster. Both
sides use kinoseek's decoder, and are warmed up before they are timed.
"""

import collections
import importlib.util
import itertools
import json
import os
import random
import re
import time
import types

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from common import DATA, WORK, ffmpeg, parts, read_csv, scratch

import kinoseek
from kinoseek.core.database import Database
from kinoseek.core.types import Clip
from kinoseek.library.words import SCHEMA, Line, Words
from kinoseek.media.opening import open_media
from kinoseek.models.ocr import OcrModel
from kinoseek.pipeline.engine import process
from kinoseek.pipeline.extractor import ExtractStage, tracks_in
from kinoseek.signals.retrieval import Query, Scope
from kinoseek.signals.text.extractor import TextExtractor
from kinoseek.signals.text.signal import TextRetriever
from kinoseek.signals.words import WordRetriever

FOLDER = WORK / "text"
X264 = ["-an", "-c:v", "libx264", "-preset", "superfast", "-crf", 20, "-g", 50, "-sc_threshold", 0]
X264 += ["-pix_fmt", "yuv420p"]
FOOTAGE = [*sorted(DATA.glob("hd/sam2_*")), DATA / "hd" / "bigbuckbunny_720p.mp4"]
SECONDS = 34


def words_in(lines):
    return {word for line in lines for word in re.findall("[a-z0-9]{4,}", line.lower())}


def made(name, *arguments):
    path = FOLDER / f"{name}.mp4"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        ffmpeg(*arguments, *X264, FOLDER / "draft.mp4")
        (FOLDER / "draft.mp4").rename(path)
    return path


def plain():
    """Moving 720p footage without text."""
    inputs = [word for source in FOOTAGE for word in ("-i", source)]
    graph = "".join(f"[{n}:v]fps=25,setsar=1[v{n}];" for n in range(4)) + "[v0][v1][v2][v3]concat=n=4"
    return made("plain", *inputs, "-filter_complex", graph, "-t", SECONDS), set()


def news():
    """The same, under a logo, a ticker and captions that last 2.5 s."""
    vocabulary = sorted(words_in(row["caption"] for row in read_csv(DATA / "flickr8k" / "captions.csv")))
    words = random.Random(0).sample(vocabulary, 120)
    captions = [" ".join(words[5 * n : 5 * n + 5]) for n in range(13)]
    ticker = " ".join(words[65:]).upper()
    filters = ["drawtext=text='Channel Nine':fontsize=26:fontcolor=white:x=40:y=30:shadowx=1:shadowy=1"]
    for number, caption in enumerate(captions):
        shown = f"between(t,{2.6 * number},{2.6 * number + 2.5})"
        filters.append(
            f"drawtext=text='{caption}':fontsize=34:fontcolor=white:borderw=2:x=(w-tw)/2:y=590:enable='{shown}'"
        )
    filters.append("drawbox=y=668:h=40:color=navy:t=fill")
    filters.append(f"drawtext=text='{ticker}':fontsize=22:fontcolor=white:y=678:x=w-t*tw/{SECONDS - 3}")
    return made("news", "-i", plain()[0], "-vf", ",".join(filters)), words_in([*captions, ticker, "Channel Nine"])


def streets():
    """Street pictures, each for 2 s."""
    names = sorted(path.name for path in (DATA / "scene_text" / "images").iterdir())[:60:2]
    FOLDER.mkdir(parents=True, exist_ok=True)
    listing = FOLDER / "streets.txt"
    listing.write_text("".join(f"file '{DATA}/scene_text/images/{name}'\nduration 2\n" for name in names))
    labels = [row["word"] for row in read_csv(DATA / "scene_text" / "words.csv") if row["path"][7:] in names]
    return made("streets", "-f", "concat", "-safe", 0, "-i", listing, "-vf", "fps=25"), words_in(labels)


def slides():
    """A 1080p talk. It has no labels, so its words are those of RapidOCR's that are in a word list."""
    return DATA / "hd" / "video2dataset_1080p.mp4", None


def our_reader():
    stage = ExtractStage([TextExtractor(OcrModel())])
    return lambda path: [line[2] for line in json.loads(tracks_in(process(stage, Clip(path))().data)[0].data)]


def rapidocr_reader():
    from rapidocr import EngineType, RapidOCR

    engine = EngineType.ONNXRUNTIME if importlib.util.find_spec("onnxruntime") else EngineType.OPENVINO
    print(f"RapidOCR on {engine.value}")
    settings = {f"{step}.engine_type": engine for step in ("Det", "Cls", "Rec")}
    ocr = RapidOCR(params=settings | {"Global.log_level": "critical"})

    def read(path):
        with open_media(path) as media:
            pictures = media.at(np.arange(0, media.stated_duration or 1, 2.0).tolist())
            return [line for picture in pictures for line in ocr(picture.rgb()[:, :, ::-1].copy()).txts or ()]

    return read


def measured(read, path):
    wall = time.perf_counter()
    processor = time.process_time()
    lines = read(path)
    return lines, time.perf_counter() - wall, time.process_time() - processor


def count_found(words, lines):
    """A word is found in a line that holds it, spaces aside, with at most one wrong letter."""
    text = "\n".join(lines).lower().replace(" ", "")
    patterns = ("|".join(f"{word[:at]}.?{word[at + 1 :]}" for at in range(len(word))) for word in words)
    return sum(
        bool(re.search(pattern if len(word) > 4 else word, text)) for word, pattern in zip(words, patterns, strict=True)
    )


def video():
    from lemminflect import getAllLemmas

    readers = our_reader(), rapidocr_reader()
    for read in readers:
        read(DATA / "scene_text" / "images" / "img_1.jpg")
    for make in (plain, news, streets, slides):
        path, words = make()
        (ours, our_wall, our_processor), (theirs, wall, processor) = (measured(read, path) for read in readers)
        if words is None:
            words = {word for word in words_in(theirs) if getAllLemmas(word)}
        print(
            f"{make.__name__}: {wall / our_wall:.1f} times as fast ({our_wall:.1f} s against {wall:.1f}), "
            f"{processor / our_processor:.1f} by processor time ({our_processor:.1f} s against {processor:.1f}); "
            f"of {len(words)} words {count_found(words, ours)} found against {count_found(words, theirs)}; "
            f"{len(ours)} lines against {len(theirs)}",
            flush=True,
        )


def pictures():
    """How often a word of four letters or more finds first a picture that is labelled with it; and the index's size."""
    folder = DATA / "scene_text"
    labelled = collections.defaultdict(set)
    for row in read_csv(folder / "words.csv"):
        if len(re.sub(r"\W", "", row["word"])) >= 4:
            labelled[row["word"].lower()].add(folder / row["path"])
    with kinoseek.Library(scratch()) as library:
        library.index(folder / "images", text=True)
        for option in ("query", "text"):
            firsts = {word: library.search(**{option: word}, top=1) for word in labelled}
            right = sum(bool(hits) and hits[0].path in labelled[word] for word, hits in firsts.items())
            print(f"As `{option}`, {right} of {len(labelled)} words ({right / len(labelled):.1%}) are right first")

    [track] = tracks_in(process(ExtractStage([TextExtractor(OcrModel())]), Clip(news()[0]))().data)
    repeats = round(3600 / SECONDS)
    shown = json.loads(track.data)
    hour = [Line(start + SECONDS * n, end + SECONDS * n, text) for n in range(repeats) for start, end, text in shown]
    database = Database.create(scratch() / "words.db", SCHEMA, 1)
    Words(database).of("text").put(1, "1", lambda: hour)
    megabytes = (database.path.stat().st_size + repeats * len(track.data)) / 1e6
    print(f"An hour of captions and ticker takes {megabytes:.2f} MB, in its track and in the word index")


def made_up_lines(random_numbers, vocabulary, count, misread):
    """Eight words each, by Zipf's law. The share `misread` of them have a wrong letter."""
    ranks = (len(vocabulary) ** random_numbers.random(8 * count)).astype(int) - 1
    words = [vocabulary[rank] for rank in ranks]
    for at in np.flatnonzero(random_numbers.random(len(words)) < misread):
        place = at % len(words[at])
        words[at] = words[at][:place] + chr(97 + at % 26) + words[at][place + 1 :]
    return [Line(3 * n, 3 * n + 3, " ".join(words[8 * n : 8 * n + 8])) for n in range(count)]


def large_word_index():
    """2,000 hours with 1,200 spoken lines each, and 300 on screen. The commonest words are real ones."""
    path = FOLDER / "words.db"
    if not path.exists():
        captions = " ".join(row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions_all.csv"))
        vocabulary = [word for word, _ in collections.Counter(re.findall("[a-z]+", captions)).most_common()]
        pick = random.Random(0).choice
        vocabulary += [pick(vocabulary)[:4] + pick(vocabulary)[-4:] for _ in range(100_000)]
        FOLDER.mkdir(parents=True, exist_ok=True)
        (FOLDER / "draft.db").unlink(missing_ok=True)
        database = Database.create(FOLDER / "draft.db", SCHEMA, 1)
        random_numbers = np.random.default_rng(0)
        with database.transaction():
            for asset, (kind, count, misread) in itertools.product(
                range(2000), [("speech", 1200, 0), ("text", 300, 0.15)]
            ):
                Words(database).of(kind).put(
                    asset, "1", lambda: made_up_lines(random_numbers, vocabulary, count, misread)
                )
        database.close()
        (FOLDER / "draft.db").rename(path)
    return path


def words():
    catalogue = types.SimpleNamespace(words=Words(Database(large_word_index())))
    retrievers = [WordRetriever(catalogue, "speech"), TextRetriever(catalogue, "text")]
    scope = Scope(None, None)
    descriptions = [row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions.csv")[:60]]
    lines = [line.text.split() for line in retrievers[0].index.lines_of(1000)[:60]]
    queries = {
        "descriptions": descriptions,
        "their last word": [text.split()[-1] for text in descriptions],
        "their first three": [" ".join(text.split()[:3]) for text in descriptions],
        "half-remembered lines": [" ".join(random.Random(0).sample(line, 6)) for line in lines],
    }
    searches = {
        "plain": lambda retriever, text: retriever.matches(Query(text, text, text), scope, 13),
        "quoted": lambda retriever, text: list(itertools.islice(retriever.find(text, scope), 13)),
    }
    for (name, texts), (manner, search) in itertools.product(queries.items(), searches.items()):
        times = [1000 * measured(lambda text: [search(each, text) for each in retrievers], text)[2] for text in texts]
        first, (median, most, slowest) = times[0], np.percentile(times, [50, 95, 100])
        print(f"{name}, {manner}: median {median:.1f} ms, 95% {most:.1f}, slowest {slowest:.1f}, first {first:.1f}")


if __name__ == "__main__":
    parts(video, pictures, words)
