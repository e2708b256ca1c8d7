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
from support import ear_photo

from earmark import Model, ModelError


def test_one_unit_row_per_photo_whatever_the_batch(model):
    photos = [ear_photo(person % 3, person) for person in range(19)]
    templates = model.embed(photos)
    assert (templates.shape, templates.dtype) == ((19, 256), np.float32)
    np.testing.assert_allclose(np.linalg.norm(templates, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(model.embed(photos[18]), templates[18:], atol=1e-5)
    assert model.embed([]).shape == (0, 256)


def test_a_mirrored_ear_has_the_same_template(model):
    ear, mirrored = model.embed([ear_photo(0), ImageOps.mirror(ear_photo(0))])
    assert ear @ mirrored > 0.9999


def test_the_card_gives_data_base_weights_terms_and_accuracy(model):
    for fact in ("EarVN1.0", "Hoang", "efficientnet_b0.ra_in1k", "non-commercial", "AMI", "Rank-1"):
        assert fact in model.card


def test_a_damaged_or_later_model_is_refused(model):
    later = io.BytesIO()
    with zipfile.ZipFile(later, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 2}))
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
