"""The files of the papers' datasets: the names that their authors give them, and where to get them."""

import os
from typing import NamedTuple

from ..errors import InputError

_VIDEOX = "https://github.com/microsoft/VideoX/tree/master/MS-2D-TAN/data"
_TRM = "https://github.com/minghangz/TRM/tree/main/dataset"
_CG = "https://github.com/YYJMJC/Compositional-Temporal-Grounding"
_CD = "https://github.com/yytzsy/grounding_changing_distribution"
_QVHIGHLIGHTS = "https://github.com/jayleicn/moment_detr"
_2DTAN_FEATURES = "https://rochester.box.com/s/8znalh6y5e82oml2lr7to8s6ntab6mav"
_MS2DTAN_FEATURES = "https://rochester.box.com/s/swu6rlqcdlebvwml8dyescmi7ra0owc5"
_ACTIVITYNET_FEATURES = "http://activity-net.org/challenges/2016/download.html"


class PublishedFile(NamedTuple):
    name: str
    url: str


def _as_named(folder: str, url: str, *names: str) -> dict[str, PublishedFile]:
    return {f"data/{folder}/{name}": PublishedFile(name, url) for name in names}


_SPLITS = ("train.json", "val.json", "test.json")
_CG_SPLITS = ("train.json", "test_trivial.json", "novel_composition.json", "novel_word.json")
_CD_SPLITS = ("train.json", "val.json", "test_iid.json", "test_ood.json")

# By the paths that the shipped configs give.
FILES = {
    **_as_named("charades-sta", f"{_VIDEOX}/Charades-STA", "charades_sta_train.txt", "charades_sta_test.txt"),
    **_as_named("charades-sta", f"{_VIDEOX}/Charades-STA", "Charades_v1_train.csv", "Charades_v1_test.csv"),
    **_as_named("charades-sta", f"{_TRM}/Charades-STA", "charades_train.json", "charades_test.json"),
    **_as_named("charades-sta", f"{_TRM}/Charades-STA", "charades_test_verb.json"),
    "data/charades-sta/vgg.hdf5": PublishedFile("vgg_rgb_features.hdf5", _2DTAN_FEATURES),
    "data/charades-sta/c3d.hdf5": PublishedFile("charades_c3d_fc6_nonoverlap.hdf5", _MS2DTAN_FEATURES),
    "data/charades-sta/i3d.hdf5": PublishedFile("charades_i3d_rgb_25fps.hdf5", _MS2DTAN_FEATURES),
    "data/charades-sta/i3d-finetuned.hdf5": PublishedFile("i3d_adam_epoch16_25fps.hdf5", _MS2DTAN_FEATURES),
    **_as_named("activitynet", f"{_VIDEOX}/ActivityNet", *_SPLITS),
    **_as_named("activitynet/trm", f"{_TRM}/ActivityNet", *_SPLITS, "test_verb.json"),
    **_as_named("activitynet", _ACTIVITYNET_FEATURES, "sub_activitynet_v1-3.c3d.hdf5"),
    "data/activitynet/c3d.hdf5": PublishedFile("activitynet_c3d_fc6_stride_1s.hdf5", _MS2DTAN_FEATURES),
    "data/activitynet/i3d.hdf5": PublishedFile("cmcs_features.hdf5", _MS2DTAN_FEATURES),
    **_as_named("tacos", f"{_VIDEOX}/TACoS", *_SPLITS),
    **_as_named("tacos", _2DTAN_FEATURES, "tall_c3d_features.hdf5"),
    "data/tacos/vgg.hdf5": PublishedFile("vgg_fc7.hdf5", _MS2DTAN_FEATURES),
    "data/tacos/c3d.hdf5": PublishedFile("tacos_c3d_fc6_nonoverlap.hdf5", _MS2DTAN_FEATURES),
    "data/tacos/i3d.hdf5": PublishedFile("i3d_imagenet.hdf5", _MS2DTAN_FEATURES),
    **_as_named("charades-cg", _CG, *_CG_SPLITS),
    **_as_named("activitynet-cg", _CG, *_CG_SPLITS),
    **_as_named("charades-cd", _CD, *(f"charades_{name}" for name in _CD_SPLITS)),
    **_as_named("activitynet-cd", _CD, *(f"anet_{name}" for name in _CD_SPLITS)),
    **_as_named("qvhighlights", _QVHIGHLIGHTS, "highlight_train_release.jsonl", "highlight_val_release.jsonl"),
    **_as_named("qvhighlights", _QVHIGHLIGHTS, "highlight_test_with_gt.jsonl", "clip_features"),
}
_AUTHORS_FOLDERS = {
    "data/charades-sta": "data/Charades-STA",
    "data/activitynet": "data/ActivityNet",
    "data/tacos": "data/TACoS",
    "data/charades-cg": "data/Charades-CG",
    "data/activitynet-cg": "data/ActivityNet_CG",
    "data/charades-cd": "data/Charades-CD",
    "data/activitynet-cd": "data/ActivityNet-CD",
    "data/activitynet/trm": "data/ActivityNet/trm",
}
DURATIONS = {
    f"data/charades-sta/charades_sta_{part}.txt": f"data/charades-sta/Charades_v1_{part}.csv"
    for part in ("train", "test")
}


def resolve_path(path: str) -> str:
    """A path of a config as it lies on the disk: under that name, or under its authors' for the file or the folder."""
    if path not in FILES:
        return path
    folder, name = os.path.split(path)
    folders, names = (folder, _AUTHORS_FOLDERS.get(folder, folder)), (name, FILES[path].name)
    return next(filter(os.path.exists, (f"{folder}/{name}" for folder in folders for name in names)), path)


def how_to_get(path: str) -> str | None:
    if path not in FILES:
        return None
    return f"Put {FILES[path].name} from {FILES[path].url} into {os.path.dirname(path)}/"


def require_path(path: str) -> str:
    """As `resolve_path`, but one of the papers' files has to be there."""
    if not os.path.exists(found := resolve_path(path)) and path in FILES:
        raise InputError(f"{path}: is missing. {how_to_get(path)}. mstan check CONFIG lists all that is.")
    return found
