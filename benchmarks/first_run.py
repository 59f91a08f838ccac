"""From a clone to the first hit, with the packages and the model downloaded but nothing installed or converted.

python benchmarks/first_run.py [COMMIT]     beside an earlier commit
python benchmarks/first_run.py write_bank   after a change of the caption bank or of the default model
"""

import shutil
import subprocess
import sys

import numpy as np
from common import HERE, scratch, timed


def first_run(commit):
    work = scratch()
    clone = work / "clone"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", HERE.parent, clone], check=True)
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", commit], check=True)
    env = {"KINOSEEK_CACHE": str(work / "cache"), "KINOSEEK_LIBRARY": str(work / "library"), "PYTHONPATH": ""}
    installing = timed(clone / "scripts" / "setup", env=env)
    searching = timed(clone / "scripts" / "quickstart", "a cat", env=env)
    shutil.rmtree(work)
    assert "tour.mp4" in searching.output
    print(f"{commit}: {installing.seconds:.1f} s to install, {searching.seconds:.1f} s to the first hit", flush=True)
    return installing.seconds + searching.seconds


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
        seconds = first_run("HEAD")
        for commit in sys.argv[1:]:
            print(f"{first_run(commit) / seconds:.2f}x")
