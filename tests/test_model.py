import io
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import ImageOps
from support import ear_photo, portrait

from earmark import Model, ModelError, compare


def test_one_unit_row_per_photo_whatever_the_batch(model):
    photos = [ear_photo(person, person % 3) for person in range(19)]
    templates = model.embed(photos)
    assert (templates.shape, templates.dtype) == ((19, 256), np.float32)
    np.testing.assert_allclose(np.linalg.norm(templates, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(model.embed(photos[18]), templates[18:], atol=1e-5)
    assert model.embed([]).shape == (0, 256)


def test_a_mirrored_ear_is_the_other_side_and_matches(model):
    ear, mirrored = model.ears([ear_photo(0), ImageOps.mirror(ear_photo(0))])
    assert (ear.side, mirrored.side) == ("right", "left")
    assert model.matcher.compare([ear.template], [mirrored.template]) > 0.8


def test_a_kept_crop_gives_its_photos_template_again(model):
    [ear] = model.ears(ImageOps.mirror(portrait(1)).rotate(70, expand=True))
    [again] = model.ears(ear.crop(), cropped=True)
    assert again.side == ear.side == "left" and len(ear.grid) <= 16_000 and len(ear.crop()) < 16_000
    assert model.matcher.compare([ear.template], [again.template]) > 0.85


def test_the_open_model_has_seen_no_real_photo_and_allows_commercial_use(model):
    opened = Model.load("open")
    assert not opened.bundle.trained_on and not opened.bundle.validated_on
    assert "allows commercial use" in opened.card
    assert not any(word in opened.card for word in ("EarVN", "AWE-W", "non-commercial"))
    assert compare(ear_photo(0), ear_photo(0, 1), model=opened)
    assert not compare(ear_photo(0), ear_photo(1), model=opened)
    assert len(opened.content) + len(model.content) < 40_000_000


@pytest.mark.parametrize("manifest", [b" " * 21_000_000, b"[" * 100_000], ids=["long", "nested"])
def test_a_manifest_past_its_limits_is_refused_unread(manifest):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", manifest)
    with pytest.raises(ModelError, match="manifest"):
        Model(file.getvalue())


def test_the_card_gives_data_base_weights_terms_and_accuracy(model):
    for fact in ("EarVN1.0", "Hoang", "resnet18.tv_in1k", "non-commercial", "AMI", "ethnicity"):
        assert fact in model.card


def test_a_damaged_or_later_model_is_refused(model):
    later = io.BytesIO()
    with zipfile.ZipFile(later, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 3}))
    with pytest.raises(ModelError, match="upgrade"):
        Model(later.getvalue())
    with pytest.raises(ModelError, match="damaged"):
        Model(model.content[:-99])
    with pytest.raises(ModelError, match="does not run"):
        Model(replace(model.bundle, embedder=b"no graph").pack()).embed(ear_photo(0))


def test_the_runtime_keeps_no_telemetry(tmp_path, visitors):
    (user := tmp_path / "user").mkdir()
    program = "import earmark, sys; earmark.Model.load().embed(sys.argv[1])"
    environment = {"HOME": str(user), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", program, visitors["ada"]], env=environment, check=True)
    assert list(user.iterdir()) == []  # with telemetry on, it stores a device identifier here
