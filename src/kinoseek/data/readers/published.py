"""The layouts of published datasets: how to recognise each, and how its records become rows."""

import collections
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import seconds, table_rows
from kinoseek.data.readers.table import Row

_DIDEMO_CHUNK, _DIDEMO_CHUNKS = 5, 6
_WEBVID_CHARACTERS = 350


@dataclass(frozen=True)
class Layout:
    name: str
    fits: Callable[[Annotation], bool]
    rows: Callable[[Annotation, Finder], Iterator[Row]]


def _split_in_name(file: Annotation) -> str | None:
    found = re.search("train|val|test", file.name)
    return found[0] if found else None


def _msrvtt_captions(data: Any) -> dict[str, list[str]]:
    captions = collections.defaultdict(list)
    for item in data.get("sentences") or data["annotations"]:
        captions[item.get("video_id") or item["image_id"]].append(item["caption"])
    return dict(captions)


def _msrvtt_full(file: Annotation, find: Finder) -> Iterator[Row]:
    urls = {video["video_id"]: video["url"] for video in file.data.get("videos", [])}
    for video, captions in _msrvtt_captions(file.data).items():
        number = int(video.removeprefix("video"))
        split = "train" if number < 6513 else "val" if number < 7010 else "test"
        yield from (Row(find.by_id(video), text, source=urls.get(video), split=split) for text in captions)


def _msrvtt_1ka(file: Annotation, find: Finder) -> Iterator[Row]:
    for row in file.columns("video_id", "sentence"):
        yield Row(find.by_id(row["video_id"]), row["sentence"], split="test")


def _msrvtt_list(file: Annotation, find: Finder) -> Iterator[Row]:
    """The 9k and 7k training lists, and Frozen in Time's copy of 1k-A, which indexes each clip's caption."""
    data = file.beside("MSRVTT_data.json", "MSR_VTT.json", "../../annotation/MSR_VTT.json").data
    captions, urls = (_msrvtt_captions(data), {video["video_id"]: video["url"] for video in data.get("videos", [])})
    query_of = file.beside("jsfusion_val_caption_idx.pkl").data if file.name.startswith("val") else None
    listed = (row["video_id"] for row in file.columns("video_id")) if file.named(r".*\.csv") else file.lines()
    for video in map(str.strip, listed):
        for text in [captions[video][query_of[video]]] if query_of else captions[video]:
            yield Row(find.by_id(video), text, source=urls.get(video), split="test" if query_of else "train")


def _msvd(file: Annotation, find: Finder) -> Iterator[Row]:
    """Every caption is a query of its own."""
    if file.named(r".*\.json"):
        yield from (
            row._replace(split=_split_in_name(file), source=row.path.name[:11]) for row in table_rows(file, find)
        )
        return
    captions = file.beside("raw-captions.pkl").data
    for listing in map(file.beside, ("train_list.txt", "val_list.txt", "test_list.txt")) if file.data else [file]:
        for video in map(str.strip, listing.lines()):
            for words in captions[video]:
                yield Row(find.by_id(video), " ".join(words), source=video[:11], split=_split_in_name(listing))


def _didemo(file: Annotation, find: Finder, proposals: bool = False) -> Iterator[Row]:
    """One paragraph a video. A proposal is the moment that most annotators of a sentence chose."""
    by_video = collections.defaultdict(list)
    for item in file.data:
        by_video[item["video"]].append(item)
    split = _split_in_name(file)
    if (shorter := file.path.with_name(f"{split}_list.txt")).exists():  # the videos that retrieval papers use
        by_video = {name.strip(): by_video[name.strip()] for name in Annotation(shorter).lines()}  # type: ignore[assignment]
    for video, items in by_video.items():
        moments = [collections.Counter(map(tuple, item["times"])).most_common(1)[0][0] for item in items]
        chunks = (
            {n for first, last in moments for n in range(first, last + 1)} if proposals else {*range(_DIDEMO_CHUNKS)}
        )
        first, last = min(chunks), max(chunks) + 1
        gaps = [(n * _DIDEMO_CHUNK, (n + 1) * _DIDEMO_CHUNK) for n in range(first, last) if n not in chunks]
        paragraph = " ".join(item["description"].strip() for item in items)
        path = find.by_id(video, video.rpartition(".")[0])
        yield Row(path, paragraph, first * _DIDEMO_CHUNK, last * _DIDEMO_CHUNK, split=split, gaps=gaps)


def _lsmdc(file: Annotation, find: Finder) -> Iterator[Row]:
    for clip, *_, sentence in (line.split("\t", 5) for line in file.lines()):
        yield Row(find.by_id(clip), sentence, source=clip.rpartition("_")[0], split=_split_in_name(file) or "test")


def _activitynet(file: Annotation, find: Finder) -> Iterator[Row]:
    for video, item in file.data.items():
        paragraph = " ".join(sentence.strip() for sentence in item["sentences"])
        yield Row(find.by_id(video, video.removeprefix("v_")), paragraph, split=_split_in_name(file))


