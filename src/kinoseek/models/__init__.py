"""A model as "frames or text in, unit vectors out": naming, loading, conversion and runtimes."""

import os

# These libraries report usage unless told otherwise before their first import. Child processes inherit this.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")
