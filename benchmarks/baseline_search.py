"""The open search tools' recipe: OpenCV steps through every frame, and one in 2 s goes through transformers.

baseline_search.py index FOLDER STORE DTYPE
baseline_search.py search QUERY_FILE STORE DTYPE
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from common import DEVICE
from transformers import AutoModel, AutoProcessor

MODEL = "google/siglip2-base-patch16-224"


def frames_of(path):
    capture = cv2.VideoCapture(str(path))
    number = 0
    step = round(2 * capture.get(cv2.CAP_PROP_FPS))
    while capture.grab():
        if number % step == 0:
            yield cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
        number += 1


def token_ids(processor, texts):
    lower = [text.lower() for text in texts]
    return processor(text=lower, padding="max_length", max_length=64, truncation=True, return_tensors="pt").input_ids


@torch.inference_mode()
def main(action, source, store, dtype):
    model = AutoModel.from_pretrained(MODEL, dtype=getattr(torch, dtype), local_files_only=True).to(DEVICE).eval()
    processor = AutoProcessor.from_pretrained(MODEL, local_files_only=True)

    def unit(output):
        return torch.nn.functional.normalize(output.pooler_output.float(), dim=-1).cpu().numpy()

    if action == "index":
        vectors = {}
        for path in sorted(Path(source).iterdir()):
            pixels = torch.cat([processor(images=f, return_tensors="pt").pixel_values for f in frames_of(path)])
            batches = pixels.to(DEVICE, model.dtype).split(8)
            vectors[path.name] = np.concatenate([unit(model.get_image_features(pixel_values=b)) for b in batches])
        np.savez(store, **vectors)
        return
    files = dict(np.load(store))
    ids = token_ids(processor, Path(source).read_text().splitlines())
    for batch in ids.to(DEVICE).split(32):
        for query in unit(model.get_text_features(input_ids=batch)):
            print(json.dumps({"path": max(files, key=lambda name: (files[name] @ query).max())}))


if __name__ == "__main__":
    main(*sys.argv[1:])
