"""What the two XML timelines share."""

from pathlib import Path
from xml.etree.ElementTree import Element, indent, tostring

from kinoseek.media.timecode import Timebase


def write_xml(path: Path, root: Element) -> None:
    indent(root)
    head = f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n'
    path.write_text(head + tostring(root, "unicode") + "\n", "utf-8")


def drop_flag(timebase: Timebase) -> str:
    return "DF" if timebase.drop else "NDF"
