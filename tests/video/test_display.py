"""Frames come out as a player displays them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from footage import number_of, picture

from mstan_plugin.video.decoding import Video, thumbnails
from mstan_plugin.video.writer import cut


def encode(out, stream, frames):
    if not stream.codec_context.is_open:
        stream.codec_context.width, stream.codec_context.height = frames[0].width, frames[0].height
    for i, frame in enumerate(frames):
        frame.pts, frame.time_base = i, Fraction(1, 25)
        out.mux(stream.encode(frame))
    out.mux(stream.encode())


def rgb(image):
    return av.VideoFrame.from_ndarray(image, "rgb24")


def everywhere(path):
    """The frame at 0.1 s, as a row, a thumbnail and a clip have it."""
    cut(path, 0.08, 0.2, "clip.mp4")
    return [next(Video(path).rows(0.2, 1))[0], thumbnails(path, [0.1])[0], thumbnails("clip.mp4", [0])[0]]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_all_eight_orientations(turns, mirrored):
    with av.open("a.mp4", "w") as out:
        stream = out.add_stream("libx264", 25)
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        encode(out, stream, [rgb(picture(3)) for _ in range(5)])
    expected = np.rot90(picture(3), turns)[:, :: -1 if mirrored else 1]
    for image in everywhere("a.mp4"):
        np.testing.assert_array_equal(image > 127, expected > 127)


def test_the_default_stream_is_the_one_shown():
    with av.open("a.mkv", "w") as out:
        streams = [out.add_stream("mjpeg", 25) for _ in range(3)]
        streams[1].disposition = av.stream.Disposition.default
        for stream in streams:
            stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 64, 48, "yuvj420p"
        for number, stream in enumerate(streams):
            encode(out, stream, [rgb(picture(number)) for _ in range(5)])
    assert [number_of(image) for image in everywhere("a.mkv")] == [1, 1, 1]


def test_interlaced_motion_has_no_comb():
    def field(i):
        image = np.zeros((48, 128, 3), np.uint8)
        image[:, 8 * i : 8 * i + 16] = 255
        return image

    woven = [np.where(np.arange(48)[:, None, None] % 2, field(2 * i + 1), field(2 * i)) for i in range(6)]
    graph = av.filter.Graph()
    source = graph.add_buffer(width=128, height=48, format="yuv420p", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", "tff"), graph.add("buffersink")).configure()
    frames = [graph.vpush(rgb(image).reformat(format="yuv420p")) or graph.vpull() for image in woven]
    with av.open("a.mp4", "w") as out:
        encode(out, out.add_stream("libx264", 25, {"flags": "+ildct+ilme", "crf": "5"}), frames)
    for image in everywhere("a.mp4"):
        np.testing.assert_array_equal(image[4:-4] > 127, field(4)[4:-4] > 127)


def pq(nits):
    """SMPTE ST 2084."""
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    """ITU-R BT.2100, for greys on a display of 1,000 nits."""
    scene = (nits / 1000) ** (1 / 1.2)
    curved = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), curved)


@pytest.mark.parametrize(("curve", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_comes_out_as_the_same_scene_in_sdr(curve, transfer):
    greys = np.array([64, 128, 192, 250])
    luma = 64 + 876 * curve(203 * (greys / 255) ** 2.4)  # SDR's white is 203 nits
    planes = np.concatenate([np.tile(luma.repeat(16), (48, 1)), np.full((24, 64), 512)]).round().astype("<u2")
    frame = av.VideoFrame(64, 48, "yuv420p10le")
    for plane, values in zip(frame.planes, (planes[:48], planes[48:], planes[48:]), strict=True):
        plane.update(np.resize(values[0], (plane.height, plane.line_size // 2)))
    with av.open("a.mkv", "w") as out:
        stream = out.add_stream("ffv1", 25)
        codec = stream.codec_context
        codec.pix_fmt, codec.color_trc, codec.color_primaries, codec.colorspace = "yuv420p10le", transfer, 9, 9
        encode(out, stream, [frame] * 5)
    for image in everywhere("a.mkv"):
        np.testing.assert_allclose(image[24, 8::16], np.tile(greys[:, None], 3), atol=8)


def test_a_clip_keeps_its_colours_and_states_them():
    colour = np.full((47, 63, 3), (200, 40, 90), np.uint8)
    with av.open("a.mov", "w") as out:
        stream = out.add_stream("png", 25)
        stream.codec_context.pix_fmt = "rgb24"
        encode(out, stream, [rgb(colour) for _ in range(5)])
    np.testing.assert_allclose(everywhere("a.mov")[2][20, 20], (200, 40, 90), atol=4)
    with av.open("clip.mp4") as clip:
        frame = next(clip.decode(video=0))
    assert (frame.format.name, frame.width, frame.height, frame.colorspace) == ("yuv420p", 64, 48, 1)
