"""Windows, filter banks and features of sound, against recordings of Paddle 3.3.1."""

from recording import Cases

import paddle
from paddle.audio import backends, features, functional as F

cases = Cases(__file__, "3.3")
WINDOWS = ["hann", "hamming", "blackman", "bohman", "cosine", "triang", "bartlett", "nuttall", "taylor"]
WINDOWS += [
    ("gaussian", 2.0),
    ("general_gaussian", 1.5, 2.0),
    ("exponential", None, 2.0),
    ("tukey", 0.4),
    ("kaiser", 5.0),
]
SMALL = {"sr": 16, "n_fft": 8, "hop_length": 4, "n_mels": 3, "f_min": 1.0}

cases.add(
    windows=lambda: [[F.get_window(each, 6), F.get_window(each, 5, False)] for each in WINDOWS],
    named_windows=lambda: [
        getattr(paddle, f"{each}_window")(5) for each in ("hann", "hamming", "kaiser", "blackman", "bartlett")
    ],
    frequencies=lambda: [F.mel_frequencies(4), F.mel_frequencies(4, htk=True), F.fft_frequencies(16000, 6)],
    filters=lambda: [F.compute_fbank_matrix(16, 8, 2), F.create_dct(2, 3), F.create_dct(2, 3, None)],
    decibels=lambda p: F.power_to_db(p.detach(), 2.0, top_db=5.0),
    spectrogram=lambda line: features.Spectrogram(8, 4)(line.reshape([1, -1])),
    mel=lambda line: [
        each(**SMALL)(line.reshape([1, -1])) for each in (features.MelSpectrogram, features.LogMelSpectrogram)
    ],
    backends=lambda: [
        backends.list_available_backends(),
        backends.set_backend("wave_backend"),
        backends.get_current_backend(),
    ],
)

test_as_recorded = cases.test()
