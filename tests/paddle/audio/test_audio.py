import numpy as np
import pytest
from scipy import fft, signal
from scipy.io import wavfile

import paddle
from paddle import audio

WINDOWS = [
    *["bartlett", "blackman", "bohman", "cosine", "hamming", "hann", "nuttall", "taylor", "triang", "tukey"],
    *[("exponential", None, 2), ("gaussian", 2), ("general_gaussian", 1.5, 2), ("kaiser", 3), ("tukey", 0.2)],
]


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_windows_are_those_of_scipy(window):
    for length, periodic in [(8, True), (8, False), (9, True), (1, True)]:
        got = audio.functional.get_window(window, length, periodic).numpy()
        np.testing.assert_allclose(got, signal.get_window(window, length, periodic), atol=1e-12)


def test_a_hamming_window_with_equal_weights_is_hanns():
    np.testing.assert_allclose(paddle.hamming_window(6, False, 0.5, 0.5).numpy(), np.hanning(6), atol=1e-7)


def test_the_mel_scales_meet_their_defining_points():
    assert audio.functional.hz_to_mel([500, 1000, 6400]) == pytest.approx([7.5, 15, 42])
    assert audio.functional.mel_to_hz([7.5, 42]) == pytest.approx([500, 6400])
    assert audio.functional.mel_to_hz(2595, htk=True) == pytest.approx(6300)


def test_mfcc_follows_its_steps():
    x = np.random.randn(64).astype("float32")
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, 16, "reflect"), 32)[::8]
    power = abs(np.fft.rfft(frames * signal.get_window("hann", 32))) ** 2
    # Below 1000 Hz the scale is linear, so the filters are triangles 100 Hz apart.
    filters = np.array([np.interp(np.arange(17) * 31.25, 100 * (i + np.arange(3)), [0, 0.01, 0]) for i in range(4)])
    want = fft.dct(10 * np.log10(power @ filters.T), norm="ortho")[:, :3].T
    got = audio.features.MFCC(1000, 3, 32, n_mels=4, f_min=0)(paddle.to_tensor(x[None]))
    np.testing.assert_allclose(got.numpy()[0], want, atol=1e-3)


def test_wav_files_agree_with_scipy_and_loud_samples_are_clipped(tmp_path):
    path = tmp_path / "two channels.wav"
    audio.save(path, paddle.to_tensor([[0.5, 1.0, -2.0], [0.0, 0.25, -0.5]]), 8000)
    assert wavfile.read(path)[1].tolist() == [[16384, 0], [32767, 8192], [-32768, -16384]]
    samples, rate = audio.load(path, frame_offset=2)
    assert (samples.tolist(), rate, audio.info(path).num_samples) == ([[-1], [-0.5]], 8000, 3)


def test_a_wav_file_that_cannot_be_read_whole_is_refused(tmp_path):
    path = tmp_path / "sound.wav"
    wavfile.write(path, 8000, np.zeros(10, "int32"))
    with pytest.raises(NotImplementedError, match=r"sound\.wav has 32-bit samples"):
        audio.load(path)
    wavfile.write(path, 8000, np.zeros(10, "int16"))
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match=r"sound\.wav is cut short"):
        audio.load(path)


def test_datasets_hold_out_one_fold(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    home = tmp_path / ".cache/paddle/dataset"
    for name in [
        "ESC-50-master/audio/b.wav",
        *(f"TESS_Toronto_emotional_speech_set/a_{each}.wav" for each in ("fear", "sad")),
    ]:
        audio.save(home / name, paddle.zeros([1, 40]), 8000)
    (home / "ESC-50-master/meta").mkdir()
    (home / "ESC-50-master/meta/esc50.csv").write_text("filename,fold,target,category\na.wav,1,0,dog\nb.wav,2,7,owl\n")
    ((sound, label),) = audio.datasets.ESC50()
    ((spectrum, emotion),) = audio.datasets.TESS("dev", 2, 2, "spectrogram", n_fft=16, hop_length=8)
    assert (sound.shape, label, spectrum.shape, emotion) == ([40], 7, [9, 6], 6)
