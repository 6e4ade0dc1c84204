import colorsys
import json
import random
from pathlib import Path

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


OTHER_FOR_ARRAYS = ("rotate", "contrast", "saturation", "hue")


@pytest.mark.parametrize(
    "case, kind", [(case, kind) for case in CASES for kind in KINDS if kind != "array" or case not in OTHER_FOR_ARRAYS]
)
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


def test_a_quarter_turn_of_a_pillow_image_adds_no_border():
    np.testing.assert_array_equal(T.rotate(Image.fromarray(PIXELS[:5]), 90, expand=True), np.rot90(PIXELS[:5]))


def test_a_colour_pads_pictures_of_any_mode():
    for mode in ("RGBA", "P"):
        padded = T.pad(Image.new("RGB", (2, 2)).convert(mode), 1, (255, 0, 0))
        assert (padded.mode, padded.convert("RGB").getpixel((0, 0))) == (mode, (255, 0, 0))


@pytest.mark.parametrize("kind", KINDS)
def test_random_transforms_follow_the_seeds(kind):
    make, read = KINDS[kind]
    moves = [T.RandomResizedCrop(9), T.RandomRotation(20), T.RandomAffine(5, (0.1, 0.1), (0.9, 1.1), 5)]
    rest = [T.RandomPerspective(1), T.ColorJitter(0.2, 0.2, 0.2, 0.1), T.RandomErasing(1), T.RandomCrop(10, 1)]
    results = []
    for seed in (1, 1, 2):
        random.seed(seed)
        np.random.seed(seed)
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


# Where Paddle's kinds of image disagree. Recorded on 3.3.1 with OpenCV 5.1.
ODD = {
    "pad_array": lambda x: T.pad(x, 1, 100),
    "pad_pillow": lambda x: T.pad(Image.fromarray(x), 1, 100),
    "contrast": lambda x: T.adjust_contrast(x, 0.5),
    "saturation": lambda x: T.functional.adjust_saturation(x, 0.5),
    "hue": lambda x: T.adjust_hue(x, 0.2),
    "flip_one_channel": lambda x: T.hflip(x[..., :1].copy()),
    "normalize_one_channel": lambda x: T.Normalize(10, 2, "HWC")(x[..., :1]),
    "to_rgb": lambda x: T.normalize(x.transpose(2, 0, 1), [0] * 3, [1] * 3, to_rgb=True),
    "area": lambda x: T.resize(x, (2, 3), "area"),
    "lanczos": lambda x: T.resize(x, (2, 3), "lanczos"),
    "rotate_array": lambda x: T.rotate(x, 90, "bilinear", expand=True),
    "rotate_tensor": lambda x: T.rotate(T.to_tensor(x[:2]), 90, expand=True),
    "affine_array": lambda x: T.affine(x, 20, (0, 1), 1.2, (5, 10), "bilinear"),
    "affine_pillow": lambda x: T.affine(Image.fromarray(x), 0, (1, 0), 1, 0, fill=90),
    "affine_tensor": lambda x: T.affine(T.to_tensor(x), 20, (0, 0), 0.8, 0, "bilinear", center=(1, 2)),
}


@pytest.mark.parametrize("case", ODD)
def test_each_kind_of_image_has_paddles_own_result(case):
    rows, columns = np.mgrid[:3, :4]
    np.random.seed(0)
    found = ODD[case](np.dstack([columns * 60 + 10, rows * 100 + 5, 250 - columns * 40 - rows * 50]).astype("uint8"))
    found = found.numpy() * 255 if isinstance(found, paddle.Tensor) else np.asarray(found, float)
    recorded = json.loads((Path(__file__).parent / "recorded_transforms.json").read_text())[case]
    np.testing.assert_allclose(found, np.array(recorded, float), atol=8 if case == "hue" else 1.01)
    assert found.shape == np.shape(recorded)


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomVerticalFlip(),
        T.RandomCrop(2),
        T.RandomResizedCrop(2),
        T.RandomRotation(90),
        T.RandomErasing(0.9, value="random"),
        T.ColorJitter(0.5),
        T.RandomAffine(90),
        T.RandomPerspective(1),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_program_draws_on_each_run(transform, static_mode):
    paddle.seed(0)
    out, executor = transform(paddle.static.data("x", [3, 6, 8])), paddle.static.Executor()
    feed = {"x": (PIXELS.transpose(2, 0, 1) / 255).astype("float32")}
    results = [executor.run(feed=feed, fetch_list=[out])[0] for _ in range(12)]
    assert {each.shape for each in results} == {tuple(out.shape)}
    assert len({each.tobytes() for each in results}) > 1


def test_the_cv2_backend_turns_an_image_upright_and_keeps_the_upper_byte(tmp_path):
    tags = Image.Exif()
    tags[274] = 6  # Orientation: a quarter turn clockwise.
    Image.fromarray(PIXELS).save(tmp_path / "turned.png", exif=tags)
    Image.fromarray(np.full((2, 2), 30000, "uint16")).save(tmp_path / "deep.png")
    turned, deep = (paddle.vision.image_load(str(tmp_path / name), "cv2") for name in ("turned.png", "deep.png"))
    np.testing.assert_array_equal(turned, np.rot90(PIXELS, -1)[..., ::-1])
    np.testing.assert_array_equal(deep, np.full((2, 2, 3), 30000 // 256))
