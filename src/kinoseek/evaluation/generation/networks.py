"""The networks that judge drawn videos. Only the paper's own give their figures the paper's names."""

import hashlib
import io
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from torch import Tensor

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats, Framing, Pixels
from kinoseek.evaluation.generation.protocol import PAPER_CLIP
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import midpoints
from kinoseek.models.checkpoints.loading import load_towers
from kinoseek.models.checkpoints.pretrained import load_backbone
from kinoseek.models.checkpoints.torch_model import VideoTower
from kinoseek.models.naming import files_of, resolve

Kind = Literal["image", "video"]

# The usual ports of the paper's Inception v3 and I3D, by SHA-256. They are programs, so no other such file is run.
PAPER_FILES: dict[Kind, tuple[str, str]] = {
    "image": ("inception-2015-12-05.pt", "f58cb9b6ec323ed63459aa4fb441fe750cfe39fafad6da5cb504a16f19e958f4"),
    "video": ("i3d_torchscript.pt", "bec6519f66ea534e953026b4ae2c65553c17bf105611c746d904657e5860a5e2"),
}
_MIN_I3D_FRAMES = 9  # its pooling leaves nothing of fewer


class Seen(NamedTuple):
    """What a network makes of one video: a row for each frame, or one for the whole."""

    features: Floats
    probabilities: Floats | None = None  # of its classes


class TextJudge:
    """An image-text model, which scores how well each frame matches a prompt."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.ref = resolve(name)
        self.figure = "CLIPSIM" if self.ref.name == PAPER_CLIP else "text_similarity"
        self._device = device
        self._towers = load_towers(files_of(self.ref), "exact")
        if self._towers.spec.frames != 1 or self._towers.spec.streams:
            raise ModelError(f"`clip_model` takes an image-text model, and {name} is a video model.")
        self._towers.video.to(device)

    @torch.no_grad()
    def similarity(self, prompt: str, video: Pixels) -> float:
        """The mean over the frames of their cosine with the prompt."""
        spec, video_tower, text_tower, tokenizer = self._towers
        assert text_tower and tokenizer
        frames = video_tower(_framed(video, spec.framing)[:, None].to(self._device))
        text = text_tower(torch.from_numpy(tokenizer.truncated([prompt])).to(self._device))
        return F.cosine_similarity(frames, text).mean().item()


class FeatureNetwork(ABC):
    """A network in whose features real and drawn videos are compared."""

    revision: str
    distance_name: str
    score_name: str  # of the figure from its class probabilities, if it gives any

    @abstractmethod
    def see(self, video: Pixels) -> Seen: ...


def feature_network(name: str, kind: Kind, device: torch.device) -> FeatureNetwork:
    """The paper's network if `name` is a file; else a model of transformers."""
    path = Path(name).expanduser()
    return _PaperNetwork(path, kind, device) if path.is_file() else _OtherNetwork(name, kind, device)


class _PaperNetwork(FeatureNetwork):
    """Inception v3 or I3D. Each takes values from 0 to 255, and resizes them itself."""

    score_name = "IS"

    def __init__(self, path: Path, kind: Kind, device: torch.device) -> None:
        file_name, self.revision = PAPER_FILES[kind]
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.revision:
            raise ModelError(
                f"{path} is not the published {file_name}, as its checksum differs. "
                f"`{kind}_network` takes that file, or a model of transformers."
            )
        self.distance_name = "FID" if kind == "image" else "FVD"
        self._kind = kind
        self._device = device
        self._network = torch.jit.load(io.BytesIO(content), device).eval()

    @torch.no_grad()
    def see(self, video: Pixels) -> Seen:
        frames = torch.tensor(video, device=self._device).permute(0, 3, 1, 2).contiguous()
        if self._kind == "image":
            features = self._network(frames, return_features=True)
            return Seen(_floats(features), _floats(self._network(frames, no_output_bias=True)))
        if len(frames) < _MIN_I3D_FRAMES:
            raise ModelError(f"I3D needs at least {_MIN_I3D_FRAMES} frames. The paper's test has `frames` at 16.")
        whole = frames.transpose(0, 1)[None].float().contiguous()
        return Seen(_floats(self._network(whole, rescale=True, resize=True, return_features=True)))


class _OtherNetwork(FeatureNetwork):
    """An image or video model of transformers, whose features are the mean of its last layer."""

    score_name = "class_score"

    def __init__(self, name: str, kind: Kind, device: torch.device) -> None:
        ref = resolve(name)
        folder = files_of(ref)
        self.revision = ref.revision
        self.distance_name = "frame_distance" if kind == "image" else "video_distance"
        self._kind = kind
        self._device = device
        backbone, self._spec = load_backbone(folder)
        config = backbone.model.config
        if hasattr(config, "num_frames") != (kind == "video") or hasattr(config, "text_config"):
            raise ModelError(f"`{kind}_network` takes a plain {kind} model, and {name} is a {config.model_type}.")
        self._tower = VideoTower(backbone, self._spec).to(device)
        self._classifier = None
        saved_as = transformers.AutoConfig.from_pretrained(folder).architectures or []
        if any(architecture.endswith("ForImageClassification") for architecture in saved_as):
            load = transformers.AutoModelForImageClassification.from_pretrained
            self._classifier = load(folder, dtype=torch.float32).to(device).eval()

    @torch.no_grad()
    def see(self, video: Pixels) -> Seen:
        frames = _framed(video, self._spec.framing).to(self._device)
        if self._kind == "video":
            chosen = midpoints(len(frames), self._spec.frames).tolist()
            return Seen(_floats(self._tower(frames[None, chosen])))
        features = _floats(self._tower(frames[:, None]))
        if self._classifier is None:
            return Seen(features)
        pixels = ((frames - self._tower.mean) / self._tower.std).permute(0, 3, 1, 2)
        return Seen(features, _floats(self._classifier(pixel_values=pixels).logits.softmax(1)))


def _framed(video: Pixels, framing: Framing) -> Tensor:
    return torch.from_numpy(np.stack([Picture.of_image(Image.fromarray(frame)).framed(framing) for frame in video]))


def _floats(values: Tensor) -> Floats:
    return values.float().cpu().numpy()
