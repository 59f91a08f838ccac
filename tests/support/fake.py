"""A fake model that needs no download and loads in milliseconds. It knows the test photos by sight and by name.

It is written as a model that is converted already, so every process, the real command too, can use it.
"""

import dataclasses
import json

import numpy as np
import openvino as ov
import openvino.opset14 as op
from filelock import FileLock
from footage import photo
from PIL import Image

from kinoseek.core import atomic
from kinoseek.core.folders import cache_folder
from kinoseek.core.types import EncoderSpec, Framing, unit
from kinoseek.models.naming import resolve
from kinoseek.models.probes import caption_bank
from kinoseek.models.runtimes.converted import place_of
from kinoseek.models.tokenizer import TextRules
from kinoseek.models.words import PAD, SPECIAL_IDS, UNKNOWN, word_tokenizer

NAMES = {
    "chelsea": "cat",
    "rocket": "rocket",
    "coffee": "coffee",
    "astronaut": "astronaut",
    "brick": "brick",
    "coins": "coins",
    "grass": "grass",
}
SIZE, GRID, DIM, TOKENS = 224, 14, 256, 32
VERSION = 1


def fake_model():
    """Its folder, for `model=` or `--model`."""
    folder = cache_folder() / f"fake-model-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "config.json").exists():
            atomic.write_bytes(folder / "config.json", b'{"model_type": "fake"}')
        place = place_of(resolve(folder), "fast")
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            with atomic.writing(place) as draft:
                draft.mkdir()
                _write(draft)
    return folder


def _write(folder):
    rng = np.random.default_rng(0)
    cells = np.array([Image.fromarray(photo(name)).resize((GRID, GRID), Image.Resampling.BOX) for name in NAMES])
    known = cells.transpose(0, 3, 1, 2).reshape(len(NAMES), -1) - 128.0
    # Each known photo gets an axis of its own. Whatever else a picture holds is spread over the other axes.
    to_known = np.linalg.pinv(known)
    rest = (np.eye(known.shape[1]) - to_known @ known) @ rng.normal(size=(known.shape[1], DIM - len(NAMES)))
    sight = np.hstack([to_known, rest / np.linalg.norm(known, axis=1).mean() / 8])

    frames = op.parameter([-1, 1, SIZE, SIZE, 3], np.uint8)
    planes = op.transpose(op.convert(op.squeeze(frames, [1]), "f32"), [0, 3, 1, 2])
    cell = [SIZE // GRID] * 2
    pooled = op.reshape(op.avg_pool(planes, cell, [0, 0], [0, 0], cell, True), [0, -1], True)
    seen = op.matmul(op.subtract(pooled, np.float32(128)), sight.astype(np.float32), False, False)
    ov.save_model(ov.Model([op.result(seen)], [frames]), folder / "video.xml", compress_to_fp16=False)

    words = sorted({*NAMES.values(), *(word for line in caption_bank() for word in line.lower().split())})
    table = unit(rng.normal(size=(len(SPECIAL_IDS) + len(words), DIM)))
    table[PAD] = 0
    for axis, word in enumerate(NAMES.values()):
        table[len(SPECIAL_IDS) + words.index(word)] = 4 * np.eye(DIM)[axis]
    table[UNKNOWN, : len(NAMES)] = 0
    ids = op.parameter([-1, TOKENS], np.int64)
    read = op.reduce_sum(op.gather(op.constant(table), ids, 0), [1], False)
    ov.save_model(ov.Model([op.result(read)], [ids]), folder / "text.xml", compress_to_fp16=False)

    word_tokenizer(words, TextRules(engine="tokenizers", length=TOKENS, prefix=(), suffix=(), pad=PAD)).save(folder)
    precision = {"linear": "float", "rest": "f32"}
    spec = EncoderSpec(DIM, Framing(SIZE), (0.5,) * 3, (0.5,) * 3)
    (folder / "encoder.json").write_text(
        json.dumps({"text": precision, "video": precision, "spec": dataclasses.asdict(spec)})
    )
