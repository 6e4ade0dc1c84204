import gzip
import io
import pickle
import struct
import tarfile

import numpy as np
import pytest
import scipy.io
from PIL import Image

import paddle
from paddle.vision import datasets

PIXELS = np.arange(2 * 28 * 28).astype("uint8").reshape(2, 28, 28)


def archive_of(path, files):
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return str(path)


def png(array):
    Image.fromarray(array).save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_mnist_files_are_read_and_checked(tmp_path):
    images, labels = tmp_path / "images.gz", tmp_path / "labels"
    images.write_bytes(gzip.compress(struct.pack(">4I", 2051, 2, 28, 28) + PIXELS.tobytes()))
    labels.write_bytes(struct.pack(">2I2B", 2049, 2, 7, 3))
    image, label = datasets.MNIST(str(images), str(labels))[1]
    np.testing.assert_array_equal(image, PIXELS[1])
    assert label.tolist() == [3]
    pixels, digit = next(paddle.dataset.mnist.reader_creator(str(images), str(labels))())
    assert (pixels[0], pixels[255], digit) == (-1, 1, 7)
    with pytest.raises(ValueError, match="labels is not a whole IDX file of images"):
        datasets.MNIST(str(labels), str(images))


def test_a_missing_set_says_where_to_put_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"save it as .*paddle/dataset/mnist/t10k-images-idx3-ubyte\.gz"):
        datasets.MNIST(mode="test", download=False)


def test_cifar_planes_become_channels(tmp_path):
    batch = {b"data": np.repeat(np.uint8([[0, 51, 255]]), 1024, 1), b"labels": [4]}
    path = archive_of(tmp_path / "c.tar", {"c/data_batch_1": pickle.dumps(batch, 2), "c/readme": b""})
    image, label = datasets.Cifar10(path, backend="cv2")[0]
    assert (image.shape, image[5, 5].tolist(), label) == ((32, 32, 3), [0, 51, 255], 4)
    assert next(paddle.dataset.cifar.train10(path=path)())[0][1024] == pytest.approx(0.2)


def test_flowers_and_voc_pair_pictures_with_labels(tmp_path):
    pictures = archive_of(tmp_path / "f.tar", {f"jpg/image_0000{n + 1}.jpg": png(PIXELS[n]) for n in (0, 1)})
    scipy.io.savemat(table := str(tmp_path / "t.mat"), {"labels": [[9, 4]], "tstid": [[2]]})
    image, label = datasets.Flowers(pictures, table, table)[0]
    assert (np.array_equal(image, PIXELS[1]), label.tolist()) == (True, [4])
    files = {
        "ImageSets/Segmentation/val.txt": b"a\r\n",
        "JPEGImages/a.jpg": png(PIXELS[0]),
        "SegmentationClass/a.png": png(PIXELS[1]),
    }
    path = archive_of(tmp_path / "v.tar", {f"VOCdevkit/VOC2012/{name}": data for name, data in files.items()})
    np.testing.assert_array_equal(list(paddle.dataset.voc2012.val(path=path)()), [PIXELS])


def test_folders_are_classes(tmp_path):
    for name in ("dog/b.PNG", "cat/deep/a.png", "cat/._a.png", "cat/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(png(PIXELS[0]))
    data = datasets.DatasetFolder(str(tmp_path), transform=np.asarray)
    assert (data.classes, data.targets, data[1][0].shape) == (["cat", "dog"], [0, 1], (28, 28, 3))
