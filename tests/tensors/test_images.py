"""Pictures that are deeper than 8 bits, transparent, turned or not RGB."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from onnxscope.base.errors import UserError
from tests.support.reading import read_with_notes

GREY = ("h", "w")


@pytest.fixture
def read(tmp_path):
    def read(image, name="a.tif", dtype="float32", shape=GREY, saving=None, **options):
        image = image if isinstance(image, Image.Image) else Image.fromarray(image)
        image.save(tmp_path / name, **saving or {})
        return read_with_notes(tmp_path / name, dtype, shape, **options)

    return read


@pytest.mark.parametrize(
    ("name", "stored", "white", "warns"),
    [
        ("a.tif", np.float32([[0.1, 0.4], [0.6, 0.9]]), 1, False),
        ("a.tif", np.float32([[0.5, 40], [80, 255]]), 255, True),
        ("a.tif", np.int32([[10, 40], [80, 120]]), 255, True),
        ("a.tif", np.int32([[10, 400], [8000, 65535]]), 65535, True),
        ("a.tif", np.array([[10, 400], [8000, 65535]], ">u2"), 65535, False),
        ("a.png", np.uint16([[10, 400], [8000, 65535]]), 65535, False),
        ("a.png", np.uint16([[10, 400], [800, 4095]]), 65535, True),
        ("a.pgm", np.int32([[10, 400], [8000, 65535]]), 65535, False),
    ],
)
def test_a_deep_image_keeps_its_precision(read, name, stored, white, warns):
    values, notes = read(stored, name)
    np.testing.assert_allclose(values, stored / white, rtol=1e-6)
    assert f"white at {white}" in notes.describe(name)
    assert ["--image-normalize raw" in warning for warning in notes.warnings] == ([True] if warns else [])


def test_a_deep_image_is_resized_and_fills_every_channel(read):
    stored = np.full((4, 8), 0.25, np.float32)
    assert read(stored, shape=(1, 4, 2, 2))[0][0, :, 0, 0].tolist() == [0.25, 0.25, 0.25, 1]
    assert read(stored, shape=(4, 4), image_fit="pad")[0][:, 0].tolist() == [0, 0.25, 0.25, 0]
    assert read(stored, dtype="uint8")[0][0, 0] == 64


@pytest.mark.parametrize(
    "stored", [np.float32([[-1, 0.5]]), np.float32([[np.nan, 0.5]]), np.int32([[3, 70_000]]), np.uint16([[1, 20]])]
)
def test_values_without_a_known_white_are_refused_or_kept_as_stored(read, stored):
    with pytest.raises(UserError, match=r"what is white.*--image-normalize raw"):
        read(stored)
    np.testing.assert_array_equal(read(stored, image_normalize="raw")[0], stored)


def ink(mode, colour):
    if mode == "P":
        image = Image.new("P", (2, 1))
        image.putpalette([colour] * 6)
        image.putpixel((0, 0), 1)
        image.info["transparency"] = 0
        return image
    return Image.fromarray(np.uint8([[[colour] * 3 + [255], [colour] * 3 + [0]]])).convert(mode)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_ink_in_the_alpha_channel_is_drawn_on_a_background(read, mode):
    values, notes = read(ink(mode, 0), "a.png")
    assert (values.tolist(), "on white" in notes.facts) == ([[0, 1]], True)
    assert "--image-background" in notes.warnings[0]
    assert read(ink(mode, 255), "a.png")[0].tolist() == [[1, 0]]
    assert read(ink(mode, 0), "a.png", shape=(4, "h", "w"))[0][3].tolist() == [[1, 0]]


def test_a_cut_out_loses_its_alpha_unless_a_background_is_chosen(read):
    cut_out = np.uint8([[[51, 51, 51, 255], [0, 0, 0, 0]]])
    values, notes = read(cut_out, "a.png", "uint8")
    assert (values.tolist(), "alpha dropped" in notes.facts, len(notes.warnings)) == ([[51, 0]], True, 1)
    values, notes = read(cut_out, "a.png", "uint8", image_background="white")
    assert (values.tolist(), notes.warnings) == ([[51, 255]], [])
    assert read(cut_out[:, :1], "a.png")[1].warnings == []


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_becomes_rgb(read, name):
    values, notes = read(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), name, shape=(3, 8, 8))
    assert (values[:, 0, 0].round(1).tolist(), "from CMYK" in notes.facts) == ([1, 0, 0], True)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_a_photo_is_turned_upright(read, name):
    stored, exif = np.kron(np.uint8([[255, 0, 0], [0, 0, 0]]), np.ones((16, 16), np.uint8)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    values, notes = read(stored, name, saving={"exif": exif})
    assert (values[8::16, 8::16].round().tolist(), "turned upright" in notes.facts) == ([[0, 1], [0, 0], [0, 0]], True)


def test_only_the_first_of_several_frames_is_read_and_that_is_said(read):
    saving = {"save_all": True, "append_images": [Image.new("L", (1, 1), 0)]}
    values, notes = read(Image.new("L", (1, 1), 255), saving=saving)
    assert (values.tolist(), "first frame" in notes.facts) == ([[1]], True)
