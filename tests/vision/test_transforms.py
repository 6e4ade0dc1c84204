import colorsys
import random

import numpy as np
import pytest
from PIL import Image

import paddle
from paddle.vision import transforms as T

PIXELS = np.random.RandomState(0).randint(256, size=(6, 8, 3)).astype("uint8")
GRAY = PIXELS @ [[0.299], [0.587], [0.114]]
CORNERS = np.array([[0, 0], [8, 0], [8, 6], [0, 6]])
KINDS = {
    "array": (np.array, np.asarray),
    "pillow": (Image.fromarray, np.atleast_3d),
    "tensor": (T.to_tensor, lambda image: image.numpy().transpose(1, 2, 0) * 255),
}


def turned_hue(pixel):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixel.astype(float))
    return colorsys.hsv_to_rgb((hue + 0.2) % 1, saturation, value)


SHIFTED = np.pad(PIXELS, ((1, 0), (2, 0), (0, 0)))[:6, :8]
CASES = {
    "hflip": (T.hflip, PIXELS[:, ::-1]),
    "vflip": (T.RandomVerticalFlip(1), PIXELS[::-1]),
    "crop": (T.CenterCrop((2, 4)), PIXELS[2:4, 2:6]),
    "pad": (T.Pad((1, 2), padding_mode="reflect"), np.pad(PIXELS, ((2, 2), (1, 1), (0, 0)), "reflect")),
    "resize": (T.Resize(12, "nearest"), PIXELS.repeat(2, 0).repeat(2, 1)),
    "rotate": (lambda image: T.rotate(image, 90, expand=True), np.rot90(PIXELS)),
    "affine": (lambda image: T.affine(image, 0, (2, 1), 1, 0), SHIFTED),
    "perspective": (lambda image: T.perspective(image, CORNERS, np.add(CORNERS, [2, 1])), SHIFTED),
    "gray": (T.Grayscale(), GRAY),
    "brightness": (T.BrightnessTransform((1.5, 1.5)), (PIXELS * 1.5).clip(0, 255)),
    "contrast": (lambda image: T.adjust_contrast(image, 0.5), (PIXELS + GRAY.mean()) / 2),
    "saturation": (lambda image: T.adjust_saturation(image, 0.5), (PIXELS + GRAY) / 2),
    "hue": (lambda image: T.adjust_hue(image, 0.2), np.apply_along_axis(turned_hue, 2, PIXELS)),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_image_gives_the_same_picture(case, kind):
    (transform, expected), (make, read) = CASES[case], KINDS[kind]
    result = transform(image := make(PIXELS))
    assert type(result) is type(image)
    np.testing.assert_allclose(
        read(result).astype(float), expected, atol=8 if case == "hue" and kind != "tensor" else 1.01
    )


@pytest.mark.parametrize("case", CASES)
def test_a_floating_tensor_is_transformed_in_programs_too_and_passes_gradients(case, run):
    transform, expected = CASES[case]
    result = run(lambda x: transform(x), x=PIXELS.transpose(2, 0, 1) / 255)
    np.testing.assert_allclose(result.out.transpose(1, 2, 0) * 255, expected, atol=1e-3)
    assert result.grads["x"].any()


@pytest.mark.parametrize("kind", KINDS)
def test_a_quarter_turn_of_an_odd_and_an_even_side_adds_no_border(kind):
    make, read = KINDS[kind]
    np.testing.assert_allclose(read(T.rotate(make(PIXELS[:5]), 90, expand=True)), np.rot90(PIXELS[:5]), atol=1e-3)


def test_a_colour_pads_pictures_of_any_mode():
    for mode in ("RGBA", "P"):
        padded = T.pad(Image.new("RGB", (2, 2)).convert(mode), 1, (255, 0, 0))
        assert (padded.mode, padded.convert("RGB").getpixel((0, 0))) == (mode, (255, 0, 0))


@pytest.mark.parametrize("kind", KINDS)
def test_random_transforms_follow_pythons_seed(kind):
    make, read = KINDS[kind]
    moves = [T.RandomResizedCrop(9), T.RandomRotation(20), T.RandomAffine(5, (0.1, 0.1), (0.9, 1.1), 5)]
    rest = [T.RandomPerspective(1), T.ColorJitter(0.2, 0.2, 0.2, 0.1), T.RandomErasing(1), T.RandomCrop(10, 1)]
    results = []
    for seed in (1, 1, 2):
        random.seed(seed)
        results.append(read(T.Compose(moves + rest)(make(PIXELS))))
    assert results[0].shape == (10, 10, 3)
    assert [np.array_equal(results[0], other) for other in results[1:]] == [True, False]


def test_halving_an_array_averages_its_pixels_and_labels_pass():
    pipeline = T.Compose([T.Resize((3, 4)), T.Transpose(), T.Normalize([1, 2, 3], 2)])
    image, label = pipeline((PIXELS.astype("float32"), 7))
    expected = (PIXELS.reshape(3, 2, 4, 2, 3).mean((1, 3)) - [1, 2, 3]) / 2
    np.testing.assert_allclose(image, expected.transpose(2, 0, 1), rtol=1e-6)
    assert label == 7


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_halving_bytes_averages_them(channels):
    pixels = np.random.randint(256, size=(6, 8, channels), dtype="uint8")
    np.testing.assert_allclose(T.resize(pixels, 3), pixels.reshape(3, 2, 4, 2, channels).mean((1, 3)), atol=1)


def test_what_is_no_image_is_refused():
    with pytest.raises(TypeError, match=r"got Tensor \[3\]"):
        T.resize(paddle.ones([3]), 2)
