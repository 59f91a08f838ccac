"""Readers for the benchmarks of text-to-video and text-to-image retrieval."""

import collections
from collections.abc import Iterator

from kinoseek.data.readers.annotation import Annotation, Record
from kinoseek.data.readers.columns import Columns
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import seconds, table_rows
from kinoseek.data.readers.table import ClipRow

_MSRVTT_FIRST_VAL = 6513
_MSRVTT_FIRST_TEST = 7010
_YOUTUBE_ID_LENGTH = 11
_DIDEMO_CHUNK_SECONDS = 5
_DIDEMO_CHUNKS = 6
_KARPATHY_TEST_CAPTIONS = 5  # a few COCO images have more


def _msrvtt_captions(data: Record) -> dict[str, list[str]]:
    captions = collections.defaultdict(list)
    for item in data.get("sentences") or data["annotations"]:
        captions[item.get("video_id") or item["image_id"]].append(item["caption"])
    return dict(captions)


def _msrvtt_urls(data: Record) -> dict[str, str]:
    return {video["video_id"]: video["url"] for video in data.get("videos", [])}


def msrvtt_full(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    urls = _msrvtt_urls(file.data)
    for video, captions in _msrvtt_captions(file.data).items():
        number = int(video.removeprefix("video"))
        if number < _MSRVTT_FIRST_VAL:
            split = "train"
        elif number < _MSRVTT_FIRST_TEST:
            split = "val"
        else:
            split = "test"
        for caption in captions:
            yield ClipRow(finder.by_id(video), caption, source=urls.get(video), split=split)


def msrvtt_1ka(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for record in file.columns("video_id", "sentence"):
        yield ClipRow(finder.by_id(record["video_id"]), record["sentence"], split="test")


def msrvtt_list(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """The 9k and 7k training lists, and Frozen in Time's copy of 1k-A, which indexes each clip's caption."""
    data = file.beside("MSRVTT_data.json", "MSR_VTT.json", "../../annotation/MSR_VTT.json").data
    captions = _msrvtt_captions(data)
    urls = _msrvtt_urls(data)
    query_of = file.beside("jsfusion_val_caption_idx.pkl").data if file.name.startswith("val") else None
    listed = (record["video_id"] for record in file.columns("video_id")) if file.named(r".*\.csv") else file.lines()
    for video in map(str.strip, listed):
        own = [captions[video][query_of[video]]] if query_of else captions[video]
        for caption in own:
            yield ClipRow(finder.by_id(video), caption, source=urls.get(video), split="test" if query_of else "train")


def is_msvd(file: Annotation) -> bool:
    if file.named(r"(train|val|test)_list\.txt") and file.path.with_name("raw-captions.pkl").exists():
        return True
    return file.named(r"raw-captions\.pkl") or (file.named(".*msvd.*") and file.items_have("video", "caption"))


def msvd(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """Every caption is a query of its own."""
    if file.named(r".*\.json"):
        for row in table_rows(file, finder, Columns()):
            yield row._replace(split=file.split, source=row.path.name[:_YOUTUBE_ID_LENGTH])
        return
    captions = file.beside("raw-captions.pkl").data
    listings = [file.beside(f"{split}_list.txt") for split in ("train", "val", "test")] if file.data else [file]
    for listing in listings:
        for video in map(str.strip, listing.lines()):
            for words in captions[video]:
                yield ClipRow(
                    finder.by_id(video), " ".join(words), source=video[:_YOUTUBE_ID_LENGTH], split=listing.split
                )


def didemo(file: Annotation, finder: Finder, proposals: bool = False) -> Iterator[ClipRow]:
    """One paragraph a video. With `proposals`, the clip is only the moments that most annotators chose."""
    by_video = collections.defaultdict(list)
    for item in file.data:
        by_video[item["video"]].append(item)
    shortlist = file.path.with_name(f"{file.split}_list.txt")  # the videos that retrieval papers use
    videos = [name.strip() for name in Annotation(shortlist).lines()] if shortlist.exists() else list(by_video)
    for video in dict.fromkeys(videos):
        items = by_video[video]
        chunks = _agreed_chunks(items) if proposals else set(range(_DIDEMO_CHUNKS))
        skipped = [chunk for chunk in range(min(chunks), max(chunks)) if chunk not in chunks]
        yield ClipRow(
            finder.by_id(video, video.rpartition(".")[0]),
            " ".join(item["description"].strip() for item in items),
            start=min(chunks) * _DIDEMO_CHUNK_SECONDS,
            end=(max(chunks) + 1) * _DIDEMO_CHUNK_SECONDS,
            split=file.split,
            gaps=[(chunk * _DIDEMO_CHUNK_SECONDS, (chunk + 1) * _DIDEMO_CHUNK_SECONDS) for chunk in skipped],
        )


def _agreed_chunks(items: list[Record]) -> set[int]:
    chunks: set[int] = set()
    for item in items:
        votes = collections.Counter((first, last) for first, last in item["times"])
        first, last = votes.most_common(1)[0][0]
        chunks.update(range(first, last + 1))
    return chunks


def lsmdc(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for line in file.lines():
        clip, *_, sentence = line.split("\t", 5)
        yield ClipRow(finder.by_id(clip), sentence, source=clip.rpartition("_")[0], split=file.split or "test")


def activitynet(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """One paragraph a video."""
    for video, item in file.data.items():
        paragraph = " ".join(sentence.strip() for sentence in item["sentences"])
        yield ClipRow(finder.by_id(video, video.removeprefix("v_")), paragraph, split=file.split)


def activitynet_moments(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """One row a sentence, with its span."""
    for video, item in file.data.items():
        path = finder.by_id(video, video.removeprefix("v_"))
        for sentence, (start, end) in zip(item["sentences"], item["timestamps"], strict=True):
            yield ClipRow(path, sentence, start, end, split=file.split)


def is_youcook2(file: Annotation) -> bool:
    converted = file.named(".*(youcook|yc2).*") and file.items_have("timestamps", "sentences")
    return converted or file.has_keys("database") or file.has_columns("end", "start", "task", "text", "video_id")


def youcook2(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """Each step is a clip, and all clips form one pool."""
    if file.has_keys("database"):
        for video, item in file.data["database"].items():
            for step in item["annotations"]:
                start, end = step["segment"]
                yield ClipRow(finder.by_id(video), step["sentence"], start, end, split=item["subset"])
    elif file.data:
        yield from activitynet_moments(file, finder)
    else:
        for record in file.columns("video_id", "text"):
            path = finder.by_id(record["video_id"])
            yield ClipRow(path, record["text"], seconds(record["start"]), seconds(record["end"]), split="val")


def flickr_tokens(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    split_of: dict[str, str] = {}
    for listing in map(Annotation, file.path.parent.glob("Flickr_8k.*Images.txt")):  # train, dev and test
        split_of |= dict.fromkeys(map(str.strip, listing.lines()), listing.split or "val")
    for line in file.lines():
        key, caption = line.split("\t", 1)
        name = key.rpartition("#")[0]
        yield ClipRow(finder.by_id(name), caption, split=split_of.get(name))


def is_karpathy(file: Annotation, name: str) -> bool:
    return file.has_keys("images", "dataset") and file.data["dataset"] == name


def karpathy(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for image in file.data["images"]:
        split = "train" if image["split"] == "restval" else image["split"]
        sentences = image["sentences"] if split == "train" else image["sentences"][:_KARPATHY_TEST_CAPTIONS]
        for sentence in sentences:
            yield ClipRow(finder.by_id(image["filename"]), sentence["raw"], split=split)
