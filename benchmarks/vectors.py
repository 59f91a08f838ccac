"""`embed` beside `index`, its vectors beside transformers', and `ClipDataset` beside plain loaders.

python benchmarks/vectors.py [embed] [library] [agreement] [kinds] [loader]

`loader` needs torchcodec, in a build that suits the installed torch.
"""

import io
import os
import re
import shutil
import subprocess

import numpy as np
import pyarrow.parquet as pq
from common import DATA, KINOSEEK, ffmpeg, hd_video, parts, read_csv, scratch, seconds_of, timed, write_csv

import kinoseek
from kinoseek.core.types import Framing

CLIPS = DATA / "msrvtt_1ka"
ROWS = read_csv(CLIPS / "captions.csv")
FRAMES, SIZE = 8, 224


def embed():
    """Whole processes, each with an empty library."""
    short = scratch()
    for row in ROWS[::12]:
        shutil.copy(CLIPS / row["path"], short)
    for name, path in {f"{len(ROWS[::12])} short clips": short, "2 minutes of 1080p": hd_video(2)}.items():
        library = scratch()
        index = timed(*KINOSEEK, "index", path, "--library", library)
        fresh = timed(*KINOSEEK, "embed", path, "--out", scratch() / "v.parquet", "--library", scratch())
        known = timed(*KINOSEEK, "embed", path, "--out", scratch() / "v.parquet", "--library", library)
        print(
            f"{name}: index {index.seconds:.1f} s, embed {fresh.seconds:.1f} s ({index.seconds / fresh.seconds:.2f}x), "
            f"embed after index {known.seconds:.1f} s",
            flush=True,
        )


def library():
    """A library of one video, whose track is repeated for many made-up files."""
    for files in (2_000, 20_000):
        with kinoseek.Library(scratch()) as opened:
            opened.index(DATA / "cuts" / "soccer.mp4")
            catalogue = opened.catalogue
            [location] = catalogue.locations.all()
            info = catalogue.assets.get(location.asset).info
            track = catalogue.tracks.get(location.asset, "picture")
            with catalogue.transaction():
                for number in range(files - 1):
                    asset = catalogue.assets.add(str(number), None, info, 0)
                    catalogue.locations.add(location._replace(path=f"{number}.mp4", asset=asset))
                    catalogue.tracks.put(asset, "picture", track.method, track.data)
        run = timed(*KINOSEEK, "embed", opened.folder, "--out", opened.folder / "v.parquet", "--json")
        print(f"{run.rows[0]['rows']} vectors: {run.cpu_seconds:.1f} s of processor time, {run.megabytes:.0f} MB")
        shutil.rmtree(opened.folder)


