"""The exports of Label Studio and ELAN."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import write_video

import mstan_plugin
from mstan_plugin import InputError
from mstan_plugin.datasets.annotations import read_annotations

UPLOAD = "/data/upload/3/0a1b2c3d-kitchen.mp4"
REGION = {"ranges": [{"start": 26, "end": 50}], "timelinelabels": ["Opens"]}
MINIMAL = {"video": UPLOAD, "id": 1, "videoLabels": [REGION], "annotator": 1, "annotation_id": 2, "lead_time": 3.5}


def read(content, name="kitchen.txt", **options):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return moments(name, **options)


def moments(path, **options):
    return [(query.vid, query.text, *query.windows) for query in read_annotations(path, clip=False, **options).queries]


def task(video, *values, **data):
    results = [{"id": "r1", "value": value} for value in values]
    skipped = {"was_cancelled": True, "result": [{"id": "r2", "value": REGION}]}
    return {"id": 1, "data": {"video": video, **data}, "annotations": [{"result": results}, skipped]}


def test_label_studio_counts_frames_from_one_and_includes_the_last():
    expected = [("kitchen.mp4", "Opens", (1, 2))]
    assert read([task(UPLOAD, REGION), task("b.mp4")], label_fps=25) == expected
    assert read([task("https://host/v/kitchen.mp4?signature=1", REGION, fps=25)]) == expected
    assert read([MINIMAL], label_fps=25) == expected
    with open("a.csv", "w", newline="") as file:
        csv.writer(file).writerows([MINIMAL, (MINIMAL | {"videoLabels": json.dumps([REGION])}).values()])
    assert moments("a.csv", label_fps=25) == expected


def test_label_studios_text_for_a_region_is_its_query_and_namesakes_keep_their_folders():
    typed = {"ranges": REGION["ranges"], "text": ["a man opens it"]}
    tasks = [
        task("/data/local-files/?d=all/cam1/a%20b.mp4", REGION, typed),
        task("s3://bucket/all/cam2/a%20b.mp4", {"start": 1.5, "end": 3, "labels": ["Sits"]}),
    ]
    assert read(tasks, label_fps=25) == [("cam1/a b.mp4", "a man opens it", (1, 2)), ("cam2/a b.mp4", "Sits", (1.5, 3))]


def test_label_studios_rate_is_never_guessed(mstan):
    Path("a.json").write_text(json.dumps([task(UPLOAD, REGION, fps=None)]))
    assert "frameRate of the project's Video tag as --label-fps" in mstan.fails("check", "a.json")
    Path("d.csv").write_text("id,length\nkitchen,9")
    assert "1 queries" in mstan("check", "a.json", "--label-fps", 25, "--durations", "d.csv")
    with pytest.raises(InputError, match="which moment 'caption' is of"):
        read([MINIMAL | {"caption": "a man opens it"}], label_fps=25)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("/data/upload/3/0a1b2c3d-My_clip_2_v1.mp4", "deep/My clip (2) [v1].mp4"),
        ("/data/upload%5C3%5C0a1b2c3d-Bobs_caf%C3%A9.mp4", "Bob's café.mp4"),
        ("upload\\3\\0a1b2c3d-Bobs_cafe.mp4", "Bob's cafe\u0301.mp4"),
        (f"/data/upload/3/0a1b2c3d-{'a_b' * 23}_x7Kq2Pz.mp4", f"{'a b' * 30}.mp4"),
        (UPLOAD, "3/0a1b2c3d-kitchen.mp4"),
        ("/data/local-files/?d=all%5Ccam1%5Ca%20b.mp4", "cam1/a b.mp4"),
    ],
    ids=range(6),
)
def test_label_studios_name_for_a_video_finds_it(url, name):
    video = Path("v", name)
    video.parent.mkdir(parents=True)
    np.save(video.with_suffix(".npy"), np.ones((3, 2)))
    write_video(video, range(30))
    Path("a.json").write_text(json.dumps([task(url, REGION, fps=25)]))
    for data in ({"videos": "v"}, {"features": "v", "clip_seconds": 1}):
        result = mstan_plugin.check("a.json", **data)
        assert result.problems == {} and result.annotations.queries[0].duration == pytest.approx(3)


def test_an_upload_that_two_videos_could_be_is_refused():
    for name in ("a b.mp4", "a_b.mp4"):
        write_video(name, range(30))
    Path("a.json").write_text(json.dumps([task("/data/upload/3/0a1b2c3d-a_b.mp4", REGION, fps=25)]))
    with pytest.raises(InputError, match=r"could be a b\.mp4, a_b\.mp4"):
        mstan_plugin.check("a.json", videos=".")


def test_a_region_with_no_label_is_left_out_and_counted():
    bare = {"ranges": REGION["ranges"]}
    regions = [bare, bare | {"timelinelabels": []}, bare | {"text": [" "]}, REGION | {"text": [""]}]
    assert read([task(UPLOAD, region, fps=25) for region in regions]) == [("kitchen.mp4", "Opens", (1, 2))]
    assert "3 left out as regions with no label" in read_annotations("kitchen.txt", clip=False).summary()


EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/v/sound.wav" MIME_TYPE="audio/x-wav"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/v/my kitchen.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="500"/>
</HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="24000"/><TIME_SLOT TIME_SLOT_ID="ts2"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="29500"/>
</TIME_ORDER>
<TIER TIER_ID="actions">
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts3">
<ANNOTATION_VALUE>opens &amp; sits</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
</TIER>
<TIER TIER_ID="french" PARENT_REF="actions">
<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>ouvre</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
</TIER>
<TIER TIER_ID="words" PARENT_REF="actions">
<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a3" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>opens</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a4" ANNOTATION_REF="a1" PREVIOUS_ANNOTATION="a3">
<ANNOTATION_VALUE>sits</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a5" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE>unaligned</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
</TIER>
</ANNOTATION_DOCUMENT>
"""


