"""What enrolment refuses, chosen error rates, and fused probes."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter
from support import ear_photo, random_templates, records, reopened, run, upload

import earmark
from earmark.gallery.people.admission import flaw
from earmark.gallery.people.mismatches import mismatches
from earmark.recognition.calibration import Calibration
from earmark.recognition.detections import Detection
from earmark.recognition.matching import Matcher
from earmark.recognition.people import PeopleInMemory
from earmark.recognition.quality import LEAST_SHARPNESS, certainty
from earmark.recognition.templates import Template, quantise


def poor(reason):
    ear = ear_photo(20, 0)
    if reason == "small":
        return ear.resize((14, 20))
    return ear.filter(ImageFilter.GaussianBlur(ear.height / 32))


@pytest.mark.parametrize("reason", ["small", "blurred", "duplicate"])
def test_a_refusal_names_its_reason_and_can_be_overridden(reason, gallery, people):
    photo = people / "ada/0.png" if reason == "duplicate" else poor(reason)
    others = {"small", "blurred", "ambiguous", "duplicate"} - {reason}
    with pytest.raises(earmark.RefusedError, match=f"--allow {reason}") as refusal:
        gallery.enroll("zoe", photo, cropped=True, allow=others)
    assert refusal.value.reason == reason and gallery.people == 8
    assert gallery.enroll("zoe", photo, cropped=True, allow=reason)[0].added


@pytest.mark.parametrize("radii", [(12, 0), (0, 12)])
def test_a_shaken_photo_is_blurred_though_it_is_sharp_one_way(radii, model):
    steady = [ear_photo(person) for person in range(6)]
    shaken = model.ears((own.filter(ImageFilter.BoxBlur(radii)) for own in steady), cropped=True)
    refusals = [flaw(ear, ()) for ear in shaken if ear.sharpness > LEAST_SHARPNESS]
    assert sum(own.reason == "blurred" for own in refusals if own) > 3
    assert not any(flaw(ear, ()) for ear in model.ears(steady, cropped=True))


def test_one_ear_under_two_names_in_one_write(empty, people):
    offers = [("ada", "ada/0"), ("bao", "bao/0"), ("eve", "ada/0"), ("ada", "ada/1")]
    outcomes = empty.enroll_many([(name, people / f"{photo}.png") for name, photo in offers])
    assert "matches ada" in str(outcomes[2]) and empty.subjects() == {"ada": 2, "bao": 1}


def test_another_persons_ear_is_refused_under_a_name_but_not_their_other_one(clinic):
    clinic.enroll("ada", b"ada/0")
    with pytest.raises(earmark.RefusedError, match="--allow mismatch"):
        clinic.enroll("ada", [b"stranger/0", b"stranger/2"])  # which cannot vouch for each other
    assert clinic.enroll("ada", b"ada/1")[0].side == "right"
    assert clinic.enroll("ada", b"stranger/0", allow="mismatch")[0].added


@pytest.mark.parametrize("place", [0, 2])
def test_a_misfiled_photo_is_blamed_and_not_its_owner(clinic, place):
    offers = [("ada", b"ada/0"), ("ada", b"ada/2"), ("bao", b"bao/2")]
    offers.insert(place, ("ada", b"bao/0"))
    assert clinic.enroll_many(offers)[place].reason == "mismatch"
    assert clinic.subjects(containing="a") == {"ada": 2, "bao": 1}


def test_a_misfiled_photo_that_passes_for_the_persons_does_not_shut_out_its_owner(clinic):
    offers = [("ada", b"ada/0"), ("ada", b"bao/0"), ("bao", b"bao/2"), ("bao", b"bao/4")]
    assert "matches bao" in str(clinic.enroll_many(offers, allow="mismatch")[1])
    assert clinic.subjects(containing="a") == {"ada": 1, "bao": 2}


def test_of_one_person_under_two_names_the_first_is_enrolled(clinic):
    offers = [(name, b"ada/%d" % (2 * at)) for at, name in enumerate(["ada", "ada", "ava", "ava"])]
    clinic.enroll_many(offers)
    assert clinic.subjects(containing="a") == {"ada": 2}


def test_photos_that_fit_only_as_a_group_are_all_enrolled():
    # The first pair is too little like either of the second, and enough like their mean.
    rows = [[0.3, 0, 0.95], [0.3, 0, 0.95], [0.8, 0.6, 0], [0.8, -0.6, 0]]
    offered = {at: Template(row, side="left") for at, row in enumerate(quantise(np.array(rows)))}
    matcher = Matcher(Calibration(0.28, 0.05, allowance=0))
    assert not mismatches("ada", [], offered, PeopleInMemory({}), matcher)


def test_only_clear_views_with_one_outline_are_comparable(model):
    plain, other = ear_photo(0), ear_photo(0, 1)
    covered = other.copy()
    covered.paste("black", (0, 0, other.width, other.height // 3))
    first, *rest = (ear.template for ear in model.ears([plain, other, covered], cropped=True))
    assert model.matcher.comparability(first, rest) > 0.5
    assert model.matcher.comparability(first, rest[1:]) == 0


def test_a_doubtful_ear_on_its_side_is_not_enrolled(model):
    [ear] = model.ears(ear_photo(0), cropped=True)
    upright, lying = (
        replace(ear, certainty=certainty(Detection(ear.box, 0.7, frame=frame)))
        for frame in ([[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [-1, 0, 0]])
    )
    assert flaw(lying, ()).reason == "doubtful"
    assert not flaw(upright, ()) and not flaw(lying, ["doubtful"])


def test_of_two_peoples_photos_in_equal_numbers_none_is_trusted(clinic):
    outcomes = clinic.enroll_many([("ada", b"ada/0"), ("ada", b"bao/0")])
    assert all("different people" in str(outcome) for outcome in outcomes) and clinic.people == 8


def test_an_ear_that_would_be_named_is_a_duplicate(clinic):
    clinic.set_rates(identify=0.2)
    for photo in (b"p1/4", *(b"stranger %d/0" % number for number in range(6))):
        named = clinic.identify(photo).subject
        [outcome] = clinic.enroll_many([(photo.decode(), photo)])
        assert isinstance(outcome, earmark.RefusedError) == bool(named)


def test_a_frame_with_no_ear_does_not_fail_a_fused_probe(gallery, visitors):
    blank = Image.new("RGB", (200, 200))
    assert gallery.identify([blank, visitors["ada"]]).subject == "ada"
    with pytest.raises(earmark.NoEarError):
        gallery.verify("ada", [blank, blank])


def test_refusals_through_the_command_and_http(client, people):
    photo = people / "ada/0.png"
    refused = run("enroll", "eve", photo, "--json")
    assert refused.returncode == 2 and records(refused)[0]["reason"] == "duplicate"
    reply = client.post("/v1/subjects/eve/photos", files=upload(photo))
    assert (reply.status_code, reply.json()["reason"]) == (422, "duplicate")
    assert client.post("/v1/subjects/eve/photos?allow=duplicate", files=upload(photo)).is_success
    assert run("enroll", "fay", photo, "--allow", "duplicate").returncode == 0


def test_a_result_matches_exactly_when_its_estimate_is_within_the_rate(small):
    noise = random_templates(300, seed=5) * np.linspace(0, 4, 300)[:, None]
    for rate in (0.1, 0.01, 1e-6):
        found = small.search(random_templates(24)[:3].sum(axis=0) + noise, false_match_rate=rate)
        assert [bool(own) for own in found] == [own.false_match_rate < rate for own in found]
        assert 0 < sum(map(bool, found)) < 300


def test_a_gallerys_rates_are_logged_and_kept(gallery, visitors):
    before = gallery.identify(visitors["ada"]), gallery.verify("ada", visitors["ada"])
    assert records(run("rates", "--identify", "0,001 %", "--json")) == [
        {"identify": pytest.approx(1e-5), "verify": 0.001}
    ]
    assert gallery.identify(visitors["ada"]).threshold > before[0].threshold
    assert gallery.verify("ada", visitors["ada"]) == before[1]
    with reopened(gallery) as again:
        assert again.rates.identify == pytest.approx(1e-5) and again.audit()


@pytest.mark.parametrize("rate", ["0", "1", "0.1", "80%", "nan", "-1%", "strict"])
def test_a_rate_that_is_wrong_or_ambiguous_is_refused(rate, people):
    photo = people / "ada/0.png"
    assert run("compare", photo, photo, f"--false-match-rate={rate}").returncode == 2


def test_compare_follows_the_chosen_rate():
    photos = ear_photo(0, 0), ear_photo(0, 1).filter(ImageFilter.GaussianBlur(4)).convert("L")
    estimate = earmark.compare(*photos).false_match_rate
    assert earmark.compare(*photos, false_match_rate=estimate * 1.01)
    assert not earmark.compare(*photos, false_match_rate=estimate * 0.99)


def test_fused_photos_are_one_probe(client, gallery, tmp_path):
    photos = [tmp_path / f"{photo}.png" for photo in (3, 4, 5)]
    for photo in photos:
        ear_photo(1, int(photo.stem)).save(photo)
    fused = gallery.verify("bao", photos)
    assert fused.score > np.mean([gallery.verify("bao", photo).score for photo in photos])
    assert gallery.identify(map(Image.open, photos)).candidates[0].score == fused.score
    [command] = records(run("identify", "--fuse", "--json", *photos))
    reply = client.post("/v1/identify?fuse=true", files=upload(*photos)).json()
    assert command["subject"] == reply["subject"] == "bao"
    assert command["false_match_rate"] == reply["false_match_rate"] < 0.01
    assert records(run("verify", "bao", "--json", *photos))[0]["score"] == fused.score


def test_only_an_admin_sees_estimates_or_chooses_a_rate(client, gallery, visitors):
    desk = {"Authorization": f"Bearer {gallery.api_keys.add('desk', 'recognition')}"}
    photo, loose = upload(visitors["ada"]), "/v1/identify?false_match_rate=0.5"
    assert "false_match_rate" not in client.post("/v1/identify", files=photo, headers=desk).json()
    assert client.post(loose, files=photo, headers=desk).status_code == 403
    assert client.post(loose, files=photo).json()["subject"] == "ada"
