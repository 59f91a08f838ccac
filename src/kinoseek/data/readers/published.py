"""The layouts of published datasets: how to recognise each, and what reads it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from kinoseek.data.readers import actions, moments, pretraining, retrieval
from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.pretraining import url_id as url_id
from kinoseek.data.readers.table import ClipRow, Steps


@dataclass(frozen=True)
class Layout:
    """One form of annotation file. A dataset that comes in several forms has several of one name."""

    name: str
    fits: Callable[[Annotation], bool]
    rows: Callable[[Annotation, Finder], Iterator[ClipRow]]
    steps: Callable[[Annotation], Steps] | None = None


def _only_by_name(file: Annotation) -> bool:
    """For a second reading of a file that another layout recognises."""
    return False


LAYOUTS = [  # the first that fits is used
    Layout("msrvtt-1ka", lambda f: f.has_columns("vid_key", "video_id", "sentence"), retrieval.msrvtt_1ka),
    Layout("msrvtt-1ka", lambda f: f.named(r"val_list_jsfusion\.txt"), retrieval.msrvtt_list),
    Layout("msrvtt-9k", lambda f: f.named(r"msrvtt_train\.9k\.csv|train_list_jsfusion\.txt"), retrieval.msrvtt_list),
    Layout("msrvtt-7k", lambda f: f.named(r"msrvtt_train\.7k\.csv"), retrieval.msrvtt_list),
    Layout("msrvtt-full", lambda f: f.has_keys("videos", "sentences"), retrieval.msrvtt_full),
    Layout("msrvtt-full", lambda f: f.named(r"msr_vtt\.json"), retrieval.msrvtt_full),
    Layout("msvd", retrieval.is_msvd, retrieval.msvd),
    Layout("didemo", lambda f: f.items_have("description", "video", "times"), retrieval.didemo),
    Layout("didemo-proposals", _only_by_name, partial(retrieval.didemo, proposals=True)),
    Layout("lsmdc", lambda f: f.starts_like(r"[^\t\n]+(\t\d\d\.\d\d\.\d\d\.\d+){4}\t"), retrieval.lsmdc),
    Layout("youcook2", retrieval.is_youcook2, retrieval.youcook2),
    Layout("activitynet", lambda f: f.items_have("timestamps", "sentences"), retrieval.activitynet),
    Layout("activitynet-moments", _only_by_name, retrieval.activitynet_moments),
    Layout("charades-sta", lambda f: f.starts_like(r"\S+\s+[\d.]+\s+[\d.]+\s*##"), moments.charades_sta),
    Layout("qvhighlights", lambda f: f.has_columns("qid", "query", "vid"), moments.qvhighlights),
    Layout("crosstask", lambda f: f.named(r"tasks_primary\.txt"), moments.crosstask, moments.crosstask_steps),
    Layout("flickr8k", lambda f: f.starts_like(r"\d+_\w+\.jpg#\d\t"), retrieval.flickr_tokens),
    Layout("flickr8k", partial(retrieval.is_karpathy, name="flickr8k"), retrieval.karpathy),
    Layout("flickr30k", lambda f: f.starts_like(r"\d+\.jpg#\d\t"), retrieval.flickr_tokens),
    Layout("flickr30k", partial(retrieval.is_karpathy, name="flickr30k"), retrieval.karpathy),
    Layout("coco", partial(retrieval.is_karpathy, name="coco"), retrieval.karpathy),
    Layout("cc3m", lambda f: f.starts_like(r"[^\t\n]+\thttps?://[^\t\n]+(\n|$)"), pretraining.cc3m),
    Layout("cc12m", lambda f: f.starts_like(r"https?://[^\t\n]+\t"), pretraining.cc12m),
    Layout("webvid", lambda f: f.has_columns("videoid", "name", "page_dir"), pretraining.webvid),
    Layout("internvid", lambda f: f.has_columns("youtubeid", "start_timestamp", "caption"), pretraining.internvid),
    Layout("howto100m", lambda f: f.has_keys() and f.items_have("start", "end", "text"), pretraining.howto100m),
    Layout("howto100m", lambda f: f.has_columns("video_id", "category_1", "rank"), pretraining.howto100m),
    Layout("kinetics", lambda f: f.has_columns("label", "youtube_id", "time_start", "time_end"), actions.kinetics),
    Layout("ucf101", lambda f: f.starts_like(r"\w+/v_\w+_g\d+_c\d+\.avi(\s|$)"), actions.ucf101),
    Layout("hmdb51", actions.is_hmdb51, actions.hmdb51),
]
