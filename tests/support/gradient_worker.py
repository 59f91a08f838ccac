"""One step's gradients on a fixed batch. As a script, it is one of several processes that share the batch."""

import sys

import torch

from kinoseek.models.diffusion.unet import TextEncoding
from kinoseek.training.batch import TrainingBatch
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import load_recipe
from kinoseek.training.tasks import task_for
from kinoseek.training.tasks.text_to_video import NoisedClip

TEXTS = [f"clip number {n}" for n in range(8)]
CASES = ["frozen", "viclip", "viclip-actions", "howto100m", "text-to-video"]


def gradients(recipe, **changes):
    processes = Processes.join()
    task = task_for(load_recipe(recipe, "tiny", {"precision": "float32", **changes})[-1:])
    torch.manual_seed(0)
    model = task.start_model(None, TEXTS)
    for layer in model.module.modules():
        if isinstance(layer, torch.nn.Dropout):  # each chunk and process draws its own masks
            layer.p = 0
    videos = torch.rand(8, 128) if recipe == "howto100m" else torch.randint(256, (8, 4, 48, 48, 3), dtype=torch.uint8)
    share = 8 // processes.count
    own = slice(share * processes.rank, share * (processes.rank + 1))
    if recipe == "viclip-actions":
        batch = TrainingBatch(videos[own], TEXTS[:3], (torch.arange(8) % 3)[own])
    elif recipe == "text-to-video":
        texts = [TextEncoding(torch.randn(12, 32), torch.zeros(0)) for _ in range(8)]
        batch = [NoisedClip(*torch.randn(2, 4, 3, 8, 8), n / 8, text) for n, text in enumerate(texts)][own]
    else:
        batch = TrainingBatch(videos[own], TEXTS[own], pairs_per_video=2 if recipe == "howto100m" else 1)
    learner = task.learner(model, 0, processes)
    learner.backward(batch, [0])
    return {name: parameter.grad for name, parameter in learner.parameters.items()}


if __name__ == "__main__":
    found = {recipe: gradients(recipe, chunk_size=3) for recipe in CASES}
    torch.save(found, f"{sys.argv[1]}/{Processes.join().rank}.pt")
