"""Where cameras, phones and editing programs put the files that go with an original, and how they name them.

Names only make a claim. Whether it holds is mostly for the files' content to show.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from kinoseek.media.discover.inspector import Question
from kinoseek.media.discover.results import Role
from kinoseek.media.discover.walking import FolderListing
from kinoseek.media.endings import (
    MEDIA_SUFFIXES,
    MOVIE_SUFFIXES,
    PHOTO_SUFFIXES,
    RAW_PHOTO_SUFFIXES,
    RAW_VIDEO_SUFFIXES,
    STILL_SUFFIXES,
    split_ending,
)


class Claim(NamedTuple):
    """A file that seems to be a companion."""

    path: str
    role: Role
    originals: list[str]  # to which it may belong, the likeliest first
    question: Question | None = None  # that its content must pass


class _CameraRule(NamedTuple):
    """Names and folders are in lower case."""

    name: re.Pattern[str]
    role: Role
    stems: tuple[str, ...] = (r"\1",)  # of the original, as templates
    folder: str | None = None  # the name of the companion's folder, if that is fixed
    clip_folders: tuple[str, ...] = ()  # beside it, where the original is; by default it is in the same folder


_CAMERA_RULES = (
    # Sony's XAVC and XDCAM cards
    _CameraRule(re.compile(r"(.+)s\d\d\.(mp4|mxf)"), "proxy", folder="sub", clip_folders=("clip",)),
    _CameraRule(re.compile(r"(.+)t\d\d\.jpg"), "thumbnail", folder="thmbnl", clip_folders=("clip",)),
    # Panasonic's P2 cards
    _CameraRule(re.compile(r"(.+)\.(mp4|mov)"), "proxy", folder="proxy", clip_folders=("video", "avclip")),
    _CameraRule(re.compile(r"(.+)\.bmp"), "thumbnail", folder="icon", clip_folders=("video", "avclip")),
    # GoPro names a clip by its codec or lens, and each proxy with an L
    _CameraRule(re.compile(r"gl(\w{6})\.lrv"), "proxy", (r"gx\1", r"gh\1", r"gs\1")),
    # Insta360 numbers its lenses 00 and 10, and their proxies 01 and 11
    _CameraRule(re.compile(r"(|pro_)lrv_(.+)_\d\d_(\d+)\.\w+"), "proxy", (r"\1vid_\2_00_\3", r"\1vid_\2_10_\3")),
    # DJI, older GoPros, Canon and many more
    _CameraRule(re.compile(r"(.+)\.(lrv|lrf)"), "proxy"),
    _CameraRule(re.compile(r"(.+)\.thm"), "thumbnail"),
)
_CAMERA_FOLDERS = {rule.folder for rule in _CAMERA_RULES}
_NAME_HINTS = ("lrv", ".lrf", ".thm", "prox", "_p.", "s02.", "s03.")  # a folder with none of these needs no closer look

_PROXY_MARK = re.compile(r"([ _.-]?prox(y|ies)([ _-]?\d+)?|_p|s0[23])$")
_PROXY_FOLDER = re.compile(r"(.*[ _-])?prox(y|ies)([ _-].*)?|(proxy|optimized|transcoded) ?media|avid mediafiles")
_AVID_MARK = re.compile(r"(\.new\.\d+)?[._]?v\d*[._]?[0-9a-f_.]*v?$")
_RED_PART = re.compile(r"_001$")  # RED splits a clip into numbered files
_TWIN_MARK = re.compile(r"_([34]|hevc)$")  # of Apple's Photos, and of its exports
_PROXY_SUFFIXES = frozenset({".lrv", ".lrf"})
_LIVE_SUFFIXES = (".mov", ".mp4")

_EDITORS_BUNDLE = re.compile(r".*\.(fcpbundle|fcpcache|imovielibrary)|final cut (events|projects)(\.localized)?")
_RENDER_FOLDER_IN_BUNDLE = re.compile(r"(render|analysis) files|thumbnail media")
_RENDER_FOLDER = re.compile(
    r"adobe premiere pro (video previews|preview files)|media cache files|cacheclip|.*\.lrdata"
    r"|imovie (thumbnails|cache|movie cache)"
)
_PHOTO_LIBRARY = re.compile(r".*\.(photoslibrary|photolibrary|aplibrary|migratedphotolibrary)")
_DERIVED_PHOTO_FOLDERS = ("resources", "thumbnails", "previews")
_OLD_THUMBNAIL_MARKS = re.compile(r"^thumb_|_1024$")


class _Site:
    """A folder, with what the rules ask of it. Each part is worked out only if one does."""

    def __init__(self, folder: FolderListing) -> None:
        self.folder = folder
        self.parts = tuple(folder.prefix.replace(os.sep, "/").lower().split("/")[:-1])

    @functools.cached_property
    def has_hint(self) -> bool:
        names = "/".join(self.folder.all_names()).lower()
        return any(hint in names for hint in _NAME_HINTS)

    @functools.cached_property
    def by_stem(self) -> dict[str, list[str]]:
        """The paths of its files with pictures."""
        paths = defaultdict(list)
        for name in sorted(self.folder.names_ending_in(MEDIA_SUFFIXES)):
            stem, ending = split_ending(name.lower())
            paths[stem].append(self.folder.prefix + name)
            if ending == ".r3d" and _RED_PART.search(stem):
                paths[_RED_PART.sub("", stem)].append(self.folder.prefix + name)
        return paths

    @functools.cached_property
    def render_depths(self) -> tuple[int, int] | None:
        """In a folder of renders: how many parts of the path name its project, and the widest project around that."""
        bundle = self.depth_of(_EDITORS_BUNDLE)
        renders = self.depth_of(_RENDER_FOLDER_IN_BUNDLE)
        if bundle and renders and renders > bundle:
            return renders - 1, bundle
        renders = self.depth_of(_RENDER_FOLDER)
        return (renders - 1, renders - 1) if renders else None

    def depth_of(self, pattern: re.Pattern[str]) -> int | None:
        """How many parts of the path lead to the innermost folder that has such a name."""
        return next(
            (depth for depth in range(len(self.parts), 0, -1) if pattern.fullmatch(self.parts[depth - 1])), None
        )

    def is_in(self, parts: tuple[str, ...]) -> bool:
        return self.parts[: len(parts)] == parts

    def shared_depth(self, other: "_Site") -> int:
        return next(depth for depth in range(len(self.parts), -1, -1) if other.is_in(self.parts[:depth]))

    def holds(self, suffixes: Container[str]) -> bool:
        return any(ending in suffixes for ending in self.folder.names)

    def named(self, stems: list[str], suffixes: Container[str]) -> list[str]:
        paths = (path for stem in dict.fromkeys(stems) for path in self.by_stem.get(stem, ()))
        return [path for path in paths if split_ending(path)[1] in suffixes]


class Layouts:
    """The claims that the names in some folders make."""

    def __init__(self, folders: list[FolderListing], footage: Container[str]) -> None:
        """`footage` holds the paths that are not companions. It shrinks as claims are upheld."""
        self._footage = footage
        with_files = (folder for folder in folders if folder.names)
        self._sites = [_Site(folder) for folder in sorted(with_files, key=lambda folder: folder.prefix)]
        self._by_parts = {site.parts: site for site in self._sites}

    def claims(self) -> Iterator[Claim]:
        """The surer kinds of claim come first. A file may make several."""
        for rule in (self._on_cards, self._proxies, self._in_photo_libraries, self._twins):
            for site in self._sites:
                yield from rule(site)

    def render_claims(self) -> Iterator[Claim]:
        """An editor's renders name no clip, so they go with the footage of their project."""
        originals_in = functools.cache(self._originals_in)
        for site in self._sites:
            if site.render_depths is None:
                continue
            project, widest = site.render_depths
            for name in site.folder.names_ending_in(MEDIA_SUFFIXES):
                around = (originals_in(site.parts[:depth]) for depth in range(project, widest - 1, -1))
                yield Claim(site.folder.prefix + name, "render", next(filter(None, around), []), "may_be_render")

    def _on_cards(self, site: _Site) -> Iterator[Claim]:
        if site.parts[-1] not in _CAMERA_FOLDERS and not site.has_hint:
            return
        rules = [rule for rule in _CAMERA_RULES if rule.folder in (None, site.parts[-1])]
        for name in site.folder.all_names():
            for rule in rules:
                match = rule.name.fullmatch(name.lower())
                if match:
                    stems = [match.expand(template) for template in rule.stems]
                    question: Question | None = "is_cameras_proxy" if rule.role == "proxy" else None
                    yield Claim(site.folder.prefix + name, rule.role, self._clips(site, rule, stems)[:1], question)

    def _clips(self, site: _Site, rule: _CameraRule, stems: list[str]) -> list[str]:
        if not rule.clip_folders:
            suffixes = MEDIA_SUFFIXES if rule.role == "thumbnail" else MOVIE_SUFFIXES
            return site.named(stems, suffixes - _PROXY_SUFFIXES) or site.named(stems, _PROXY_SUFFIXES)
        beside = (self._by_parts.get((*site.parts[:-1], name)) for name in rule.clip_folders)
        return [path for other in beside if other for path in other.named(stems, MOVIE_SUFFIXES)]

    def _proxies(self, site: _Site) -> Iterator[Claim]:
        """Movies in a folder of proxies, or marked as one, or named as a RAW clip beside them."""
        depth = site.depth_of(_PROXY_FOLDER)
        has_raw_clips = site.holds(RAW_VIDEO_SUFFIXES)
        if not depth and not has_raw_clips and not site.has_hint:
            return
        for name in site.folder.names_ending_in(MOVIE_SUFFIXES - RAW_VIDEO_SUFFIXES):
            stem = split_ending(name.lower())[0]
            unmarked = _PROXY_MARK.sub("", stem)
            originals = site.named([stem], RAW_VIDEO_SUFFIXES) if has_raw_clips else []
            if depth:
                stems = [stem, unmarked, split_ending(unmarked)[0], _AVID_MARK.sub("", stem)]
                originals += self._nearest(site, stems, MOVIE_SUFFIXES, outside=site.parts[:depth])
            if unmarked != stem and not originals:
                originals = self._nearest(site, [unmarked], MOVIE_SUFFIXES)
            yield Claim(site.folder.prefix + name, "proxy", originals, "is_proxy")

    def _in_photo_libraries(self, site: _Site) -> Iterator[Claim]:
        """Apple's Photos starts the name of all that it derives from an original with that one's identifier."""
        depth = site.depth_of(_PHOTO_LIBRARY)
        if not depth or len(site.parts) == depth or site.parts[depth] not in _DERIVED_PHOTO_FOLDERS:
            return
        role: Role = "render" if "renders" in site.parts[depth:] else "thumbnail"
        for name in site.folder.names_ending_in(MEDIA_SUFFIXES):
            stem = _OLD_THUMBNAIL_MARKS.sub("", split_ending(name.lower())[0])
            originals = [
                path
                for candidate in (stem, stem.partition("_")[0])
                for other in self._sites_by_stem.get(candidate, ())
                if other.is_in(site.parts[:depth]) and not set(other.parts[depth:][:1]) & {*_DERIVED_PHOTO_FOLDERS}
                for path in other.by_stem[candidate]
            ]
            yield Claim(site.folder.prefix + name, role, originals)

    @staticmethod
    def _twins(site: _Site) -> Iterator[Claim]:
        """A RAW photo beside its JPEG, and a Live Photo's movie beside its still."""
        raws = site.folder.names_ending_in(RAW_PHOTO_SUFFIXES)
        movies = site.folder.names_ending_in(_LIVE_SUFFIXES) if site.holds(STILL_SUFFIXES) else []
        if not raws and not movies:
            return
        stills = raws + site.folder.names_ending_in(PHOTO_SUFFIXES)  # of two namesakes, the later is kept
        by_stem = {name.rpartition(".")[0].lower(): name for name in stills}
        prefix = site.folder.prefix
        for name, still in _with_twins(raws, by_stem):
            if split_ending(still)[1] in PHOTO_SUFFIXES:
                yield Claim(prefix + name, "raw", [prefix + still], "is_raw_twin")
        for name, still in _with_twins(movies, by_stem):
            yield Claim(prefix + name, "live", [prefix + still], "is_live_movie")

    def _nearest(
        self, site: _Site, stems: list[str], suffixes: Container[str], outside: tuple[str, ...] | None = None
    ) -> list[str]:
        """The files of such a name whose folders share the most of their path with this one."""
        by_nearness = defaultdict(list)
        for stem in dict.fromkeys(stems):
            for other in self._sites_by_stem.get(stem, ()):
                if outside is not None and other.is_in(outside):
                    continue
                for path in other.named([stem], suffixes):
                    if path in self._footage:
                        by_nearness[site.shared_depth(other)].append(path)
        return by_nearness[max(by_nearness)] if by_nearness else []

    @functools.cached_property
    def _sites_by_stem(self) -> dict[str, list[_Site]]:
        sites = defaultdict(list)
        for site in self._sites:
            for stem in site.by_stem:
                sites[stem].append(site)
        return sites

    def _originals_in(self, project: tuple[str, ...]) -> list[str]:
        """Movies first."""
        sites = [site for site in self._sites if site.is_in(project) and site.render_depths is None]
        paths = (
            site.folder.prefix + name
            for suffixes in (MOVIE_SUFFIXES, STILL_SUFFIXES)
            for site in sites
            for name in site.folder.names_ending_in(suffixes)
        )
        return [path for path in paths if path in self._footage]


def _with_twins(names: list[str], stills_by_stem: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each name that shares its stem with another still, and that still's name."""
    for name in names:
        stem = name.rpartition(".")[0].lower()
        twin = stills_by_stem.get(stem, name)
        if twin == name:
            twin = stills_by_stem.get(_TWIN_MARK.sub("", stem), name)
        if twin != name:
            yield name, twin
