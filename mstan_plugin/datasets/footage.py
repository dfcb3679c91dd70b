"""Which of the videos that are there now a label was made on."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from ..errors import InputError
from ..features.sets import FeatureSet
from ..video.discovery import VideoFolder
from ..video.fingerprints import Fingerprint
from ..video.names import NameIndex, parse_name
from .readers.label_studio import original_names

Media = VideoFolder | FeatureSet
LabelledVideo = tuple[str, Fingerprint | None]


def first_spellings(names: Iterable[str], media: Media) -> dict[str, str]:
    """One name for a video that labels spell in several ways, or it could be both trained and validated on."""
    stems = {name: parse_name(name).stem for name in names}
    counts, spellings = Counter(stems.values()), {}
    first: dict[str, str] = {}
    for name in (name for name, stem in stems.items() if counts[stem] > 1):
        with contextlib.suppress(InputError):  # the checks report it
            place = str(media[name]) if isinstance(media, VideoFolder) else media[name].place
            spellings[name] = first.setdefault(place, name)
    return spellings


def current_names(
    videos: Collection[LabelledVideo], uploads: Mapping[str, str], media: Media, path: str
) -> dict[LabelledVideo, str | None]:
    """What each is called among the media, or None if it is gone.

    Args:
        uploads: Those that Label Studio renamed, each with its place in the file of labels at `path`.
    """
    originals = original_names(uploads, media.names()) if uploads else {}
    names = {(vid, footage): media.current_name(originals.get(vid, vid), footage) for vid, footage in videos}
    known = NameIndex((key, key[0]) for key in videos if key[1])
    in_place = {footage for (vid, footage), name in names.items() if footage and name == vid}
    for (vid, footage), name in names.items():
        if footage:  # a row that was copied and given another video still has the first one's fingerprint
            in_doubt = name != vid and footage in in_place
        else:  # a row that was added goes with the others of its video
            theirs = {names[key] for key in known.find(vid) if names[key] != key[0]}
            in_doubt = bool(theirs)
            if len(theirs) == 1:
                names[vid, None] = theirs.pop()
        if in_doubt and vid in media:
            raise InputError(
                f"{path}: {vid} is not the footage of its fingerprint, and its labels could mean either. "
                "Give each of them its video's present name, and empty its fingerprint."
            )
    return names
