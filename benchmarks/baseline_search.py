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
STEP_SECONDS = 2


def frames_of(path):
    capture = cv2.VideoCapture(str(path))
    number = 0
    step = round(STEP_SECONDS * capture.get(cv2.CAP_PROP_FPS))
    while capture.grab():
        if number % step == 0:
            yield cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
        number += 1


def token_ids(processor, texts):
    lower = [text.lower() for text in texts]
    return processor(text=lower, padding="max_length", max_length=64, truncation=True, return_tensors="pt").input_ids


def unit(output):
    return torch.nn.functional.normalize(output.pooler_output.float(), dim=-1).cpu().numpy()


class Baseline:
    def __init__(self, dtype):
        model = AutoModel.from_pretrained(MODEL, dtype=getattr(torch, dtype), local_files_only=True)
        self.model = model.to(DEVICE).eval()
        self.processor = AutoProcessor.from_pretrained(MODEL, local_files_only=True)

    @torch.inference_mode()
    def index(self, folder):
        """Each file's vectors, by its name."""
        vectors = {}
        for path in sorted(Path(folder).iterdir()):
            pixels = torch.cat([self.processor(images=f, return_tensors="pt").pixel_values for f in frames_of(path)])
            batches = pixels.to(DEVICE, self.model.dtype).split(8)
            vectors[path.name] = np.concatenate([unit(self.model.get_image_features(pixel_values=b)) for b in batches])
        return vectors

    @torch.inference_mode()
    def search(self, files, queries):
        """For each query, the file and the time of the best frame."""
        hits = []
        for batch in token_ids(self.processor, queries).to(DEVICE).split(32):
            for query in unit(self.model.get_text_features(input_ids=batch)):
                name = max(files, key=lambda name: (files[name] @ query).max())
                hits.append({"path": name, "time": STEP_SECONDS * int((files[name] @ query).argmax())})
        return hits


def main(action, source, store, dtype):
    baseline = Baseline(dtype)
    if action == "index":
        np.savez(store, **baseline.index(source))
    else:
        for hit in baseline.search(dict(np.load(store)), Path(source).read_text().splitlines()):
            print(json.dumps(hit))


if __name__ == "__main__":
    main(*sys.argv[1:])
