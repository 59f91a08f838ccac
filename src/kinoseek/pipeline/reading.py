"""Read one file for a stage, in this process: whole, in sections one after another, or one section of it."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from typing import BinaryIO, cast

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.media.blocks import BlockFile
from kinoseek.media.decode import Means, decoding_with
from kinoseek.media.identity import Stamp, stamp
from kinoseek.media.opening import Media, open_media
from kinoseek.media.seams import Section
from kinoseek.media.video import Video
from kinoseek.pipeline.orders import Answer, Division, Order, PartResult, joined
from kinoseek.pipeline.stage import Divisible, Part, Result, Stage, Tick

OnTick = Callable[[float, float], None]  # takes the time that has been reached, and the share of the clip before it

_SPARE_BLOCKS = 8
_MAX_WHOLE_BLOCKS = 128  # a file of up to so many is kept whole, even if it has no sections


def read(stage: Stage, order: Order, on_tick: OnTick) -> Callable[[], Answer]:
    """Returns once the file is read and closed, with a function that waits for the answer."""
    clip = order.clip
    with contextlib.ExitStack() as opened:
        opened.enter_context(decoding_with(Means(order.cores, order.devices)))
        file = _open_in_blocks(order, opened) if order.hashes or order.blocks else None
        media = opened.enter_context(open_media(clip.path, clip.proxy, cast(BinaryIO | None, file)))
        start, end = order.section[:2] if order.section else (clip.start, clip.end)
        length = min(end, media.stated_duration or math.inf) - start

        def tick(seconds: float) -> None:
            on_tick(seconds, (seconds - start) / length if length > 0 else 0)

        if order.section:
            return _read_section(stage, media, clip, order.section, tick)
        sections = _sections(stage, media, order)
        needed_blocks = max(len(section.blocks) for section in sections) if sections and file and not clip.proxy else 0
        if sections and sections[0].stands_alone and order.has_helpers and needed_blocks <= order.max_blocks:
            division = Division(sections, file.held if file else {})
            return lambda: division
        if file and needed_blocks:
            file.capacity = min(needed_blocks + _SPARE_BLOCKS, order.max_blocks)
        finish = _read_in_turn(stage, media, clip, sections, tick) if sections else stage(media, clip, tick)
        info = media.info
        pretended_times = itertools.count(-1, -1)  # a tick counts only if it brings a new time
        identity = file.identity(lambda: on_tick(next(pretended_times), 1.0)) if file else None
    last_stamp = _stamp_if_there(clip)
    return lambda: Result(info, finish(), identity, last_stamp)


def _open_in_blocks(order: Order, opened: contextlib.ExitStack) -> BlockFile:
    file = opened.enter_context(BlockFile(order.clip.path, order.blocks, hashes=order.hashes))
    fits_whole = file.block_count <= min(_MAX_WHOLE_BLOCKS, order.max_blocks)
    file.capacity = file.block_count if fits_whole else len(order.blocks) + _SPARE_BLOCKS
    order.blocks.clear()  # so that they go when the file is closed
    return file


def _stamp_if_there(clip: Clip) -> Stamp | None:
    try:
        return stamp(clip.path)
    except (MediaError, OSError):  # the runner then looks for itself, and finds whose fault it is
        return None


def _sections(stage: Stage, media: Media, order: Order) -> list[Section]:
    is_whole_video = isinstance(media, Video) and order.clip == Clip(order.clip.path)
    if order.undivided or not is_whole_video or not isinstance(stage, Divisible):
        return []
    margin = stage.margin_for(media, order.clip)
    return [] if margin is None else cast(Video, media).sections(margin)


def _read_section(stage: Stage, media: Media, clip: Clip, section: Section, tick: Tick) -> Callable[[], PartResult]:
    if not isinstance(media, Video):
        raise MediaError("the file changed while it was being read")
    start = media.keyframe_before(section.start) if section.start > 0 else 0.0
    end = media.keyframe_before(section.end) if section.end < math.inf else math.inf
    if end <= start:
        raise MediaError("its keyframes are not where its index says")
    part = Part(clip.path, start, end, proxy=clip.proxy)
    finish = stage(media, part, tick)
    media.confirm_sections()
    info = media.info
    return lambda: PartResult(part, Result(info, finish()))


def _read_in_turn(
    stage: Stage, media: Media, clip: Clip, sections: Sequence[Section], tick: Tick
) -> Callable[[], bytes]:
    try:
        waits = [_read_section(stage, media, clip, section, tick) for section in sections]
    except MediaError:  # a section that is all damage need not cost the file
        cast(Video, media).abandon_sections()
        return stage(media, clip, tick)
    return lambda: joined(stage, [wait() for wait in waits]).data
