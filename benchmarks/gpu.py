"""Indexing, captioning and training on CUDA, each beside a plain transformers loop on the same card.

python benchmarks/gpu.py [indexing] [captions] [speed]
"""

import os

os.environ.setdefault("KINOSEEK_DEVICE", "cuda")

from common import DATA, KINOSEEK, hd_video, parts, scratch, timed
from curation import captions
from search import index_beside_baseline
from training import speed


def indexing():
    """If `--quality fast`, which decodes as much and embeds a third less, is no quicker, decoding is the limit."""
    timed(*KINOSEEK, "demo")
    for folder in (DATA / "msrvtt_1ka" / "videos", hd_video(10).parent):
        index_beside_baseline(folder, scratch(), ["fast"])


if __name__ == "__main__":
    parts(indexing, captions, speed)
