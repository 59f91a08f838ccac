"""The image tower alone, beside that of another version: its time for a frame, and its error against float32.

python benchmarks/towers.py OLD_SRC [native] [avx2]
"""

import json
import sys

import numpy as np
from common import DATA, WORK, parts, timed

from kinoseek.core.types import unit
from kinoseek.media.opening import open_media
from kinoseek.models.naming import DEFAULT_MODEL, folder_of
from kinoseek.models.runtimes.cpu import FLOAT32, CpuTower
from kinoseek.models.runtimes.siglip import Siglip

FRAMES = WORK / "tower_frames.npz"
MEASURE = """
import json, sys, time, numpy
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import DEFAULT_MODEL, resolve
encoder = Encoder(resolve(DEFAULT_MODEL))
frames = numpy.load(sys.argv[1])["frames"]
encoder.run("video", frames[:8])
started = time.perf_counter()
vectors = encoder.run("video", frames)
print(json.dumps([encoder.precision, (time.perf_counter() - started) / len(frames), vectors.tolist()]))
"""


def expected_vectors():
    """Those of float32, for a frame of every fifteenth clip."""
    if not FRAMES.exists():
        model = Siglip(folder_of(DEFAULT_MODEL))
        frames = []
        for path in sorted(DATA.glob("msrvtt_1ka/videos/*"))[::15][:32]:
            with open_media(path) as video:
                frames.append([next(video.at([2.0])).framed(model.spec.framing)])
        vectors = CpuTower(model.video_graph(), FLOAT32, bulk=False, batch_size=1)(np.array(frames))
        WORK.mkdir(exist_ok=True)
        np.savez(FRAMES, frames=frames, vectors=vectors)
    return np.load(FRAMES)["vectors"]


def compare(name, env):
    expected = expected_vectors()
    spread = np.linalg.norm(expected - expected.mean(0), axis=1).mean()
    times = []
    for version, source in (("now", {}), ("before", {"PYTHONPATH": sys.argv[1]})):
        precision, seconds, vectors = json.loads(timed(sys.executable, "-c", MEASURE, FRAMES, env=env | source).output)
        error = np.linalg.norm(unit(np.array(vectors)) - expected, axis=1).mean() / spread
        print(f"{name}, {version}: {precision}, {1000 * seconds:.1f} ms a frame, error {error:.3f} of the spread")
        times.append(seconds)
    print(f"{times[1] / times[0]:.2f}x", flush=True)


def native():
    compare("this processor", {})


def avx2():
    compare("AVX2 alone", {"ONEDNN_MAX_CPU_ISA": "AVX2"})


if __name__ == "__main__":
    parts(native, avx2)
