"""Joined, damaged and unfinished files."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import av
import pytest
from footage import heard, join, number_of, numbers, write

from mstan_plugin.errors import InputWarning
from mstan_plugin.video import frames
from mstan_plugin.video.decoding import Video, thumbnails
from mstan_plugin.video.writer import cut

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("ending", "codec", "starts", "second"),
    [
        ("mpg", "mpeg2video", (0, 0, 0), {}),
        ("ts", "libx264", (0, 3600, 100), {}),
        ("ts", "libx264", (50, 0, 7), {"size": (128, 96)}),
    ],
)
def test_joined_recordings_share_one_timeline(ending, codec, starts, second):
    parts = [
        write(f"{i}.{ending}", range(200), codec, first=200 * i, start=start, **(second if i == 1 else {}))
        for i, start in enumerate(starts)
    ]
    path = join(f"a.{ending}", *parts)
    times = [23.5, 0.5, 16.02, 15.98, 8.02, 19.1]
    assert [number_of(image) for image in thumbnails(path, times)] == [int(25 * time) for time in times]
    assert numbers(path, 0.04) == list(range(600))
    assert Video(path).measure() == pytest.approx(24)
    cut(path, 15, 17, "clip.mp4")
    assert numbers("clip.mp4", 0.04) == list(range(375, 425))


def test_joined_recordings_may_number_their_streams_differently():
    second = write("2.ts", range(100), first=100, options={"mpegts_start_pid": "768"})
    assert numbers(join("a.ts", write("1.ts", range(100)), second), 1) == list(range(12, 200, 25))


def test_two_joined_matroska_files():
    path = join("a.mkv", write("1.mkv", range(100)), write("2.mkv", range(100), first=100))
    assert numbers(path, 0.04) == list(range(200))
    assert [number_of(image) for image in thumbnails(path, [7.5, 5.5, 2.5])] == [187, 137, 62]


@pytest.mark.parametrize("ending", ["mp4", "flv"])
def test_an_appended_file_that_does_not_play_is_not_lost_silently(ending):
    part = write(f"1.{ending}", range(50), b_frames=0)
    with pytest.warns(InputWarning, match=r"another file is appended to it at 2\.0 s"):
        assert numbers(join(f"a.{ending}", part, part), 1) == [12, 37]


def test_sound_keeps_its_place_across_a_join_and_a_change_of_layout():
    stereo = write("1.ts", range(100), sound="ac3", loud=(3, 4))
    surround = write("2.ts", range(100), sound="ac3", layout="5.1(side)", loud=(0, 1.5), start=500)
    cut(join("a.ts", stereo, surround), 2, 7, "clip.mp4")
    assert heard("clip.mp4") == pytest.approx((1, 3.5, 5), abs=0.05)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_frame_held_while_the_sound_goes_on_is_no_jump(name):
    write(name, [*range(10), *range(75, 80)], rate=5, sound="aac", loud=(4, 6))
    assert numbers(name, 1) == [2, 7, *[9] * 13, 77]
    assert number_of(thumbnails(name, [14])[0]) == 9
    cut(name, 3, 8, "clip.mp4")
    assert numbers("clip.mp4", 1) == [9] * 5 and heard("clip.mp4") == pytest.approx((1, 3, 5), abs=0.05)


def test_the_last_frames_of_an_avi_with_b_frames():
    write("a.avi", range(26), gop=12)
    times = [0.04 * (i + 0.5) for i in range(20, 28)]
    assert [number_of(image) for image in thumbnails("a.avi", times)] == numbers("a.avi", 0.04)[20:]


def read_with_warnings(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = numbers(path, 1)
    assert all(each.category is InputWarning for each in caught)
    return found, [str(each.message) for each in caught]


def test_a_lost_packet_costs_a_moment_and_gives_one_warning():
    path = write("a.ts", range(200))
    with av.open("a.ts") as container:
        lost = next(packet.pos for i, packet in enumerate(container.demux()) if i == 100)
    data = path.read_bytes()
    path.write_bytes(data[:lost] + data[lost + 188 :])
    found, (warning,) = read_with_warnings(path)
    assert found == [12 + 25 * second for second in range(8)]
    assert warning.startswith(("a.ts: damaged at 3.", "a.ts: damaged at 4."))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "libx264", {}),
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.flv", "libx264", {}),
        ("a.avi", "mpeg4", {}),
    ],
)
def test_an_unfinished_file_gives_what_plays_and_one_warning(name, codec, options):
    path = write(name, range(300), codec, b_frames=0, options=options)
    with av.open(name) as container:
        end = next(packet.pos + packet.size // 2 for i, packet in enumerate(container.demux()) if i == 175)
    path.write_bytes(path.read_bytes()[:end])
    found, (warning,) = read_with_warnings(path)
    assert found == [12 + 25 * second for second in range(7)] and warning.startswith(f"{name}: cut short at 7.")
    with pytest.warns(InputWarning, match="cut short"):
        assert Video(path).measure() == pytest.approx(7, abs=0.1)
    cut(path, 5, 9, "clip.mp4")
    assert numbers("clip.mp4", 1) == [137, 162]


def test_a_recording_that_states_no_length_is_unfinished_only_if_it_stops_within_a_frame():
    path = write("a.mkv", range(50), "mjpeg", b_frames=0, options={"live": "1"})
    assert read_with_warnings(path) == ([12, 37], [])
    path.write_bytes(path.read_bytes()[:-20])
    found, (warning,) = read_with_warnings(path)
    assert found == [12, 37] and warning.startswith("a.mkv: cut short at 2.0 s,")


def test_an_unfinished_file_is_extracted_again_once_it_is_whole(mstan):
    path = write("a.mkv", range(200))
    whole = path.read_bytes()
    for data, warned in ((whole[: len(whole) // 2], 1), (whole, 0)):
        path.write_bytes(data)
        assert "1 extracted" in mstan("extract", path, "--extractor", "pixels", "--out", "features")
        assert mstan.err.count("mstan: warning: a.mkv: cut short") == warned


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi", "a.h264"])
def test_a_late_thumbnail_decodes_only_the_frames_near_it(name, monkeypatch):
    write(name, range(1000), b_frames=0)
    decoded, decode = [], frames._decode
    monkeypatch.setattr(frames, "_decode", lambda file, packet: decoded.append(1) or decode(file, packet))
    assert number_of(thumbnails(name, [38.5])[0]) == 962 and len(decoded) < 50


def test_videos_are_read_in_several_threads_at_once():
    paths = [write(f"{i}.ts", range(100), first=100 * i) for i in range(4)]
    with ThreadPoolExecutor(4) as pool:
        found = [number for each in pool.map(lambda path: numbers(path, 0.04), paths) for number in each]
    assert found == list(range(400))
