"""Where a model runs: which process loads a runtime, and which device is used."""

import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from kinoseek.core.errors import ModelError
from kinoseek.models import encoder as encoder_module
from kinoseek.models.captioner import CaptionMerger
from kinoseek.models.conversation import Message
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import DEFAULT_MODEL, resolve
from kinoseek.models.runtimes import devices, gpu
from kinoseek.models.torch_chat import TorchChatModel

DECODER = """
import pickle, sys
encoder = pickle.load(sys.stdin.buffer)
runtimes = [name for name in ("openvino", "torch") if name in sys.modules]
print(encoder.key, encoder.spec.dim, encoder.general_bank.shape[1], runtimes)
"""


def test_a_process_that_only_holds_an_encoder_loads_no_runtime():
    encoder = Encoder(resolve(DEFAULT_MODEL))

    done = subprocess.run([sys.executable, "-c", DECODER], input=pickle.dumps(encoder), capture_output=True, check=True)

    assert done.stdout.decode().strip() == f"{encoder.key} 768 768 []"


def test_another_machine_converts_for_itself_even_if_it_sees_our_folder(monkeypatch, tmp_path):
    encoder = Encoder(resolve(DEFAULT_MODEL))
    with monkeypatch.context() as sender:
        sender.setattr("platform.node", lambda: "another-machine")
        sent = pickle.dumps(encoder)
    (tmp_path / "encoder.json").write_bytes((encoder.folder / "encoder.json").read_bytes())
    monkeypatch.setattr(encoder_module, "converted", lambda ref, mode: tmp_path)

    assert pickle.loads(sent).folder == tmp_path


def test_a_gpu_that_torch_has_no_kernels_for_gives_way_to_the_processor(monkeypatch, caplog):
    def ones(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")

    monkeypatch.delenv("KINOSEEK_DEVICE", raising=False)
    monkeypatch.setattr("shutil.which", lambda program: program)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(gpu, "first_usable_gpu", gpu.first_usable_gpu.__wrapped__)

    assert devices.best_gpu() is None
    assert "no kernel image" in caplog.text


class AppleGpu(torch.nn.Module):
    """Stands for every model on one GPU, and notes the most threads that were on it at once."""

    device = "cpu:0"  # any name but "cpu" counts as a GPU's

    def __init__(self):
        super().__init__()
        self.inside = self.most = 0

    def forward(self, batch):
        self.inside += 1
        self.most = max(self.most, self.inside)
        time.sleep(0.01)  # lets other threads in
        self.inside -= 1
        return batch

    def generate(self, **arguments):
        return self(torch.ones(1, 1))

    dtype = torch.float32
    config = transformers.LlamaConfig()
    generation_config = transformers.GenerationConfig(eos_token_id=2)


class Words:
    def __call__(self, prompt, return_tensors):
        return transformers.BatchEncoding({})

    def decode(self, ids, skip_special_tokens):
        return "a cat"


class Processor:
    tokenizer = SimpleNamespace(all_special_tokens=[], eos_token_id=2)

    def apply_chat_template(self, chat, add_generation_prompt):
        return "User:"

    def __call__(self, **arguments):
        return transformers.BatchFeature({"input_ids": torch.ones(1, 1, dtype=torch.long)})

    def batch_decode(self, rows, skip_special_tokens):
        return ["a cat"]


def test_the_captioner_the_merger_and_the_towers_take_turns_on_a_gpu():
    apple, batch = AppleGpu(), np.eye(2, dtype=np.float32)
    tower = gpu.TorchTower(apple, apple.device, batch, 2)
    merger = CaptionMerger(None)
    merger._loaded = apple, Words()
    captioner = TorchChatModel(None)
    captioner._loaded = apple, Processor()
    chat = [Message("user", ["a prompt"])]

    with ThreadPoolExecutor(3) as pool:
        jobs = [(tower, batch), (merger.reply, chat, 8), (captioner.reply, chat, 8)] * 5
        for future in [pool.submit(*job) for job in jobs]:
            future.result()

    assert apple.most == 1


@pytest.mark.parametrize("name", ["cuda:99", "gpu"])
def test_a_named_device_that_cannot_be_used_is_refused_by_name(name, monkeypatch):
    monkeypatch.setenv("KINOSEEK_DEVICE", name)

    with pytest.raises(ModelError, match=f"The device {name} cannot be used"):
        devices.best_torch_setting()
