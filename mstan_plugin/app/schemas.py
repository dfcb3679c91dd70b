"""What the service takes and gives, as `/openapi.json` describes it. Times are seconds."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
MOST_HITS = 1000


class Video(BaseModel):
    id: str
    name: str
    duration: float | None = Field(description="Null until it is indexed.")
    error: str | None
    is_upload: bool


class Model(BaseModel):
    name: str
    good_at: str
    tells_absence: bool = Field(description="Whether a low score means that the thing is not there.")


class Progress(BaseModel):
    stage: str
    name: str
    done: int
    total: int
    fraction: float
    seconds_left: float | None


class Status(BaseModel):
    model: Model
    videos: int
    indexed: int
    version: str = Field(description="It changes whenever the list of videos does.")
    is_indexing: bool
    progress: Progress | None
    error: str | None = Field(description="What ended the last indexing early.")
    top: int
    upload_bytes: int = Field(description="The limit for one video.")
    upload_endings: list[str]


class Picture(BaseModel):
    id: str


class Moment(BaseModel):
    video: str = Field(description="Its id.")
    start: Seconds
    end: Seconds


class Hit(Moment):
    name: str = ""
    score: float = Field(1.0, allow_inf_nan=False)
    kind: Literal["seen", "said"] = "seen"
    text: str = Field("", description="What is said.")
    phrases: list[dict[str, Any]] = []


class Answer(BaseModel):
    query: str
    hits: list[Hit]
    weak: Hit | None = Field(description="If there are no hits, the best moment that scored too little.")
    closest: list[Hit] = Field(description="That one, and the next few.")
    threshold: float = Field(description="The score from which a seen moment counts as found in these videos.")
    has_more: bool = Field(description="Whether `top` left some out.")
    searched: int = Field(description="Videos.")
    waiting: int = Field(description="Videos that were left out, as they are not indexed yet.")


class Phrase(BaseModel):
    text: str
    weight: float
    start: float
    end: float


class ScoreMap(BaseModel):
    """Cell [i][j] is the moment that starts at j * `start_step` and lasts `shortest` + i * `length_step`."""

    start_step: float
    length_step: float
    shortest: float
    cells: list[list[float | None]]


class Scores(BaseModel):
    step: float
    curve: list[float] = Field(description="For each step, the best score of the moments found there.")
    phrases: list[Phrase]
    maps: list[ScoreMap]


class Playback(BaseModel):
    duration: float
    is_direct: bool = Field(description="Whether browsers play the file as it is. If not, play its pieces.")
    pieces: int
    piece_seconds: float


class Export(BaseModel):
    format: Literal["csv", "jsonl", "srt", "otio", "edl", "xml"]
    query: str
    hits: list[Hit] = Field(max_length=MOST_HITS)


class Label(Moment):
    query: str
    replaces: tuple[Seconds, Seconds] | None = Field(None, description="The saved moment that this one corrects.")


class Taught(BaseModel):
    count: int = Field(description="Of all saved moments.")
    videos: int = Field(description="That have any.")
    command: str = Field(description="It trains on them, from the folder in which the service was started.")
    moments: list[Moment] = Field(description="Those of the sentence that was given.")