def agreement():
    """Cosines with transformers in float32. Photos and texts, then clips as the mean of eight frames."""
    import torch
    import transformers
    from PIL import Image

    from kinoseek.models.naming import DEFAULT_MODEL, folder_of

    rows = read_csv(DATA / "flickr8k" / "captions.csv")[::160]
    paths = [DATA / "flickr8k" / row["path"] for row in rows]
    texts = [row["caption"].lower() for row in rows]
    images = [Image.open(path) for path in paths]
    video = CLIPS / ROWS[0]["path"]
    raw = subprocess.check_output(["ffmpeg", "-v", "error", "-i", video, "-c:v", "ppm", "-f", "image2pipe", "-"])
    frames = [Image.open(io.BytesIO(b"P6\n" + ppm)) for ppm in re.split(rb"P6\n(?=\d+ \d+\n255\n)", raw)[1:]]
    eighths = [frames[(2 * number + 1) * len(frames) // 16] for number in range(8)]
    folder = folder_of(DEFAULT_MODEL)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(texts, padding="max_length", max_length=64)
    pixels = transformers.SiglipImageProcessorPil.from_pretrained(folder)(images + eighths, return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(folder)(torch.tensor(inputs["input_ids"]), **pixels)
    of_photos = expected.image_embeds[: len(paths)].numpy()
    of_video = torch.nn.functional.normalize(expected.image_embeds[len(paths) :].mean(0, keepdim=True)).numpy()
    for protocol in ("search", "paper"):
        model = kinoseek.load_model(protocol=protocol, library=scratch())
        cosines = {
            "texts": np.vecdot(model.embed_texts(texts), expected.text_embeds.numpy()),
            "photo files": np.vecdot(model.embed_files(paths), of_photos),
            "images": np.vecdot(model.embed_frames(images), of_photos),
            "a video file": np.vecdot(model.embed_files(video), of_video),
        }
        for name, values in cosines.items():
            print(f"{protocol}, {name}: mean {values.mean():.4f}, least {values.min():.4f}", flush=True)


def kinds():
    """For a tiny model of each architecture, cosines between the ways to embed one clip."""
    import torch

    table = write_csv(scratch() / "t.csv", ["path", "caption"], [(CLIPS / r["path"], r["caption"]) for r in ROWS[:6]])
    for recipe, settings in {"frozen": {}, "viclip": {}, "howto100m": {"backbone_3d": "tiny"}}.items():
        out = kinoseek.train(table, recipe=recipe, size="tiny", steps=3, out=scratch(), settings=settings).model
        model = kinoseek.load_model(out, library=scratch())
        module = model.module
        report = kinoseek.embed(table, out=scratch() / "v.parquet", model=out, library=scratch())
        written = np.array(pq.read_table(report.out)["vector"][0].as_py())
        takes_pixels = not model.encoder.spec.streams
        shape = {"frames": module.frames, "size": module.framing} if takes_pixels else {"size": None}
        item = kinoseek.ClipDataset(table, **shape)[0]
        of_array, _ = model.embed_frames([item["frames"], item["frames"][0]])
        with torch.no_grad():
            cosines = {
                "text and module": model.embed_texts("a man")[0] @ module.encode_text(["a man"])[0].numpy(),
                "file and Parquet": model.embed_files(CLIPS / ROWS[0]["path"])[0] @ written,
                "array and file": of_array @ written,
            }
            if takes_pixels:
                cosines["array and module"] = of_array @ module.encode_video(item["frames"][None])[0].numpy()
        print(recipe, "; ".join(f"{name} {value:.4f}" for name, value in cosines.items()), flush=True)


class PlainLoader:
    """Eight evenly spaced frames of each span, stretched to a square, as a researcher would write it."""

    def __init__(self, clips, read):
        self.clips, self.read = clips, read

    def __len__(self):
        return len(self.clips)

    def __getitem__(self, index):
        return {"frames": self.read(self.clips[index])}


def middles(start, end):
    return start + (np.arange(FRAMES) + 0.5) * (end - start) / FRAMES


def by_torchcodec(clip):
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    options = {"seek_mode": "approximate", "num_ffmpeg_threads": 1, "transforms": [Resize((SIZE, SIZE))]}
    decoder = VideoDecoder(clip.path, **options)
    times = middles(clip.start, min(clip.end, decoder.metadata.end_stream_seconds))
    return decoder.get_frames_played_at(times.tolist()).data


def by_pyav(clip):
    import av
    import torch

    with av.open(clip.path) as container:
        stream = container.streams.video[0]
        times = list(middles(clip.start, min(clip.end, container.duration / av.time_base)))
        container.seek(int(times[0] / stream.time_base), stream=stream)
        frames = []
        for frame in container.decode(stream):
            while times and frame.time + 1 / stream.average_rate > times[0]:
                frames.append(frame.to_ndarray(width=SIZE, height=SIZE, format="rgb24"))
                times.pop(0)
            if not times:
                break
    return torch.from_numpy(np.stack(frames + frames[-1:] * len(times))).permute(0, 3, 1, 2)


def loader():
    """One pass of a DataLoader with a worker for each core. The better of two turns counts."""
    import torchcodec  # noqa: F401  # before the workers fork, so that its import is not timed
    from torch.utils.data import DataLoader

    small = scratch() / "360p.mp4"
    ffmpeg("-t", 40, "-i", hd_video(2), "-s", "640x360", "-preset", "veryfast", "-g", 250, small)
    inputs = {
        "whole short clips": [(CLIPS / row["path"], "x", "", "") for row in ROWS[::3]],
        "5 s of 360p": [(small, "x", start / 2, start / 2 + 5) for start in range(64)],
        "4 s of 1080p": [(hd_video(2), "x", 9.3 * number, 9.3 * number + 4) for number in range(12)],
    }
    for name, rows in inputs.items():
        table = write_csv(scratch() / "t.csv", ["path", "caption", "start", "end"], rows)
        ours = kinoseek.ClipDataset(table, frames=FRAMES, size=Framing(SIZE))
        datasets = {
            "ours": ours,
            "torchcodec": PlainLoader(ours.data.clips, by_torchcodec),
            "PyAV": PlainLoader(ours.data.clips, by_pyav),
        }
        seconds = dict.fromkeys(datasets, np.inf)
        for which in [*datasets] * 2:
            batches = DataLoader(datasets[which], batch_size=2, num_workers=os.cpu_count())
            seconds[which] = min(seconds[which], seconds_of(list, batches))
        theirs = datasets["torchcodec"][1]["frames"].float()
        rates = ", ".join(
            f"{which} {len(rows) / taken:.1f} ({taken / seconds['ours']:.2f}x)" for which, taken in seconds.items()
        )
        print(f"{name}, clips a second: {rates}; pixels differ by {(ours[1]['frames'] - theirs).abs().mean():.1f}")


if __name__ == "__main__":
    parts(embed, library, agreement, kinds, loader)
