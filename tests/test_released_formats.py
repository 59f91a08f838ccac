"""A collection, a dataset and a model folder that the released code wrote still open. That code is in the history."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from release import unpack_release
from website import Site, collect, jpeg, serving, written

import kinoseek
from kinoseek.core.folders import cache_folder
from kinoseek.models.checkpoints.loading import load_model

CAPTIONS = ["A grey fractal shape", "A bright curve on black", "A pattern with soft edges", "A blurred round figure"]
MAKE = """
import json, pathlib, sys, numpy, torch, kinoseek
from kinoseek.encoders.loading import load_model
kinoseek.collect("results.csv", out="raw", limit=3, allow=["127.0.0.1"], settings={"gap_seconds": 0})
kinoseek.curate("raw", recipe="webvid", out="dataset", keep_top=1.0, settings={"val_share": 0.0}, library="library")
kinoseek.train("dataset", recipe="viclip", size="tiny", steps=1, out="model", settings={"validation_share": 0.0})
model = load_model(pathlib.Path("model"))
size = model.spec.framing.size
frames = torch.rand(1, 1, 3, size, size)
with torch.no_grad():
    texts = model.module.encode_text(torch.from_numpy(model.tokenizer.truncated(sys.argv[1:])))
    numpy.savez("vectors.npz", frames=frames, video=model.module.encode_video(frames), texts=texts)
print(json.dumps([[str(clip.path), clip.start, clip.end] for clip in kinoseek.read_dataset("dataset").clips]))
"""


class Released(NamedTuple):
    folder: Path
    site: Site
    clips: list  # of the dataset, as the release read them


def cache_with_models(folder):
    """The release shares the converted models, but cannot read what today's `train` has cached."""
    folder.mkdir()
    for name in ("models", "tiny"):
        (cache_folder() / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(cache_folder() / name)
    return folder


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The release collects three of a table's four photos, curates them, and trains on them."""
    top = tmp_path_factory.mktemp("released").resolve()
    unpack_release(top)
    with serving("127.0.0.1") as site:
        site.pages = {f"/{number}": jpeg(-15 + 30 * number) for number in range(len(CAPTIONS))}
        rows = [f"{number},{caption},1,a,PT0S,{site.url}/{number}" for number, caption in enumerate(CAPTIONS)]
        written(top / "results.csv", "videoid,name,page_idx,page_dir,duration,contentUrl", *rows)
        env = os.environ | {"PYTHONPATH": str(top / "src"), "KINOSEEK_CACHE": str(cache_with_models(top / "cache"))}
        clips = subprocess.check_output([sys.executable, "-c", MAKE, *CAPTIONS], cwd=top, env=env)
        yield Released(top, site, json.loads(clips))


def test_a_collection_goes_on_where_the_release_stopped(released, tmp_path):
    out = shutil.copytree(released.folder / "raw", tmp_path / "raw")
    released.site.asked.clear()

    report = collect(released.folder / "results.csv", out=out)

    assert (report.present, report.downloaded, released.site.asked) == (3, 1, ["/3"])
    photos = [
        clip.path.read_bytes() for clip in kinoseek.read_dataset(released.folder / "results.csv", media=out).clips
    ]
    assert photos == list(released.site.pages.values())


def test_a_dataset_has_the_same_clips_and_captions(released):
    dataset = kinoseek.read_dataset(released.folder / "dataset")

    assert [[str(clip.path), clip.start, clip.end] for clip in dataset.clips] == released.clips
    assert sorted(dataset.table["caption"].to_pylist()) == sorted(CAPTIONS[:3])


def test_a_model_folder_gives_the_same_vectors(released):
    model = load_model(released.folder / "model")
    expected = np.load(released.folder / "vectors.npz")

    with torch.no_grad():
        video = model.module.encode_video(torch.from_numpy(expected["frames"]))
        texts = model.module.encode_text(torch.from_numpy(model.tokenizer.truncated(CAPTIONS)))

    np.testing.assert_allclose(video, expected["video"], atol=1e-5)
    np.testing.assert_allclose(texts, expected["texts"], atol=1e-5)
