from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import write_tone, write_video

from mstan_plugin import InputError
from mstan_plugin.video.decoding import Video, thumbnails
from mstan_plugin.video.writer import cut


def levels(path, seconds=1.0, frames=1):
    """The grey level of each sampled frame, in steps of 10."""
    video = Video(path)
    return [round(image.mean() / 10) for row in video.rows(seconds, frames) for image in row], video.duration


@pytest.mark.parametrize(("name", "start"), [("a.mp4", 0), ("a.mkv", 7.3), ("a.ts", 100), ("a.mp4", 2.5)])
def test_times_at_29_97_fps_and_from_a_late_start(name, start):
    rate = Fraction(30000, 1001)
    write_video(name, [10 * int(i / rate) for i in range(600)], rate=rate, start=start)
    assert levels(name) == (list(range(20)), pytest.approx(20.02, abs=0.01))
    assert [round(image.mean() / 10) for image in thumbnails(name, [0, 13.5, 3.2])] == [0, 13, 3]


def test_times_do_not_drift_over_a_long_video_at_29_97_fps():
    rate = Fraction(30000, 1001)
    write_video("a.mp4", [200 * (i / rate >= 400) for i in range(12_100)], rate=rate)
    assert levels("a.mp4", 0.1)[0].index(20) == 4000


def test_a_variable_frame_rate_shows_each_frame_until_the_next():
    write_video("a.mp4", [0, 10, 20, 30, 40, 50], times=[0, 0.1, 0.2, 3.0, 3.7, 5.9])
    assert levels("a.mp4")[0][:6] == [2, 2, 2, 3, 4, 4]


def test_one_frame_is_one_row():
    assert levels(write_video("a.mp4", [70]), 2.0, 3) == ([7] * 3, pytest.approx(0.1))


@pytest.mark.parametrize(("rotation", "corner"), [(0, (0, 0)), (-90, (0, -1)), (90, (-1, 0)), (180, (-1, -1))])
def test_a_phones_rotation(rotation, corner):
    image = np.zeros((32, 48, 3), np.uint8)
    image[:8, :8] = 255
    ((frame,),) = Video(write_video("a.mp4", [image], rotation=rotation)).rows(1, 1)
    assert frame.shape[:2] == ((48, 32) if rotation % 180 else (32, 48)) and frame[corner].min() > 200


def test_a_truncated_mp4_that_has_lost_its_index():
    noise = np.random.default_rng(0).integers(255, size=(100, 32, 48, 3), dtype=np.uint8)
    path = write_video("a.mp4", list(noise))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.mp4: .*cut short"):
        levels(path)


def test_files_without_a_picture():
    with av.open("sound.mp4", "w") as out:
        write_tone(out, out.add_stream("aac", 8000, layout="mono"), 1)
    Path("text.mp4").write_text("hello")
    for name, message in {
        "sound.mp4": "has no picture",
        "text.mp4": "not a video",
        "absent.mp4": "no such file",
    }.items():
        with pytest.raises(InputError, match=f"{name}: {message}"):
            levels(name)


def test_a_cut_starts_between_keyframes_and_keeps_its_sound():
    cut(write_video("a.mp4", [i // 10 * 10 for i in range(100)], sound=True), 3, 6, "clips/cut.mp4")
    assert levels("clips/cut.mp4") == ([3, 4, 5], pytest.approx(3, abs=0.15))
    with av.open("clips/cut.mp4") as clip:
        assert sum(f.samples / f.rate for f in clip.decode(audio=0)) == pytest.approx(3, abs=0.3)


def test_tags_that_are_not_utf8():
    path = write_video("a.mkv", [70])
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe9vf"))
    assert levels(path)[0] == [7]
