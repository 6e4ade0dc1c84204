"""Each data set is read from a tiny archive in its real layout."""

import gzip
import io
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import paddle
from paddle.dataset import common, image
from paddle.text import datasets


@pytest.fixture
def tar(tmp_path):
    def write(files):
        with tarfile.open(tmp_path / "data.tgz", "w:gz") as archive:
            for name, content in files.items():
                member, data = tarfile.TarInfo(name), content if isinstance(content, bytes) else content.encode()
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return str(tmp_path / "data.tgz")

    return write


def listed(dataset):
    return [[field.tolist() for field in dataset[index]] for index in range(len(dataset))]


def test_a_reader_finds_its_file_in_the_cache(tmp_path, monkeypatch):
    (tmp_path / "uci_housing").mkdir()
    np.savetxt(path := tmp_path / "uci_housing/housing.data", np.arange(70).reshape(5, 14))
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    monkeypatch.setattr(paddle.dataset.uci_housing, "MD5", common.md5file(path))

    assert [row[0] for row, _ in paddle.dataset.uci_housing.train()()] == [-0.5, -0.25, 0, 0.25]
    assert listed(datasets.UCIHousing(mode="test", download=False)) == [[[0.5] * 13, [69]]]
    with pytest.raises(FileNotFoundError, match="downloading is turned off"):
        datasets.Imdb(download=False)


def test_reviews_lose_case_and_punctuation(tar):
    files = {"train/neg/1": "Bad, bad film.", "train/pos/2": "Good film!", "test/pos/3": "film"}
    reviews = datasets.Imdb(tar({f"aclImdb/{name}.txt": text for name, text in files.items()}), cutoff=1)

    assert reviews.word_idx == {b"film": 0, b"bad": 1, "<unk>": 2}
    assert listed(reviews) == [[[2, 0], [0]], [[1, 1, 0], [1]]]


def test_treebank_gives_windows_or_sentences(tar):
    path = tar({"./simple-examples/data/ptb.train.txt": " a b a \n", "./simple-examples/data/ptb.valid.txt": " a \n"})

    assert listed(datasets.Imikolov(path, window_size=4, min_word_freq=1)) == [[2, 0, 3, 0], [0, 3, 0, 1]]
    assert listed(datasets.Imikolov(path, "SEQ", min_word_freq=1)) == [[[2, 0, 3, 0], [0, 3, 0, 1]]]
    with pytest.raises(ValueError, match="lacks the files"):
        datasets.Imikolov(path, "SEQ", mode="test")


def test_translations_get_start_and_end_marks(tar):
    marks = "<s>\n<e>\n<unk>\n"
    files = {"a/src.dict": marks + "x\n", "a/trg.dict": marks + "y\n", "a/train/train": "x q\ty\n"}
    path = tar({**files, "wmt16/train": "x q x\ty\n"})

    assert listed(datasets.WMT14(path, dict_size=4)) == [[[0, 3, 2, 1], [0, 3], [3, 1]]]
    assert listed(datasets.WMT16(path, "train", 4, 4, "de")) == [[[0, 3, 1], [0, 3, 2, 3], [3, 2, 3, 1]]]


def test_ratings_join_users_and_movies(tmp_path):
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        archive.writestr("ml-1m/movies.dat", "7::Toy Café (1995)::Drama|Comedy\n".encode("latin-1"))
        archive.writestr("ml-1m/users.dat", "3::F::25::10::48067\n")
        archive.writestr("ml-1m/ratings.dat", "3::7::4::978300760\n")

    assert listed(datasets.Movielens(tmp_path / "ml.zip")) == [[[3], [1], [2], [10], [7], [1, 0], [1, 0], [3]]]


def test_brackets_become_role_tags(tar, tmp_path):
    texts = {"words": "the\ncat\nran\noff\n\n", "props": "-\t(A0*\n-\t*)\nrun\t(V*)\n-\t*\n\n"}
    path = tar({f"test.wsj.{kind}.gz": gzip.compress(text.encode()) for kind, text in texts.items()})
    lists = {"words": "<unk>\ncat\nran\neos\n", "verbs": "be\nrun\n", "tags": "B-V\nB-A0\nI-A0\nO\n", "vectors": ""}
    for name, text in lists.items():
        (tmp_path / name).write_text(text)

    ((words, *around, verb, marks, tags),) = listed(datasets.Conll05st(path, *(tmp_path / name for name in lists)))

    assert (words, [each[0] for each in around], verb) == ([0, 1, 2, 0], [0, 1, 2, 0, 3], [1] * 4)
    assert (marks, tags) == ([1, 1, 1, 1], [0, 1, 2, 4])


def test_split_files_are_shared_among_trainers(tmp_path):
    common.split(lambda: range(7), 2, str(tmp_path / "%02d.pickle"))
    assert list(common.cluster_files_reader(str(tmp_path / "*.pickle"), 2, 1)()) == [2, 3, 6]


def test_images_come_as_bgr_planes_less_their_mean(tmp_path):
    Image.new("RGB", (12, 8), (10, 20, 30)).save(tmp_path / "a.png")

    planes = image.load_and_transform(str(tmp_path / "a.png"), 4, 3, is_train=False, mean=[1, 2, 3])

    np.testing.assert_array_equal(planes, np.broadcast_to([[[29]], [[18]], [[7]]], (3, 3, 3)))


def test_sentiment_alternates_the_moods_and_numbers_words_by_frequency(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "reviews.zip", "w") as archive:
        archive.writestr("movie_reviews/pos/a.txt", "good, good film")
        archive.writestr("movie_reviews/neg/a.txt", "bad film film")
    words = paddle.dataset.sentiment.get_word_dict(path=path)
    assert words == [("film", 0), ("good", 1), ("bad", 2), (",", 3)]
    assert list(paddle.dataset.sentiment.train(path=path)) == [([2, 0, 0], 0), ([1, 3, 1, 0], 1)]


def test_the_labelled_images_of_an_archive_are_pickled_in_batches(tmp_path):
    with tarfile.open(path := tmp_path / "images.tar", "w") as archive:
        for name in "abcd":
            (tmp_path / name).write_text(name)
            archive.add(tmp_path / name, name)
    listing = paddle.dataset.image.batch_images_from_tar(path, "train", {"a": 0, "c": 1, "d": 0}, 2)
    batches = [pickle.loads(Path(line).read_bytes()) for line in Path(listing).read_text().splitlines()]
    assert batches == [{"label": [0, 1], "data": [b"a", b"c"]}, {"label": [0], "data": [b"d"]}]


def test_housing_data_is_read_whole_or_refused(tmp_path):
    rows = "\r\n".join(" ".join(map(str, range(start, start + 14))) for start in range(0, 70, 14))
    (path := tmp_path / "housing.data").write_text(rows, "utf-8-sig")
    assert listed(datasets.UCIHousing(str(path), "test")) == [[[0.5] * 13, [69]]]
    for text, cause in {"": "0 in all", rows[:-3]: "69 in all", rows.replace("28", "NA"): "'NA'"}.items():
        path.write_text(text)
        with pytest.raises(ValueError, match=f"housing.data must hold.*{cause}"):
            datasets.UCIHousing(str(path))


def test_images_are_resized_as_opencv_does():
    pixels = np.random.RandomState(0).randint(0, 256, (5, 7), dtype="uint8")
    # Recorded on Paddle 1.8.5, with OpenCV 4.2.
    assert image.resize_short(pixels, 3).tolist() == [[117, 147, 89, 195], [109, 69, 84, 221], [105, 241, 55, 136]]
