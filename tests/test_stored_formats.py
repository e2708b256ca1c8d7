"""What a release stored must open in every later one. Never regenerate these archives.

format-1.zip has random templates, a model without networks, and keys made for it alone.
"""

import shutil

import pytest
from support import ROOT, random_templates

from earmark import Gallery, check_proof


@pytest.mark.parametrize("source", ["store", "replica", "backup"])
def test_format_1(tmp_path, source):
    shutil.unpack_archive(ROOT / "tests/data/format-1.zip", tmp_path)
    if source == "backup":
        gallery = Gallery.restore(tmp_path / "backup", "format one", home=tmp_path / "new")
    else:
        gallery = Gallery.attach(tmp_path / "gallery")
    if source == "replica":
        shutil.rmtree(tmp_path / "gallery")
    assert gallery.subjects() == {"Zoë": 2, "李": 1}
    assert len(gallery.repairs()) == (source == "replica")
    found = gallery.search(random_templates(4))
    assert [result.subject for result in found[2:]] == [None, "李"]
    assert [caller.name for caller in gallery.api_keys.by_hash().values()] == ["door"]
    proven = check_proof((tmp_path / "receipt.json").read_bytes(), key=gallery.public_key)
    assert (proven.events[0]["subject"], proven.events[0]["consent"]) == ("leaver", "form 1")
    assert gallery.erase("Zoë").templates == 2 and gallery.audit()
