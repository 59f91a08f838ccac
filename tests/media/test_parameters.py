import av
import numpy as np
import pytest
from footage import encode, photo

from kinoseek.media.parameters import with_height_divided


@pytest.mark.parametrize(
    "options", ["-profile:v baseline -pix_fmt yuv420p", "-profile:v high -pix_fmt yuv420p", "-pix_fmt yuv444p"]
)
def test_a_codec_given_the_new_header_decodes_the_top_of_the_frame(tmp_path, options):
    path = encode(tmp_path / "a.mp4", [photo("chelsea")] * 2, "-c:v", "libx264", *options.split())
    with av.open(path) as container:
        packet = next(container.demux(video=0))
        whole = container.streams.video[0].codec_context
        top = av.CodecContext.create("h264", "r")
        top.extradata = with_height_divided(whole.extradata, 3)
        expected, found = (
            (codec.decode(packet) + codec.decode())[0].to_ndarray(format="gray") for codec in (whole, top)
        )

    assert found.shape == (64, 320)
    np.testing.assert_array_equal(found[:48], expected[:48])


@pytest.mark.parametrize("header", [b"", b"\1", b"\0\0\0\1\x67\x64", b"\1\x64\0\x28\xff\xe1\0\4\x67\x64\0\x28"])
def test_a_header_that_cannot_be_read_is_left_alone(header):
    assert with_height_divided(header, 3) == header