def _youcook2(file: Annotation, find: Finder) -> Iterator[Row]:
    """Each step is a clip, and all clips form one pool."""
    if file.has_keys("database"):
        for video, item in file.data["database"].items():
            for step in item["annotations"]:
                yield Row(
                    find.by_id(video), step["sentence"], step["segment"][0], step["segment"][1], split=item["subset"]
                )
    elif file.data:
        for video, item in file.data.items():
            for text, span in zip(item["sentences"], item["timestamps"], strict=True):
                yield Row(
                    find.by_id(video, video.removeprefix("v_")), text, span[0], span[1], split=_split_in_name(file)
                )
    else:
        for row in file.columns("video_id", "text"):
            yield Row(find.by_id(row["video_id"]), row["text"], seconds(row["start"]), seconds(row["end"]), split="val")


def crosstask_steps(file: Annotation) -> dict[str, list[str]]:
    lines = [line.strip() for line in file.lines()]  # five to a task: id, title, URL, step count, steps
    return {task: steps.split(",") for task, steps in zip(lines[::5], lines[4::5], strict=True)}


def _crosstask(file: Annotation, find: Finder) -> Iterator[Row]:
    steps = crosstask_steps(file)
    held_out = {tuple(line.split(",")[:2]) for line in file.beside("videos_val.csv").lines()}
    for path in sorted(file.path.parent.glob("annotations/*.csv")):
        task, _, video = path.stem.partition("_")
        for number, start, end in (line.split(",") for line in Annotation(path).lines() if task in steps):
            step, split = int(number) - 1, "val" if (task, video) in held_out else "test"
            yield Row(find.by_id(video), steps[task][step], float(start), float(end), task, split=split, step=step)


def _flickr_tokens(file: Annotation, find: Finder) -> Iterator[Row]:
    split_of: dict[str, str] = {}
    for listing in map(Annotation, file.path.parent.glob("Flickr_8k.*Images.txt")):  # train, dev and test
        split_of |= dict.fromkeys(map(str.strip, listing.lines()), _split_in_name(listing) or "val")
    for key, caption in (line.split("\t", 1) for line in file.lines()):
        name = key.rpartition("#")[0]
        yield Row(find.by_id(name), caption.strip(), split=split_of.get(name))


def _karpathy(file: Annotation, find: Finder) -> Iterator[Row]:
    for image in file.data["images"]:
        split = "train" if image["split"] == "restval" else image["split"]
        # A few COCO images have more than five captions; the standard test uses five.
        for sentence in image["sentences"][: None if split == "train" else 5]:
            yield Row(find.by_id(image["filename"]), sentence["raw"].strip(), split=split)


def url_id(url: str) -> str:
    """The name under which Frozen in Time stores a Conceptual Captions image."""
    return str(zlib.crc32(url.encode()))


def _conceptual(file: Annotation, find: Finder, order: int) -> Iterator[Row]:
    for caption, url in (line.split("\t")[::order] for line in file.lines()):
        yield Row(find.by_id(url_id(url.strip())), caption, split=_split_in_name(file))


def _webvid(file: Annotation, find: Finder) -> Iterator[Row]:
    for row in file.columns("videoid", "name"):
        if row["name"] and row["videoid"]:
            yield Row(find.by_id(str(row["videoid"])), row["name"][:_WEBVID_CHARACTERS], split=_split_in_name(file))


def _internvid(file: Annotation, find: Finder) -> Iterator[Row]:
    """A clip's own file where there is one, else its span of the whole video."""
    for row in file.columns("youtubeid", "caption"):
        video, start, end = row["youtubeid"], row["start_timestamp"], row["end_timestamp"]
        if (clip := find.by_id(f"{video}_{start}_{end}")).exists():
            yield Row(clip, row["caption"], source=video)
        else:
            yield Row(find.by_id(video), row["caption"], seconds(start), seconds(end), source=video)


def _howto100m(file: Annotation, find: Finder) -> Iterator[Row]:
    """Given the list of videos, the raw captions are preferred: transformers want the stop words."""
    captions = file.data or file.beside("raw_caption.json", "caption.json", "caption.pickle").data
    for video in captions if file.data else (row["video_id"] for row in file.columns("video_id")):
        lines = captions.get(video, {"start": [], "end": [], "text": []})
        for text, start, end in zip(lines["text"], lines["start"], lines["end"], strict=True):
            if isinstance(text, str) and text.strip() and end > start:
                yield Row(find.by_id(video), text.strip(), float(start), float(end), source=video)


def _kinetics(file: Annotation, find: Finder) -> Iterator[Row]:
    for row in file.columns("label", "youtube_id"):
        video, start, end = row["youtube_id"], int(seconds(row["time_start"])), int(seconds(row["time_end"]))
        path = find.by_id(f"{video}_{start:06}_{end:06}")
        yield Row(path, label=row["label"], source=video, split=row.get("split"))


