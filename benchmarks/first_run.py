"""The first search, with the model downloaded but nothing in kinoseek's cache.

python benchmarks/first_run.py [OLD_SRC]    beside the version whose `src` folder is given
python benchmarks/first_run.py write_bank   after a change of the caption bank or of the default model
"""

import shutil
import sys

import numpy as np
from common import KINOSEEK, scratch, timed


def first_run(name, env):
    cache = scratch()
    run = timed(*KINOSEEK, "demo", "--json", env=env | {"KINOSEEK_CACHE": str(cache)})
    shutil.rmtree(cache)
    hit = run.rows[0]
    print(
        f"{name}: {run.seconds:.1f} s, {run.cpu_seconds:.1f} s of processor time, {run.megabytes:.0f} MB; "
        f"the first hit is at {hit['time']:.1f} s with confidence {hit['confidence']:.2f}",
        flush=True,
    )
    return run.seconds


def write_bank():
    from kinoseek.models.encoder import Encoder, shipped_bank
    from kinoseek.models.naming import DEFAULT_MODEL, resolve
    from kinoseek.models.probes import caption_bank

    ref = resolve(DEFAULT_MODEL)
    vectors = Encoder(ref, "exact").embed_text(caption_bank(), bulk=True)
    np.save(shipped_bank(ref), vectors.astype(np.float16))


if __name__ == "__main__":
    if "write_bank" in sys.argv:
        write_bank()
    else:
        seconds = first_run("this version", {})
        for source in sys.argv[1:]:
            print(f"{first_run(source, {'PYTHONPATH': source}) / seconds:.2f}x")
