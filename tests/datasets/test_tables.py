"""Labels from a spreadsheet."""

import csv
import datetime
import io
import json
import random
import unicodedata
import zipfile
from pathlib import Path

import openpyxl
import pytest
from helpers import write_jsonl, write_video

import mstan_plugin
from mstan_plugin import InputError
from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.datasets.readers import tables, workbooks
from mstan_plugin.datasets.readers.durations import read_durations

HEADER = "video,query,start,end\n"


def read(text, encoding="utf-8"):
    Path("a.csv").write_bytes(text.encode(encoding))
    return read_annotations("a.csv", clip=False).queries


def windows(queries):
    return [window for query in queries for window in query.windows]


def workbook(rows, number_format=None, **more_sheets):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active.iter_rows() for cell in row if cell.is_date and number_format):
        cell.number_format = number_format
    for name, other in more_sheets.items():
        sheet = book.create_sheet(name)
        for row in other:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        'Video,Description,Start,End,Duration\nk.mp4,opens,0:24.5,0:30,1:35\nk.mp4,"pours, sits",1:05,1:30,1:35\n',
        "\ufeffMoments, March\r\n\r\nvid;query;start;end;duration\r\nk;opens;24,5;30;95\r\n;;\r\nk;pours, sits;65;90;",
        "[Draft]\nstartMs\tend_ms\tcaption\tlabel\tFile name\tlength (s)\n"
        "24500\t30000\topens\tx\tk\t95\n65000\t90000\tpours,  sits\ty\tk\t95\n",
        "| video | text | from | to | duration |\n|-|-|-|-|-|\n| k | opens | 24.5 s | 00:00:30 | 95 |\n"
        "| k | pours, sits | 0:01:05 | 0:01:30 | 95 |",
        '{"vid": "k", "query": "opens", "duration": 95, "start": 24.5, "end": 30}\n'
        '{"Video": "k", "sentence": "pours, sits", "duration": "1:35", "start_time": "01:05", "end_time": "01:30"}',
        '{"vid": "k", "query": "opens", "duration": 95, "relevant_windows": [["0:24.5", 30]], "start": 1}\n'
        '{"vid": "k", "query": "pours, sits", "duration": 95, "timestamps": [65, 90]}',
    ],
    ids=range(6),
)
def test_the_same_labels_in_many_forms(text):
    assert [(query.qid, query.text, query.duration, query.windows) for query in read(text)] == [
        ("k-0", "opens", 95, ((24.5, 30),)),
        ("k-1", "pours, sits", 95, ((65, 90),)),
    ]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16", "ouvre la fenêtre 窗"),
        ("ascii", "opens"),
        ("cp1252", "ouvre la fenêtre"),
        ("cp1251", "человек открывает дверь"),
        ("gbk", "一个人打开门"),
        ("cp932", "人がドアを開ける"),
    ],
)
def test_encodings(encoding, text):
    line = json.dumps({"vid": "k", "query": text, "start": 1, "end": 2}, ensure_ascii=False)
    for content, place in ((f"{HEADER}k,{text},1,2\r\n", "line 2"), (line, "line 1")):
        if encoding in ("utf-16", "ascii"):
            assert read(content, encoding)[0].text == text
        else:
            with pytest.raises(InputError, match=f"{place}: not UTF-8, and its code page is uncertain"):
                read(content, encoding)
        named = "cp1252" if encoding == "utf-16" else encoding  # it is for the files that are not Unicode
        assert read_annotations("a.csv", clip=False, encoding=named).queries[0].text == text


def test_a_code_page_is_named_by_its_flag(mstan):
    Path("a.csv").write_bytes(HEADER.encode() + b"caf\xe9,a man\x92s caf\xe9,1,2\n")
    Path("d.csv").write_bytes(b"id,length\ncaf\xe9,9\n")
    assert "name its --encoding" in mstan.fails("check", "a.csv")
    assert "'klingon' is unknown" in mstan.fails("check", "a.csv", "--encoding", "klingon")
    assert "1 queries" in mstan("check", "a.csv", "--durations", "d.csv", "--encoding", "cp1252")
    (query,) = mstan_plugin.check("a.csv", durations="d.csv", encoding="cp1252").annotations.queries
    assert (query.vid, query.text, query.duration) == ("café", "a man\u2019s café", 9)


