"""Name the camera or recorder that made a file, from its tags."""

import re
from collections.abc import Mapping

from PIL import ExifTags, Image

# The tags of the make and of the model, in lower case as FFmpeg's readers name them.
_TAG_PAIRS = (
    ("com.apple.quicktime.make", "com.apple.quicktime.model"),
    ("com.apple.proapps.manufacturer", "com.apple.proapps.modelname"),
    ("com.android.manufacturer", "com.android.model"),
    ("make", "model"),
    ("company_name", "product_name"),  # MXF
)
_SOFTWARE = re.compile(r"ffmpeg|lavf|adobe|avid|davinci|pro tools|reaper|audacity", re.IGNORECASE)
_SONY_DEVICE = re.compile(r'<Device\s[^>]*?manufacturer="([^"]*)"[^>]*?modelName="([^"]*)"')
_PANASONIC_DEVICE = re.compile(r"<Manufacturer>([^<]*)</Manufacturer>\s*<ModelName>([^<]*)<")
_GOPRO_OF_FIRMWARE = {
    "HD3": "HERO3",
    "HD4": "HERO4",
    "HD5": "HERO5",
    "HD6": "HERO6",
    "HD7": "HERO7",
    "HD8": "HERO8",
    "HD9": "HERO9",
    "H19": "MAX",
    "H21": "HERO10",
    "H22": "HERO11",
    "H23": "HERO12",
}
_MAX_CHARACTERS = 80


def camera_of_tags(tags: Mapping[str, str], sony_xml: str = "") -> str | None:
    """`tags` are those of the file and its tracks together, with keys in lower case."""
    for make_tag, model_tag in _TAG_PAIRS:
        name = _name(tags.get(make_tag, ""), tags.get(model_tag, ""))
        if name and not _SOFTWARE.search(name):
            return name
    panasonic_xml = tags.get("com.panasonic.semi-pro.metadata.xml", "")
    device = _SONY_DEVICE.search(sony_xml) or _PANASONIC_DEVICE.search(panasonic_xml)
    if device:
        return _name(*device.groups())
    if "com.arri.camera.cameramodel" in tags:
        return _name("ARRI", tags["com.arri.camera.cameramodel"])
    handler = tags.get("handler_name", "")
    encoder = tags.get("encoder", "")
    if "GoPro" in handler:
        return _name("GoPro", _GOPRO_OF_FIRMWARE.get(tags.get("firmware", "")[:3], ""))
    if encoder.startswith("DJI"):
        return _name("DJI", encoder.removeprefix("DJI"))
    if "DJI" in handler:
        return "DJI"
    if tags.get("major_brand") == "XAVC":
        return "Sony"
    originator = tags.get("encoded_by", "")  # a Broadcast Wave file names its recorder here
    if "time_reference" in tags and not _SOFTWARE.search(originator):
        return _name(originator, "")
    return None


def camera_of_exif(exif: Image.Exif) -> str | None:
    make = exif.get(ExifTags.Base.Make)
    model = exif.get(ExifTags.Base.Model)
    return _name(make if isinstance(make, str) else "", model if isinstance(model, str) else "")


def printable(tag: str) -> str:
    """A tag as one short line. Cameras pad theirs with spaces and zero bytes."""
    letters = (letter if letter.isprintable() else " " for letter in tag[:_MAX_CHARACTERS])
    return " ".join("".join(letters).split())


def _name(make: str, model: str) -> str | None:
    """Many models repeat the make: "NIKON CORPORATION" and "NIKON D850"."""
    make = printable(make)
    model = printable(model)
    brand = make.partition(" ")[0]
    if model.casefold().startswith(brand.casefold()):
        return model or None
    return f"{make} {model}".strip()