def _ucf101(file: Annotation, find: Finder) -> Iterator[Row]:
    for label, name in (line.split()[0].split("/") for line in file.lines()):
        path, group = find.by_id(name, name.removesuffix(".avi")), name.rpartition("_c")[0]
        yield Row(path, label=label, source=group, split=_split_in_name(file))


def _hmdb51(file: Annotation, find: Finder) -> Iterator[Row]:
    """The authors' lists, one a class, for the split that the given one is of; or MIL-NCE's table, split 1."""
    if file.has_columns("split1"):
        listed = [(row["video_id"], row["label"], row["split1"]) for row in file.columns("split1")]
    else:
        lists = sorted(file.path.parent.glob(f"*_test_split{file.path.stem[-1]}.txt"))
        listed = [
            (line.split()[0], path.stem[:-7], line.split()[1]) for path in lists for line in Annotation(path).lines()
        ]
    for name, label, use in listed:
        if split := {"1": "train", "2": "test"}.get(use):
            yield Row(find.by_id(name, name.removesuffix(".avi")), label=label.removesuffix("_test"), split=split)


def _is_karpathy(file: Annotation, name: str) -> bool:
    return file.has_keys("images", "dataset") and file.data["dataset"] == name


def _is_youcook2(file: Annotation) -> bool:
    converted = file.named(".*(youcook|yc2).*") and file.items_have("timestamps", "sentences")
    return converted or file.has_keys("database") or file.has_columns("end", "start", "task", "text", "video_id")


def _is_msvd(file: Annotation) -> bool:
    listed = file.named(r"(train|val|test)_list\.txt") and file.path.with_name("raw-captions.pkl").exists()
    return (
        listed or file.named(r"raw-captions\.pkl") or (file.named(".*msvd.*") and file.items_have("video", "caption"))
    )


LAYOUTS = [  # the first that fits is used
    Layout("msrvtt-1ka", lambda f: f.has_columns("vid_key", "video_id", "sentence"), _msrvtt_1ka),
    Layout("msrvtt-1ka", lambda f: f.named(r"val_list_jsfusion\.txt"), _msrvtt_list),
    Layout("msrvtt-9k", lambda f: f.named(r"msrvtt_train\.9k\.csv|train_list_jsfusion\.txt"), _msrvtt_list),
    Layout("msrvtt-7k", lambda f: f.named(r"msrvtt_train\.7k\.csv"), _msrvtt_list),
    Layout("msrvtt-full", lambda f: f.has_keys("videos", "sentences") or f.named(r"msr_vtt\.json"), _msrvtt_full),
    Layout("msvd", _is_msvd, _msvd),
    Layout("didemo", lambda f: f.items_have("description", "video", "times"), _didemo),
    Layout("didemo-proposals", lambda f: False, lambda file, find: _didemo(file, find, proposals=True)),
    Layout("lsmdc", lambda f: f.starts_like(r"[^\t\n]+(\t\d\d\.\d\d\.\d\d\.\d+){4}\t"), _lsmdc),
    Layout("youcook2", _is_youcook2, _youcook2),
    Layout("activitynet", lambda f: f.items_have("timestamps", "sentences"), _activitynet),
    Layout("crosstask", lambda f: f.named(r"tasks_primary\.txt"), _crosstask),
    Layout("flickr8k", lambda f: f.starts_like(r"\d+_\w+\.jpg#\d\t"), _flickr_tokens),
    Layout("flickr8k", lambda f: _is_karpathy(f, "flickr8k"), _karpathy),
    Layout("flickr30k", lambda f: f.starts_like(r"\d+\.jpg#\d\t"), _flickr_tokens),
    Layout("flickr30k", lambda f: _is_karpathy(f, "flickr30k"), _karpathy),
    Layout("coco", lambda f: _is_karpathy(f, "coco"), _karpathy),
    Layout(
        "cc3m", lambda f: f.starts_like(r"[^\t\n]+\thttps?://[^\t\n]+(\n|$)"), lambda f, find: _conceptual(f, find, 1)
    ),
    Layout("cc12m", lambda f: f.starts_like(r"https?://[^\t\n]+\t"), lambda f, find: _conceptual(f, find, -1)),
    Layout("webvid", lambda f: f.has_columns("videoid", "name", "page_dir"), _webvid),
    Layout("internvid", lambda f: f.has_columns("youtubeid", "start_timestamp", "caption"), _internvid),
    Layout("howto100m", lambda f: isinstance(f.data, dict) and f.items_have("start", "end", "text"), _howto100m),
    Layout("howto100m", lambda f: f.has_columns("video_id", "category_1", "rank"), _howto100m),
    Layout("kinetics", lambda f: f.has_columns("label", "youtube_id", "time_start", "time_end"), _kinetics),
    Layout("ucf101", lambda f: f.starts_like(r"\w+/v_\w+_g\d+_c\d+\.avi(\s|$)"), _ucf101),
    Layout(
        "hmdb51", lambda f: f.named(r".*_test_split\d\.txt") or f.has_columns("video_id", "label", "split1"), _hmdb51
    ),
]
