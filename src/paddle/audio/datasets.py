"""Labelled sounds. An item is a waveform, or its features, and a class id."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle.audio import backends, features
from paddle.io import Dataset
from paddle.utils import download
from paddlewheel.values.tensor import Tensor

__all__ = ["ESC50", "TESS", "AudioClassificationDataset"]

_FEATURES: dict[str, Any] = {
    "raw": None,
    "spectrogram": features.Spectrogram,
    "melspectrogram": features.MelSpectrogram,
    "logmelspectrogram": features.LogMelSpectrogram,
    "mfcc": features.MFCC,
}


def _unpacked(folder: str, archive: dict[str, str]) -> Path:
    home = download.cache_folder("dataset")
    if not (home / folder).is_dir():
        download.get_path_from_url(archive["url"], str(home), archive["md5"])
    return home / folder


class AudioClassificationDataset(Dataset):
    """WAV files with labels. `feat_type` names a layer of `paddle.audio.features`, which gets the other keywords."""

    def __init__(
        self,
        files: Sequence[str],
        labels: Sequence[int],
        feat_type: str = "raw",
        sample_rate: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.files, self.labels, self.feat_type = files, labels, one_of(feat_type, _FEATURES, "feat_type")
        self.sample_rate, self.feat_config = sample_rate, kwargs

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, idx: int) -> tuple[Tensor, int]:
        channels, self.sample_rate = backends.load(self.files[idx])
        if self.feat_type != "raw":
            rate = {} if self.feat_type == "spectrogram" else {"sr": self.sample_rate}
            channels = _FEATURES[self.feat_type](**rate, **self.feat_config)(channels)
        return paddle.squeeze(channels, 0), self.labels[idx]


class ESC50(AudioClassificationDataset):
    """Piczak's 2000 environmental sounds in 50 classes. Training takes the four folds other than `split`."""

    archive = {
        "url": "https://paddleaudio.bj.bcebos.com/datasets/ESC-50-master.zip",
        "md5": "7771e4b9d86d0945acce719c7a59305a",
    }
    label_list = [
        "Dog", "Rooster", "Pig", "Cow", "Frog", "Cat", "Hen", "Insects (flying)", "Sheep", "Crow", "Rain", "Sea waves",
        "Crackling fire", "Crickets", "Chirping birds", "Water drops", "Wind", "Pouring water", "Toilet flush",
        "Thunderstorm", "Crying baby", "Sneezing", "Clapping", "Breathing", "Coughing", "Footsteps", "Laughing",
        "Brushing teeth", "Snoring", "Drinking, sipping", "Door knock", "Mouse click", "Keyboard typing",
        "Door, wood creaks", "Can opening", "Washing machine", "Vacuum cleaner", "Clock alarm", "Clock tick",
        "Glass breaking", "Helicopter", "Chainsaw", "Siren", "Car horn", "Engine", "Train", "Church bells", "Airplane",
        "Fireworks", "Hand saw",
    ]  # fmt: skip

    def __init__(
        self,
        mode: str = "train",
        split: int = 1,
        feat_type: str = "raw",
        archive: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        one_of(split, range(1, 6), "split")
        root = _unpacked("ESC-50-master", archive or self.archive)
        with open(root / "meta" / "esc50.csv", newline="", encoding="utf-8-sig") as table:
            rows = list(csv.DictReader(table))
        rows = [row for row in rows if (int(row["fold"]) != split) == (mode == "train")]
        files = [str(root / "audio" / row["filename"]) for row in rows]
        super().__init__(files, [int(row["target"]) for row in rows], feat_type, **kwargs)


class TESS(AudioClassificationDataset):
    """The Toronto emotional speech set, dealt into `n_folds`. Training takes those other than `split`."""

    archive = {
        "url": "https://bj.bcebos.com/paddleaudio/datasets/TESS_Toronto_emotional_speech_set.zip",
        "md5": "1465311b24d1de704c4c63e4ccc470c7",
    }
    label_list = ["angry", "disgust", "fear", "happy", "neutral", "ps", "sad"]

    def __init__(
        self,
        mode: str = "train",
        n_folds: int = 5,
        split: int = 1,
        feat_type: str = "raw",
        archive: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        one_of(split, range(1, n_folds + 1), "split")
        found = sorted(_unpacked("TESS_Toronto_emotional_speech_set", archive or self.archive).rglob("*.wav"))
        paths = [path for number, path in enumerate(found) if (number % n_folds + 1 != split) == (mode == "train")]
        labels = [self.label_list.index(path.stem.rpartition("_")[2]) for path in paths]
        super().__init__(list(map(str, paths)), labels, feat_type, **kwargs)
