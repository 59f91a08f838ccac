"""Which hardware this machine may decode video with. It is told without loading the decoder, or touching a device."""

import glob
import os
import sys


def decoding_devices() -> tuple[str, ...]:
    """FFmpeg's names for the kinds of device that are worth a try, the likeliest first."""
    if os.environ.get("KINOSEEK_HARDWARE_DECODING") == "0":
        return ()
    if sys.platform == "darwin":
        return ("videotoolbox",)
    if sys.platform == "win32":
        return ("d3d11va", "cuda")
    nodes = {"cuda": "/dev/nvidia[0-9]*", "vaapi": "/dev/dri/renderD*"}
    return tuple(device for device, pattern in nodes.items() if glob.glob(pattern))