def test_any_layout_of_random_labels_reads_back():
    rng = random.Random(0)
    styles = [
        lambda tenths: f"{tenths / 10}",
        lambda tenths: f"{tenths / 10}".replace(".", ","),
        lambda tenths: f"{tenths / 10:,.1f}",
        lambda tenths: f"{tenths // 600}:{tenths % 600 / 10:04.1f}",
        lambda tenths: f"{tenths // 36000}:{tenths // 600 % 60:02d}:{tenths % 600 / 10:04.1f}",
    ]
    texts = ["opens; sits", 'says "go", then runs', '"Stop" he says', "a | b", "3 cats", "# of doors ## two", "start"]
    for _ in range(150):
        style, order = rng.choice(styles), rng.sample(range(5), 5)
        labels = [(f"v{i}", rng.choice(texts), *sorted(rng.sample(range(0, 60000, 25), 2))) for i in range(4)]
        header = [rng.choice(["Video", "file"]), rng.choice(["QUERY", "Sentence"]), "Start (s)", "end_time", "notes"]
        rows = [header, *([vid, text, style(start), style(end), ""] for vid, text, start, end in labels)]
        rows = [["My labels, v2"]] * rng.randrange(2) + [[row[i] for i in order] for row in rows]
        rows.insert(rng.randrange(len(rows)), [])
        if rng.random() < 0.1:
            queries = read_annotations(workbook(rows), clip=False).queries
        else:
            file = io.StringIO()
            csv.writer(file, delimiter=rng.choice(",;\t|"), quoting=rng.randrange(2)).writerows(rows)
            queries = read(file.getvalue(), rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        assert [(query.vid, query.text, query.windows) for query in queries] == [
            (vid, text, ((start / 10, end / 10),)) for vid, text, start, end in labels
        ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEADER + "k,a,0:00:24,0:00:30\nk,b,0:01:00,0:02:00", [(24, 30), (60, 120)]),
        (HEADER + "k,a,1:04:50,1:05:00\nk,b,1:05:00.0,1:06:00.0", [(3890, 3900), (3900, 3960)]),
        ("video,query,start (h:mm:ss),end (h:mm:ss)\nk,a,1:05:00,1:30:00", [(3900, 5400)]),
        ("video,query,start,end,duration\nk,a,0:10,0:30,1:00:00", [(10, 30)]),
        ("video;query;start;end\nk;a;1,250;2,5\nk;b;1 200,5;1.300,5", [(1.25, 2.5), (1200.5, 1300.5)]),
        (HEADER + "k,a,1.250,2.500\n" + HEADER + "k,b,3,4", [(1.25, 2.5), (3, 4)]),
        ('video\tquery\tstart\tend\nk\t"Stop" he says\t1\t2', [(1, 2)]),
    ],
    ids=range(7),
)
def test_times_that_their_file_settles(text, expected):
    assert windows(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "k,a,00:00:24.50,00:30:00\nk,b,01:05:00,01:30:00", "line 2: 00:30:00 is 30 minutes, or 0:30"),
        (HEADER + "k,a,1:05,1:30\nk,b,23:10,25:30:00", "line 3: 25:30:00 .* time of day"),
        (HEADER + "k,a,01:05:00,01:30:00\nk,b,01:02:03,01:02:09", "line 2: 01:05:00 .* time of day"),
        ("video,query,start,end,duration\nk,a,65,90,01:35:00", "01:35:00 is 95 minutes"),
        (HEADER + "k,a,1:05:00 AM,1:30:00 AM", "line 2: .* time of day"),
        (HEADER + "k,a,0.045138889,0.0625", "line 2: .* fractions of a day"),
        (HEADER + "k,a,00:01:05:12,00:01:30:00", "not a finite number or a time"),
        (HEADER + "k,a,1:75,3:00", "'1:75' is not"),
        (HEADER + 'k,a,900,"1,200"', "1,200 can be 1200 or 1.200"),
        ("video;query;start;end\nk;a;900,5;1.200", "1.200 can be 1200 or 1.200"),
        (HEADER + "k,a,24,5,30", "line 2: more values than columns"),
        (HEADER + 'k,"a,1,2\nk,b,3,4', "line 2: .*quotes"),
        (HEADER + "k,a,1,2\n,b,3,4", "line 3: no 'vid'"),
        (HEADER + "k,a,1,", "line 2: no 'end'"),
        (HEADER + "k,#NAME?,1,2", "spreadsheet's error"),
        ("video,caption,description,start,end\nk,a,b,1,2", "both 'caption' and 'description' can be the query"),
        ("video,query,t0,t1\nk,a,1,2", "line 1: no 'start' among video, query, t0, t1"),
        ("video,query,start_frame,end_frame\nk,a,1,2", "counts frames"),
        ("video,query,start,end,duration\nk,a,1,2,30\nk,b,1,2,40", "line 3: video k lasts 40 s here, but 30"),
        ("k,a,1,2\n", "needs a header"),
        ('{"vid": "k", "query": "a", "start": 1}', "no 'end'"),
        ('{"vid": "k", "query": "a", "start_frame": 1, "end_frame": 9}', "counts frames"),
        ("PK\x03\x04 cut short", "not a workbook"),
    ],
    ids=range(23),
)
def test_what_could_be_misread_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=f"^a.csv.*{message}"):
        read(text)


