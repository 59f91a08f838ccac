"""A plain float32 transformers loop for the paper protocol: baseline_eval.py TABLE FOLDER"""

import json
import sys
from pathlib import Path

import cv2
import torch
from baseline_search import MODEL, token_ids
from common import read_csv
from torch.nn.functional import normalize
from transformers import AutoModel, AutoProcessor

FRAMES = 8


def middle_frames(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while capture.grab():
        frames.append(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB))
    return [frames[int((part + 0.5) * len(frames) / FRAMES)] for part in range(FRAMES)]


@torch.inference_mode()
def main(table, folder):
    model = AutoModel.from_pretrained(MODEL, local_files_only=True).eval()
    processor = AutoProcessor.from_pretrained(MODEL, local_files_only=True)
    rows = read_csv(table)
    videos = []
    for row in rows:
        pixels = processor(images=middle_frames(Path(folder) / row["path"]), return_tensors="pt")
        videos.append(normalize(model.get_image_features(**pixels).pooler_output).mean(0))
    ids = token_ids(processor, [row["caption"] for row in rows])
    texts = torch.cat([model.get_text_features(input_ids=batch).pooler_output for batch in ids.split(32)])
    scores = normalize(texts) @ normalize(torch.stack(videos)).T
    ranks = (scores >= scores.diag()[:, None]).sum(1)
    print(json.dumps({f"R@{k}": 100 * (ranks <= k).float().mean().item() for k in (1, 5, 10)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
