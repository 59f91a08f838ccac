"""A plain float32 transformers loop for the paper protocol: baseline_eval.py TABLE FOLDER"""

import json
import sys
from pathlib import Path

import cv2
import torch
from baseline_search import MODEL
from common import read_csv
from torch.nn.functional import normalize
from transformers import AutoModel, AutoProcessor

torch.set_grad_enabled(False)
model = AutoModel.from_pretrained(MODEL, local_files_only=True).eval()
processor, rows = AutoProcessor.from_pretrained(MODEL, local_files_only=True), read_csv(sys.argv[1])
videos = []
for row in rows:
    capture, frames = cv2.VideoCapture(str(Path(sys.argv[2]) / row["path"])), []
    while (read := capture.read())[0]:
        frames.append(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
    middles = [frames[int((k + 0.5) * len(frames) / 8)] for k in range(8)]
    videos.append(
        normalize(model.get_image_features(**processor(images=middles, return_tensors="pt")).pooler_output).mean(0)
    )
ids = processor(
    text=[row["caption"].lower() for row in rows],
    padding="max_length",
    max_length=64,
    truncation=True,
    return_tensors="pt",
)
texts = torch.cat([model.get_text_features(input_ids=batch).pooler_output for batch in ids.input_ids.split(32)])
scores = normalize(texts) @ normalize(torch.stack(videos)).T
ranks = (scores >= scores.diag()[:, None]).sum(1)
print(json.dumps({f"R@{k}": 100 * (ranks <= k).float().mean().item() for k in (1, 5, 10)}))