def test_a_duration_column_that_holds_the_moments_own_is_not_the_videos():
    queries = read("video,query,start,end,duration\nk,a,0,4,4\nk,b,10,15.5,5.5")
    assert [query.duration for query in queries] == [None, None]


def test_labels_without_moments_say_so(mstan):
    Path("a.csv").write_text("video,query,duration\nk,a,9")
    assert "none has a moment" in mstan("check", "a.csv")


@pytest.mark.parametrize(
    ("number_format", "start", "end"),
    [
        ("h:mm", datetime.time(1, 5), datetime.time(1, 30)),  # what Excel makes of 1:05
        ("mm:ss", datetime.time(0, 1, 5), datetime.time(0, 1, 30)),
        ("[h]:mm:ss", datetime.timedelta(seconds=65), datetime.timedelta(seconds=90)),
        (None, 65, "1:30"),
    ],
)
def test_a_workbooks_times_are_what_it_shows(number_format, start, end):
    rows = [["Labels"], [], [None, "Video", "Query", "Start", "End"], [None, 12, "a", start, end, "a note"]]
    (query,) = read_annotations(workbook(rows, number_format, Notes=[["video"]]), clip=False).queries
    assert (query.vid, query.windows) == ("12", ((65, 90),))


@pytest.mark.parametrize("number_format", ["hh:mm:ss", "h:mm AM/PM", "mm:ss"])
def test_a_workbooks_time_of_day_is_not_65_minutes(number_format):
    rows = [["video", "query", "start", "end"], ["k", "a", datetime.time(1, 5), datetime.time(1, 30)]]
    with pytest.raises(InputError, match=r"sheet Sheet, row 2: .* time of day"):
        read_annotations(workbook(rows, number_format), clip=False)


def test_two_sheets_of_labels_are_not_mixed():
    rows = [["video", "query", "start", "end"], ["k", "a", 1, 2]]
    with pytest.raises(InputError, match="sheets Sheet, test"):
        read_annotations(workbook(rows, test=rows))


def test_limits(monkeypatch):
    monkeypatch.setattr(tables, "MAX_LINES", 2)
    with pytest.raises(InputError, match="limit of 2 lines"):
        read(HEADER + "k,a,1,2\n" * 2)
    monkeypatch.setattr(workbooks, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="limit of 5 cells"):
        read_annotations(workbook([[1, 2, 3]] * 2))
    with zipfile.ZipFile("a.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(65 << 20))
    with pytest.raises(InputError, match="limit of 64 MB"):
        read_annotations("a.xlsx")


def test_durations_come_from_a_workbook_under_either_name():
    assert read_durations(workbook([["Video", "Duration"], ["k.mp4", "1:35"]])) == {"k.mp4": 95}
    Path("a.csv").write_text(HEADER + "k,a,1,2")
    assert read_annotations("a.csv", "a.xlsx").queries[0].duration == 95


def test_search_results_are_labels():
    Path("videos/cam").mkdir(parents=True)
    file = write_video(unicodedata.normalize("NFD", "videos/cam/café.mp4"), [0] * 20)
    paths = [str(file.absolute()), "videos/cam/café.mp4", "cam\\café.mp4"]
    hits = [
        {"query": "'-5 degrees", "rank": 1, "path": path, "start": 0.5, "end": 1.5, "score": 0.3, "kind": "video"}
        for path in paths
    ]
    with open("a.csv", "w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([hits[0], *(hit.values() for hit in hits)])
    for labels in ("a.csv", write_jsonl("a.jsonl", hits)):
        result = mstan_plugin.check(labels, videos="videos")
        assert result.problems == {}
        assert [(q.text, q.duration, q.windows) for q in result.annotations.queries] == [
            ("-5 degrees", 2, ((0.5, 1.5),))
        ] * 3
