"""The JSON of ActivityNet Captions, which TACoS has too, with frames for seconds."""

import re
from collections.abc import Iterator

from ...errors import InputError
from ...files import PathLike
from .records import Record, fields, number, spans


def _phrases_belong(videos: dict[str, dict]) -> bool:
    """Whether each sentence has a list of phrases, and most of their words are its own."""
    own = total = 0
    for video in videos.values():
        if (phrases := video.get("phrases")) is None:
            continue
        if not isinstance(phrases, list) or len(phrases) != len(video["sentences"]):
            return False
        for sentence, group in zip(video["sentences"], phrases, strict=True):
            words, known = re.findall(r"\w+", str(group).lower()), str(sentence).lower()
            own, total = own + sum(word in known for word in words), total + len(words)
    return own >= 0.75 * total


def records(data: dict, path: PathLike) -> Iterator[Record]:
    places = {vid: f"{path}, video {vid}" for vid in data}
    videos = {vid: fields(video, places[vid], "sentences", "timestamps") for vid, video in data.items()}
    for vid, video in videos.items():
        lists = video["sentences"], video["timestamps"]
        if not all(isinstance(items, list) for items in lists) or len(lists[0]) != len(lists[1]):
            raise InputError(f"{places[vid]}: 'sentences' and 'timestamps' must be lists of the same length.")
    foreign = not _phrases_belong(videos)
    for vid, video in videos.items():
        place, windows = places[vid], video["timestamps"]
        duration = video.get("duration", video.get("video_duration"))
        if "num_frames" in video and duration is None:
            if (fps := number(video.get("fps"), f"{place}, fps")) <= 0:
                raise InputError(f"{place}: fps is {fps}. Give the video's frames a second.")
            vid, duration = vid.removesuffix(".avi"), number(video["num_frames"], place) / fps
            windows = [[[frame / fps for frame in span] for span in spans(window, place)] for window in windows]
        phrases = None if foreign else video.get("phrases")
        for i, (sentence, window) in enumerate(zip(video["sentences"], windows, strict=True)):
            record = {"vid": vid, "query": sentence, "duration": duration, "relevant_windows": window}
            record["phrases"] = phrases[i] if phrases else None
            yield Record(f"{place}, sentence {i + 1}", record, foreign_phrases=foreign)
