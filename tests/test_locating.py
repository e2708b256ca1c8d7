"""Finding the ear, with the bundled locator."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import ear_photo, portrait, records, run

from earmark import Box, Detection, Model, NoEarError, PhotoError, compare
from earmark.recognition.box_detector import detections
from earmark.recognition.detections import main_ear
from earmark.recognition.locating import GLANCE, Locator


def scene(size, *ears):
    image = Image.new("RGB", size, (120, 130, 140))
    for person, x, y, height in ears:
        image.paste(ear_photo(person, 3).resize((height * 3 // 4, height)), (x, y))
    return image


def test_the_guesses_of_a_format_1_detector_merge_into_ears():
    cells = np.array(
        [
            [0.8, 0.1, 0.1, 0.3, 0.5],
            [0.8, 0.12, 0.1, 0.32, 0.5],  # the same ear
            [0.5, 0.15, 0.2, 0.2, 0.3],  # a part of it
            [0.6, 0.8, 0.6, 1.2, 0.9],  # another, past the edge
            [0.2, 0.5, 0.1, 0.6, 0.2],
            [0.9, 0.5, 0.5, 0.5, 0.5],  # with no area
        ]
    )
    assert [ear.box for ear in detections(cells, (200, 100), 0.3)] == [
        (22, 10, 40, 40),
        (160, 60, 40, 30),
    ]


@pytest.mark.parametrize(
    ("other", "side", "alone"),
    [
        pytest.param(Box(330, 105, 20, 90), "left", True, id="the same head from the front"),
        pytest.param(
            Box(330, 105, 50, 90), "right", False, id="someone close, facing the same way"
        ),
        pytest.param(Box(0, 105, 50, 90), "left", False, id="someone back to back"),
        pytest.param(Box(900, 100, 40, 40), "right", True, id="a bystander"),
        pytest.param(Box(900, 100, 50, 95), "left", False, id="a neighbour"),
    ],
)
def test_whose_ear_is_meant(other, side, alone):
    near = Detection(Box(100, 100, 55, 100), 0.8, "right")
    assert main_ear([Detection(other, 0.9, side), near]) == (near, alone)


@pytest.mark.parametrize(("turn", "alone"), [(70, True), (10, False)])
def test_a_right_and_a_left_ear_in_profile_are_not_one_heads(turn, alone):
    right = Detection(Box(100, 100, 55, 100), 0.8, "right", turn)
    assert main_ear([right, Detection(Box(300, 100, 55, 100), 0.8, "left", turn)])[1] == alone


def test_an_eye_is_neither_the_ear_nor_a_second_persons():
    ear = Detection(Box(100, 100, 20, 50), 0.7, "right")
    eye = Detection(Box(300, 100, 60, 35), 0.72, "right", frame=[[0, 1, 0], [-1, 0, 0]])
    assert main_ear([eye, ear]) == (ear, True)


@pytest.mark.parametrize("angle", [35, 90, 180, 250])
def test_an_ear_at_any_angle_is_turned_and_matched(angle):
    turned = portrait(3, 1).rotate(angle, Image.Resampling.BICUBIC, expand=True)
    assert compare(portrait(3), turned) and not compare(portrait(4).rotate(angle), turned)


def test_a_50_pixel_ear_is_found_in_a_4k_frame(model):
    frame = Image.new("RGB", (3840, 2160), (120, 130, 140))
    frame.paste(portrait(2).resize((128, 96), Image.Resampling.LANCZOS), (2900, 400))
    [ear] = model.detect(frame)
    assert np.abs(np.subtract(ear.landmarks["tragus"], (2964, 448))).max() < 15


@pytest.fixture(scope="module")
def glancing(model):
    return Model(replace(model.bundle, locator=replace(model.bundle.locator, glance=GLANCE)).pack())


def test_a_glance_finds_a_close_ups_ear_from_fewer_pixels(glancing, monkeypatch):
    sizes, cells = [], Locator._cells
    monkeypatch.setattr(
        Locator, "_cells", lambda own, image: sizes.append(image.size) or cells(own, image)
    )
    [ear] = glancing.ears(portrait(0))
    assert sizes == [(64, 64), (96, 128)]
    assert np.abs(np.subtract(ear.box, glancing.detect(portrait(0))[0].box)).max() < 8


def test_a_glance_loses_no_small_ear_and_no_neighbour(glancing):
    [small] = glancing.ears(scene((900, 700), (0, 500, 200, 140)))
    [pair] = glancing.ears(scene((900, 700), (0, 20, 100, 480), (1, 600, 200, 360)))
    assert small.box.x > 500 and small.alone
    assert pair.box.x < 300 and not pair.alone


def test_a_covered_ear_is_not_usable(model):
    covered = portrait(0)
    left, top, right, bottom = model.detect(covered)[0].box.corners
    ImageDraw.Draw(covered).rectangle((left, top - 20, right, top + 0.7 * (bottom - top)), "black")
    assert model.detect(portrait(0))[0].usable
    assert not any(ear.usable for ear in model.detect(covered))


def test_a_crop_a_close_up_and_a_large_photo_name_the_same_person(gallery, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    large = scene((4000, 3000), (2, 2600, 900, 600))
    large.rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    for photo in (
        ear_photo(2, 3),
        ear_photo(2, 3).convert("L"),
        portrait(2),
        tmp_path / "phone.jpg",
    ):
        result = gallery.identify(photo)
        assert result.candidates[0].subject == "chidi"
    left, top, right, bottom = result.box.corners
    assert 2550 < left < 2750 < 2900 < right < 3100 and 850 < top < 1050 < 1350 < bottom < 1550
    reduced, full = gallery.model.embed([tmp_path / "phone.jpg", large])
    assert reduced @ full > 0.97  # each has its own rounding, in 8 bits


def test_a_photo_with_no_ear_is_never_a_template(empty):
    page = Image.new("RGB", (600, 400), "white")
    ImageDraw.Draw(page).text((40, 150), "Invoice 2041", "black", font_size=70)
    noise = np.random.default_rng(0).integers(0, 256, (300, 200, 3), np.uint8)
    for photo in (
        page,
        noise,
        Image.linear_gradient("L"),
        Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), 50),
    ):
        for cropped in (False, True):
            with pytest.raises(NoEarError):
                empty.enroll("ada", photo, cropped=cropped)
    assert empty.people == 0


def test_two_people_are_not_enrolled_as_one_by_chance(empty):
    pair = scene((1200, 700), (0, 60, 200, 240), (1, 950, 230, 200))
    with pytest.raises(PhotoError, match="several"):
        empty.enroll("ada", pair)
    assert empty.enroll("ada", pair, force=True)[0].box.x < 300


def test_the_detect_command(tmp_path):
    portrait(0).save(tmp_path / "a.png")
    scene((300, 200)).save(tmp_path / "a.jpg")
    finished = run("detect", "a.png", "a.jpg", "--json", "--save", ".", cwd=tmp_path)
    found, none = records(finished)
    assert (finished.returncode, none) == (1, {"photo": "a.jpg", "ears": []})
    [ear] = found["ears"]
    assert list(ear) == ["box", "score", "side", "turn", "usable", "landmarks", "frame", "shown"]
    assert {path.name for path in tmp_path.glob("*ears*")} == {"a-ears.jpg", "a-ears-2.jpg"}


def test_an_ear_that_is_mostly_hidden_or_in_the_dark_is_refused_with_advice(model):
    [ear] = model.detect(portrait(0))
    with pytest.raises(NoEarError, match="add light"):
        model.embed(Image.effect_noise((320, 240), 40).point(lambda level: level // 12))
    assert "too little of the ear" in str(model.ear_at(portrait(0), replace(ear, shown=0.2)))
