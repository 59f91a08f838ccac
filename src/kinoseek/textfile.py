"""Read text files as people save them."""

from pathlib import Path

from kinoseek.errors import KinoseekError


def read_text(path: Path) -> str:
    import chardet

    data = path.read_bytes()
    found = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1, prefer_superset=True
    )
    try:
        return data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise KinoseekError(f"{path} is not text in a known encoding. Save it as UTF-8.") from error


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, without the space around them."""
    if not (lines := [line.strip() for line in read_text(path).splitlines() if line.strip()]):
        raise KinoseekError(f"{path} has no lines of text.")
    return lines
