"""Each reader of `paddle.dataset` gives its own part of an archive."""

import io
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image

from paddle.dataset import common, image, imdb, imikolov, movielens, wmt14, wmt16
from paddle.text import datasets


@pytest.fixture
def path(tmp_path):
    marks = "<s>\n<e>\n<unk>\n"
    files = {"a/src.dict": marks + "x\n", "a/trg.dict": marks + "y\n", "a/train/train": "x\ty\n"}
    files |= {"a/test/test": "x x\ty\n", "a/gen/gen": "q\ty\n"}
    files |= {"wmt16/train": "x\ty\n", "wmt16/test": "x x\ty\n", "wmt16/val": "q\ty\n"}
    files |= {"./simple-examples/data/ptb.train.txt": "a\n", "./simple-examples/data/ptb.valid.txt": "b\n"}
    files |= {"aclImdb/train/pos/1.txt": "good", "aclImdb/test/neg/2.txt": "bad", "aclImdb/test/pos/3.txt": "a"}
    with tarfile.open(tmp_path / "data.tgz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return str(tmp_path / "data.tgz")


def test_parts_of_translations(path):
    readers = [wmt14.test(4, path=path), wmt14.gen(4, path=path)]
    readers += [wmt16.test(4, 4, path=path), wmt16.validation(4, 4, path=path)]
    assert [source for reader in readers for source, _, _ in reader()] == [[0, 3, 3, 1], [0, 2, 1]] * 2
    assert [words[3] for words in datasets.WMT14(path, dict_size=4).get_dict(reverse=True)] == ["x", "y"]
    assert datasets.WMT16(path, "train", 4, 4).get_dict("de")["y"] == 3


def test_parts_of_texts(path):
    ids = {"<s>": 0, "<e>": 1, "<unk>": 2, b"a": 3, b"b": 4, b"bad": 5}
    assert [list(part(ids, 3, path=path)()) for part in (imikolov.train, imikolov.test)] == [[(0, 3, 1)], [(0, 4, 1)]]
    assert sorted(imdb.test(ids, path=path)()) == [([3], 0), ([5], 1)]


@pytest.fixture
def cached_ratings(tmp_path, monkeypatch):
    common.must_mkdirs(tmp_path / "movielens")
    with zipfile.ZipFile(path := tmp_path / "movielens" / movielens.URL.rpartition("/")[2], "w") as archive:
        archive.writestr("ml-1m/movies.dat", "7::Toy Story (1995)::Drama|Comedy\n")
        archive.writestr("ml-1m/users.dat", "3::F::25::10::48067\n")
        archive.writestr("ml-1m/ratings.dat", "3::7::4::978300760\n")
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    monkeypatch.setattr(movielens, "MD5", common.md5file(path))
    yield
    movielens._catalogue.cache_clear()


def test_the_catalogue_of_ratings(cached_ratings):
    assert (movielens.max_movie_id(), movielens.max_user_id(), movielens.max_job_id()) == (7, 3, 10)
    assert movielens.get_movie_title_dict() == {"story": 0, "toy": 1}
    assert movielens.movie_categories() == {"Comedy": 0, "Drama": 1}
    rating = [3, 1, 2, 10, 7, [1, 0], [1, 0], [3.0]]
    assert (list(movielens.train()()), list(movielens.test()())) == ([rating], [])


def test_images_are_decoded_cropped_and_flipped():
    pixels, stored = np.arange(18, dtype="uint8").reshape(2, 3, 3), io.BytesIO()
    Image.fromarray(pixels).save(stored, "png")
    np.testing.assert_array_equal(image.load_image_bytes(stored.getvalue()), pixels[..., ::-1])
    np.testing.assert_array_equal(image.left_right_flip(pixels), np.fliplr(pixels))
    assert {int(image.random_crop(pixels, 2)[0, 0, 0]) for _ in range(20)} == {0, 3}
