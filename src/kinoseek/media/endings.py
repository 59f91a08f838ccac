"""The file name endings by which a folder is searched. What a file really is, its content decides."""


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


_CONTAINERS = _suffixes(
    "3g2 3gp 3gpp amv asf avi divx dv dvr-ms f4v flv gxf ivf m2p m2t m2ts m4v mk3d mkv mod mov mp4 mpe mpeg mpg mqv"
    " mts mxf nut ogm ogv qt rm rmvb tod tp trp ts vob vro webm wmv wtv y4m"
)
_BARE_STREAMS = _suffixes("264 265 266 avc h264 h265 h266 hevc m1v m2v mjpeg mjpg mpv obu vc1 vvc")
_CAMERAS_OWN = _suffixes("360 dav insv lrf lrv osv")  # 360-degree cameras, security recorders and proxies

VIDEO_SUFFIXES = _CONTAINERS | _BARE_STREAMS | _CAMERAS_OWN
HEIF_SUFFIXES = _suffixes("heic heif hif")
FILM_FRAME_SUFFIXES = _suffixes("dpx exr")
PHOTO_SUFFIXES = (
    _suffixes("avif bmp gif insp jfif jp2 jpe jpeg jpg mpo png tga tif tiff webp") | HEIF_SUFFIXES | FILM_FRAME_SUFFIXES
)
RAW_PHOTO_SUFFIXES = _suffixes("3fr arw cr2 cr3 crw dng erf iiq kdc mrw nef nrw orf pef raf rw2 rwl sr2 srf srw")
RAW_VIDEO_SUFFIXES = _suffixes("braw crm nev r3d")  # only their makers' software decodes them, so they need a proxy
SOUND_SUFFIXES = _suffixes("aac ac3 aif aifc aiff amr bwf caf flac m4a m4b mka mp2 mp3 oga ogg opus rf64 w64 wav wma")
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")  # in order of preference
THUMBNAIL_SUFFIXES = _suffixes("thm")  # a camera's small JPEG of a clip, which is never footage by itself

MOVIE_SUFFIXES = VIDEO_SUFFIXES | RAW_VIDEO_SUFFIXES
STILL_SUFFIXES = PHOTO_SUFFIXES | RAW_PHOTO_SUFFIXES
MEDIA_SUFFIXES = MOVIE_SUFFIXES | STILL_SUFFIXES  # files with pictures


def split_ending(name: str) -> tuple[str, str]:
    """A file name's stem, and its ending in lower case with the dot. The ending is empty if there is no dot."""
    stem, dot, ending = name.rpartition(".")
    return (stem, dot + ending.lower()) if dot else (name, "")
