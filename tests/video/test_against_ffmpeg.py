"""Over containers, codecs, rates and cut points, we see what FFmpeg's own `movie` source does."""

import bisect
import random
from fractions import Fraction

import av
import pytest
from footage import heard, number_of, numbers, write

from mstan_plugin.video.decoding import Video, thumbnails
from mstan_plugin.video.writer import cut

pytestmark = pytest.mark.filterwarnings("error")

KINDS = [
    ("mp4", "libx264", "aac"), ("mp4", "libx265", "aac"), ("mov", "mjpeg", "pcm_s16le"), ("mkv", "libx264", "ac3"),
    ("mkv", "mpeg4", "aac"), ("webm", "libvpx", "libopus"), ("avi", "mpeg4", "mp2"), ("avi", "libx264", "pcm_s16le"),
    ("flv", "libx264", "aac"), ("flv", "flv", "aac"), ("ts", "libx264", "aac"), ("m2ts", "mpeg2video", "ac3"),
    ("mpg", "mpeg2video", "mp2"), ("vob", "mpeg2video", "ac3"), ("wmv", "wmv2", "wmav2"), ("gif", "gif", None),
    ("mxf", "mpeg2video", "pcm_s16le"), ("nut", "mpeg4", "mp2"),
]  # fmt: skip
BROADCAST_RATES = [25, Fraction(30000, 1001), Fraction(24000, 1001)]


def by_ffmpeg(name):
    """The times at which frames appear, their numbers, and the time at which the last one leaves."""
    with av.open(name) as container:
        origin = (container.start_time or 0) / av.time_base
        seconds = 1 / float(container.streams.video[0].guessed_rate)
    graph = av.filter.Graph()
    graph.link_nodes(graph.add("movie", name), graph.add("format", "rgb24"), graph.add("buffersink")).configure()
    times, shown = [], []
    while True:
        try:
            frame = graph.vpull()
        except EOFError:
            return times, shown, times[-1] + seconds
        times.append(times[-1] + seconds if frame.time is None else frame.time - origin)
        shown.append(number_of(frame.to_ndarray()))


@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_duration_and_frames(seed):
    rng = random.Random(seed)
    ending, codec, sound = KINDS[seed % len(KINDS)]
    rate = rng.choice(BROADCAST_RATES + ([] if codec == "mpeg2video" else [5, 10, Fraction(25, 2)]))
    rate = 10 if ending == "gif" else rate  # it counts in hundredths of a second
    frames = list(range(round(rng.uniform(6, 14) * rate)))
    if ending in ("mp4", "mkv", "webm", "flv", "ts") and rng.random() < 0.5:  # a held frame
        del frames[round(2 * rate) : round(4 * rate)]
    name, sound = f"a.{ending}", sound if rng.random() < 0.5 else None
    start, length = rng.uniform(0, float(frames[-1] / rate) - 2), rng.uniform(1.2, 2)
    write(
        name, frames, codec, rate, sound=sound, loud=(start + 0.3, 99), gop=rng.choice([5, 12, 100]),
        start=rng.choice([0, 1001]) if ending in ("ts", "mpg", "mkv") else 0,
        b_frames=rng.choice([0, 2]) if codec in ("libx264", "libx265", "mpeg4", "mpeg2video") else 0,
    )  # fmt: skip
    times, shown, duration = by_ffmpeg(name)
    assert shown == frames

    def at(time):
        return shown[max(0, bisect.bisect(times, time) - 1)]

    step, video = rng.uniform(0.2, 0.5), Video(name)
    rows = [number_of(image) for (image,) in video.rows(step, 1)]
    assert video.duration == pytest.approx(duration, abs=0.002)
    assert Video(name).measure() == pytest.approx(duration, abs=0.002)
    assert rows == [at((i + 0.5) * step) for i in range(round(duration / step))]

    moments = [rng.uniform(0, duration) for _ in range(4)] + [0, duration + 1]
    assert [number_of(image) for image in thumbnails(name, moments)] == list(map(at, moments))

    cut(name, start, start + length, "clip.mp4")
    assert Video("clip.mp4").duration == pytest.approx(length, abs=0.002)
    assert numbers("clip.mp4", length / 7) == [at(start + (i + 0.5) * length / 7) for i in range(7)]
    if sound:
        assert heard("clip.mp4") == pytest.approx((heard(name)[0] - start, length, length), abs=0.05)
