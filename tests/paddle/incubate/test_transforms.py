import numpy as np
import pytest


@pytest.mark.parametrize(
    ("name", "expected"), [("Brightness", [4, 23, 42]), ("Contrast", [12, 31, 49]), ("Saturation", [6, 25, 43])]
)
def test_the_first_colour_transforms_match_paddles_recorded_pixels(name, expected):
    from paddle.incubate.hapi.vision import transforms

    np.random.seed(1)
    image = (np.arange(12).reshape(2, 2, 3) * 20 + 5).astype("uint8")
    assert getattr(transforms, f"{name}Transform")(0.4)(image)[0, 0].tolist() == expected
