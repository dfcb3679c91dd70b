"""The one rule by which a name means a video."""

import pytest

from mstan_plugin.video.names import NameIndex, same_video, spellings

PATHS = ["/v/a.mp4", "/v/cam1/a.mp4", "/v/cam1/b.mp4", "/v/cam2/b.mkv", "/v/cafe\u0301.v2.MOV"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("a", [0]),
        ("cam1\\a.MP4", [1]),
        ("./v/cam1/b", [2]),
        ("b", [2, 3]),
        ("b.mkv", [3]),
        ("caf\xe9.v2", [4]),
        ("cam2/a", []),
        ("a.avi", []),
    ],
)
def test_a_name_may_leave_out_its_ending_and_outer_folders(name, found):
    assert NameIndex(enumerate(PATHS)).find(name) == found


def test_two_names_agree_as_far_as_both_go():
    assert same_video("v/cam1/a.mp4", "cam1/a") and same_video("a", "cam1/a")
    assert not same_video("cam1/a", "cam2/a") and not same_video("a", "b")


def test_the_closest_spelling_comes_first():
    assert list(dict.fromkeys(spellings("cam/a.mp4"))) == ["cam/a.mp4", "cam/a", "a.mp4", "a"]
