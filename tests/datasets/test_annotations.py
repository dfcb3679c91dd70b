import json
from pathlib import Path

import pytest
from helpers import write_jsonl

from mstan_plugin import InputError, files
from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.datasets.readers.durations import read_durations
from mstan_plugin.structures.query import Query

LINE = {"qid": 7, "vid": "12", "query": "ouvre la fenêtre 窗", "duration": 30.5, "relevant_windows": [[2, 8.5]]}
QUERY = Query(7, "12", "ouvre la fenêtre 窗", 30.5, ((2, 8.5),))
PLAIN = json.dumps(LINE, ensure_ascii=False)


def read(text, name="données.jsonl", **options):
    Path(name).write_bytes(text.encode())
    return read_annotations(name, **options)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        f"\ufeff\r\n{PLAIN}\r\n\r\n",
        json.dumps([LINE], indent=2),
        json.dumps({key.upper(): value for key, value in LINE.items()}),
        json.dumps(LINE | {"vid": 12, "duration": "30.5", "relevant_windows": [["2", " 8.5"]]}),
        json.dumps(LINE | {"relevant_windows": [2, 8.5], "extra": None}),
    ],
)
def test_files_as_people_save_them(text):
    assert read(text).queries == [QUERY]


def test_charades_is_clipped_and_dropped_and_keeps_its_numbering():
    Path("Charades_v1_test.csv").write_text('id,script,length\nAB,"sits, then\nstands",10.5\n')
    result = read("AB 1 4##sits.\nAB 5 3##reversed.\nAB 11 12##outside.\nAB 8.0 12.0##a ## stands.\n", "sta.txt")
    assert [(q.qid, q.text, q.windows) for q in result.queries] == [
        ("AB-0", "sits.", ((1, 4),)),
        ("AB-3", "a ## stands.", ((8, 10.5),)),
    ]
    assert (result.clipped, [query.qid for query in result.dropped]) == (2, ["AB-1", "AB-2"])
    assert read_annotations("sta.txt", clip=False).queries[-1].windows == ((8, 12),)


def test_activitynet_tacos_and_cd():
    video = {"sentences": [" a cat"], "timestamps": [[30, 60]]}
    assert read(json.dumps({"v": video | {"duration": 90, "phrases": [["a cat"]]}})).queries == [
        Query("v-0", "v", "a cat", 90, ((30, 60),), ("a cat",))
    ]
    assert read(json.dumps({"v": video | {"video_duration": 90}})).queries[0].duration == 90
    assert read(json.dumps({"s1.avi": video | {"fps": 30, "num_frames": 90}})).queries == [
        Query("s1-0", "s1", "a cat", 3, ((1, 2),))
    ]


@pytest.mark.parametrize("phrases", [[["a cat"]], [["lifts weights"], ["the coach"]]])
def test_phrases_of_other_sentences_are_discarded_and_no_query_is_lost(phrases):
    video = {"duration": 9, "sentences": ["a cat", "a dog"], "timestamps": [[0, 1], [1, 2]], "phrases": phrases}
    result = read(json.dumps({"v": video}))
    assert [query.phrases for query in result.queries] == [None, None]
    assert "extracted anew" in result.summary()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"qid": "7"}, "'7' is already used at a.jsonl, line 1"),
        ({"relevant_windows": [[float("nan"), 3]]}, "nan is not a finite number"),
        ({"relevant_windows": [[1, 2, 3]]}, "not a list of windows"),
        ({"relevant_windows": [["1,500", 2]]}, "1,500 can be 1500 or 1.500"),
        ({"query": " "}, "empty"),
        ({"query": "word " * 2000}, "past the limit"),
        ({"duration": None}, "no duration"),
        ({"duration": 0}, "duration is 0"),
        ({"vid": None}, "no 'vid'"),
        ({"phrases": "opens"}, "list of texts"),
    ],
)
def test_errors_name_the_line(change, message):
    with pytest.raises(InputError, match=f"a.jsonl, line 2: .*{message}"):
        read_annotations(write_jsonl("a.jsonl", [LINE, LINE | {"qid": 8} | change]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no usable query"),
        (PLAIN + "\n" + PLAIN[:40], "line 2: not JSON"),
        ("[" * 100_000, "not JSON"),
        ("A 1 2##sits\nA 1 stands\n", "line 2: expected"),
        ('{"v": {"duration": 9, "sentences": ["a", "b"], "timestamps": [[0, 1]]}}', "video v: .*same length"),
    ],
    ids=range(5),
)
def test_broken_files(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text", ["id,length\nA,1.5\n", "Durations\n\nID;Length\r\nA;1.5\r\n;\r\n", '\ufeff"length"\t"id"\n1.5\tA']
)
def test_durations_as_spreadsheets_save_them(text):
    Path("d.csv").write_bytes(text.encode())
    assert read_durations("d.csv") == {"A": 1.5}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_file_is_parsed_in_blocks_that_keep_its_line_numbers(end, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 500)
    text = "".join(json.dumps(LINE | {"qid": i}) + end for i in range(40))
    assert [query.qid for query in read(text).queries] == list(range(40))
    with pytest.raises(InputError, match="line 41: not JSON"):
        read(text + "{oops}")
    with pytest.raises(InputError, match="has a line past the limit"):
        read(json.dumps([LINE] * 40))
    monkeypatch.setattr(files, "MAX_LINES", 39)
    with pytest.raises(InputError, match="limit of 39 lines"):
        read(text)