def test_an_elan_document_and_a_folder_of_them():
    assert read(EAF, "a.eaf") == [("my kitchen.mp4", text, (24.5, 30)) for text in ("opens & sits", "ouvre")]
    Path("b.eaf").write_text(EAF.replace("my kitchen", "hall"))
    assert read_annotations(".", clip=False).summary() == (
        ".: 4 queries; 0 clipped to their video, 6 dropped as empty or reversed; from the tiers actions, french, words"
    )


HEADER = "Begin Time - ss.msec\tEnd Time - ss.msec\tdefault\n"


def test_an_annotation_is_any_text():
    assert read(HEADER + "1.0\t2.0\tin/out\xa0of the cafe\u0301") == [("kitchen", "in/out of the caf\xe9", (1, 2))]


MEDIA = '"#file:///v/kitchen.mp4 -- offset: 0, duration: 00:01:35.000 / 95.000 / 95000, ms per sample: 40.0"\n\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("kitchen.txt", "Begin Time - hh:mm:ss.ms\tEnd Time - hh:mm:ss.ms\ta\n00:00:24.500\t00:00:30.000\topens\n"),
        ("kitchen.csv", '"Begin Time - ss.msec","End Time - ss.msec","a"\n24.5,30.0,"opens [a1]"\n'),
        (
            "export.txt",
            MEDIA + "Begin Time - msec\tEnd Time - msec\tDuration - msec\ta\tb\n24500\t30000\t5500\t\topens",
        ),
        ("export.txt", "Anfangszeit - ss.msec\tEndzeit - ss.msec\ta\tDatei\n24.5\t30.0\topens\tkitchen.eaf"),
        ("export.txt", 'Begin Time - ss.msec\tEnd Time - ss.msec\ta\n\n"#kitchen.eaf"\n24.5\t30.0\topens'),
    ],
    ids=range(5),
)
def test_elans_text_exports(name, text):
    ((vid, query, window),) = read(text, name)
    assert (vid.removesuffix(".mp4"), query, window) == ("kitchen", "opens", (24.5, 30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MEDIA.replace("offset: 0", "offset: 500") + HEADER + "24.5\t30.0\topens", "offset"),
        ("Begin Time - ss.msec\tDuration - ss.msec\ta\n1.0\t5.5\topens", "no begin and end time"),
        ("hall\t24.5\t30.0\topens", "needs a header"),
        (EAF[:400], "not XML"),
    ],
    ids=range(4),
)
def test_elan_files_that_could_be_misread_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "default\t\t00:00:24.500\t24.5\t00:00:30.000\t30.0\t00:00:05.500\t5.5\topens\n",
        "default\t7\t24500\t30000\t5500\topens\n",
        '"default","",24.5,30.0,"opens [a1]"\n',
        MEDIA + "default\t00:00:24.500\t00:00:24:12\t00:00:30.000\t00:00:30:00\topens\n",
        "default\t\t24.5\t30.0\t5.5\topens\tkitchen.eaf\t/v/kitchen.eaf\n",
    ],
    ids=range(5),
)
def test_an_elan_export_without_a_header_is_refused_with_the_fix(text):
    with pytest.raises(InputError, match=r"give the \.eaf file, or export a column for each tier"):
        read(text)
