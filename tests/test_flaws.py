"""Photos that share a flaw do not become one person, with a grid or without."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw, ImageFilter
from support import ear_photo, portrait, random_templates

from earmark import Box, Model, NoEarError, compare
from earmark.evaluation.flaws import FLAWS, close_up
from earmark.evaluation.searches import Sample, gallery_of, search
from earmark.gallery.people import admission
from earmark.recognition.calibration import Calibration, Strangers
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear
from earmark.recognition.people import PeopleInMemory
from earmark.recognition.quality import Quality
from earmark.recognition.templates import Template, quantise

FAINT_FLAWS = ("glare", "white oval")  # which are not refused outright
# The vector of this embedder is a thumbnail, so a shared flaw is all that it would see.
THUMBNAIL = """
<ir_version: 9, opset_import: ["" : 18]>
thumbnail (uint8[n, 48, 32, 3] crops) => (float[n, 4608] vectors) {
    floats = Cast<to = 1>(crops)
    flat = Flatten(floats)
    axis = Constant<value_ints = [1]>()
    mean = ReduceMean(flat, axis)
    centred = Sub(flat, mean)
    vectors = LpNormalization(centred)
}
"""


@pytest.fixture(scope="module")
def gridless(model):
    graph = onnx.parser.parse_model(THUMBNAIL).SerializeToString()
    parts = {"height": 48, "width": 32, "dimensions": 4608, "weights": b"", "grid": None}
    return Model(
        replace(model.bundle, embedder=graph, calibration=Calibration(0, 0.1), **parts).pack()
    )


@pytest.fixture(scope="module")
def close_ups(model):
    photos = [ear_photo(person) for person in range(24)]
    return [close_up(photo, ear.box) for photo, ear in zip(photos, model.ears(photos), strict=True)]


@pytest.mark.parametrize("flaw", ["white oval", "ring", "pixelated"])
def test_strangers_are_not_named_by_a_flaw_that_a_few_members_share(flaw, model, close_ups):
    photos = close_ups[:10] + [FLAWS[flaw](photo) for photo in close_ups[10:]]
    samples = [
        Sample(str(person), getattr(ear, "template", None))
        for person, ear in enumerate(model.try_ears(photos))
    ]
    assert sum(own.template is not None for own in samples[10:]) > 6
    decisions = search(model.matcher, samples[13:], gallery_of(samples[:13]))
    assert not any(decision.subject for decision in decisions)


def test_people_from_another_camera_cannot_lower_the_bar_for_a_lone_member(model, close_ups):
    member, stranger, other = (ear.template for ear in model.ears(close_ups[:3]))
    stranger = stranger._replace(grid=member.grid)  # so that the views are wholly comparable
    rows = quantise(random_templates(30) - 0.02 * stranger.vector / 127)
    crowd = {str(place): [other._replace(vector=row)] for place, row in enumerate(rows)}
    people, usual = PeopleInMemory(crowd | {"ada": [member]}), model.bundle.grid.calibration
    least = Strangers(usual.level, usual.spread).threshold(0.002)
    assert model.matcher.verify([stranger], "ada", people, 0.001).threshold > least
    assert model.matcher.identify([[stranger]], people, 0.01)[0].threshold > least


def test_a_member_is_an_outsider_even_if_the_rivals_are_no_more_like_each_other(model, close_ups):
    member, stranger, other = (ear.template for ear in model.ears(close_ups[:3]))
    stranger = stranger._replace(grid=member.grid)
    usual, shared = model.bundle.grid.calibration, member.vector / np.linalg.norm(member.vector)

    rows = quantise(0.15 * shared + random_templates(30))
    crowd = {str(place): [other._replace(vector=row)] for place, row in enumerate(rows)}
    people = PeopleInMemory(crowd | {"ada": [member]})
    needed = model.matcher.verify([stranger], "ada", people, 0.001).threshold
    assert needed > Strangers(usual.level, usual.spread).threshold(0.001)


def test_a_flawed_probe_cannot_lower_the_bar_for_an_outsider(model, close_ups):
    member, other, poor = model.ears([*close_ups[:2], FLAWS["white oval"](close_ups[2])])
    rows = quantise(random_templates(30) - 0.1 * poor.vector)
    crowd = {str(place): [other.template._replace(vector=row)] for place, row in enumerate(rows)}
    people, usual = (
        PeopleInMemory(crowd | {"ada": [member.template]}),
        model.bundle.grid.calibration,
    )
    assert model.matcher.comparability(poor.template, [member.template]) == 0
    needed = model.matcher.verify([poor.template], "ada", people, 0.001).threshold
    assert needed > Strangers(usual.level - usual.spread, usual.spread).threshold(0.0011)


@pytest.mark.parametrize("flaw", ["pixelated", "posterised"])
def test_a_photo_whose_detail_is_lost_is_not_enrolled(flaw, model, close_ups):
    plain, spoilt = model.ears([close_ups[0], FLAWS[flaw](close_ups[0])])
    assert admission.flaw(plain, ()) is None
    assert "detail is lost" in str(admission.flaw(spoilt, ()))
    assert admission.flaw(spoilt, [admission.Refusal.BLURRED, admission.Refusal.DOUBTFUL]) is None


def test_a_mosaic_is_less_clear_than_its_photo(model, close_ups):
    plain, mosaic = (
        model.describer.crop(FLAWS[own](close_ups[0])) for own in ("none", "pixelated")
    )
    clear, coarse = (
        Quality(plain.ear, own.pixels, plain.sharpness).clearness for own in (plain, mosaic)
    )
    assert coarse < 0.85 * clear


@pytest.mark.parametrize("name", ["bundled", "open"])
def test_most_negatives_are_refused(name, close_ups):
    ears = Model.load(name).try_ears(map(FLAWS["negative"], close_ups[:12]))
    assert sum(isinstance(ear, NoEarError) for ear in ears) >= 10


@pytest.mark.parametrize("cropped", [False, True])
def test_a_model_with_no_grid_turns_an_ear_upright(gridless, cropped):
    photo = ear_photo(0) if cropped else portrait(0)
    turned = [photo.rotate(angle, expand=True) for angle in (90, 180)]
    sideways, upside_down = gridless.embed(turned, cropped=cropped)
    assert sideways @ upside_down > 0.95


def test_a_model_with_no_grid_asks_more_of_a_flawed_photo(gridless, close_ups):
    ears = gridless.ears([*close_ups[:4], *(FLAWS[own](close_ups[0]) for own in FAINT_FLAWS)])
    samples = [Sample(str(place), ear.template) for place, ear in enumerate(ears)]
    clean, *flawed = search(gridless.matcher, [samples[0], *samples[4:]], gallery_of(samples[1:2]))
    assert clean.threshold < min(own.threshold for own in flawed)
    glaring = [FLAWS["glare"](photo) for photo in close_ups[:2]]
    pairs = close_ups[:2], (close_ups[0], glaring[1]), glaring
    neither, one, both = (compare(*own, model=gridless).threshold for own in pairs)
    assert max(neither, one) + 0.05 < both


def test_a_model_with_no_grid_asks_more_of_two_shaken_photos(gridless, close_ups):
    shaken = [photo.filter(ImageFilter.BoxBlur((0, 12))) for photo in close_ups[:2]]
    steady, both = (compare(*own, model=gridless).threshold for own in (close_ups[:2], shaken))
    assert both > steady + 0.1


def test_only_a_model_with_no_grid_asks_more_of_a_slightly_blurred_photo():
    sharp = Ear("", Box(0, 0, 100, 160), True, 0.53, np.ones(4, np.float32), b"", steadiness=0.35)
    matcher = Matcher(Calibration(0, 0.1))
    people = PeopleInMemory({"ada": [sharp.template]})

    def needed(ear):
        return matcher.verify([ear.template], "ada", people, 0.001).threshold

    for soft in (replace(sharp, sharpness=0.42), replace(sharp, steadiness=0.29)):
        assert needed(soft) > needed(sharp) + 0.05 and not soft.shaken
        assert needed(replace(soft, grid=b"cells")) == needed(sharp)


def test_with_no_grid_few_strangers_pass_for_a_lone_member_from_their_camera():
    rng = np.random.default_rng(0)
    crowd, studio = rng.standard_normal((2, 1000, 64))
    studio += 0.37 * rng.standard_normal(64)  # what its photos share: about a spread
    matcher = Matcher(Calibration(0, 0.125))
    member, *strangers = map(Template, quantise(studio))
    others = {str(place): [Template(row)] for place, row in enumerate(quantise(crowd[:99]))}
    people = PeopleInMemory(others | {"member": [member]})
    claims = [matcher.verify([own], "member", people, 0.01).subject for own in strangers]
    assert claims.count("member") <= 15
    assert matcher.identify([[member]], people, 0.01)[0].subject == "member"


def test_a_model_with_no_locator_still_checks_that_a_crop_is_an_ear(gridless):
    crops_only = Model(replace(gridless.bundle, locator=None).pack())
    page = Image.new("RGB", (300, 400), "white")
    ImageDraw.Draw(page).text((20, 150), "Invoice", "black", font_size=70)
    noise = np.random.default_rng(0).integers(0, 256, (300, 200, 3), np.uint8)
    assert crops_only.embed(ear_photo(0)).shape == (1, 4608)
    for photo in (page, noise):
        with pytest.raises(NoEarError):
            crops_only.embed(photo, cropped=True)
