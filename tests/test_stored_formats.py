"""What a release stored must open in every later one. Never regenerate these archives.

Each has keys made for it alone, and a model without networks. format-1.zip has random templates.
format-2.zip has every kind of event, and the stand-in model's photos with tiny grids and crops.
"""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, copies, database, files_below, random_templates, reopened, sql

from earmark import Gallery, GalleryError, check_proof
from earmark.gallery.index import index
from earmark.gallery.storage.sealing import Entry
from earmark.gallery.trust.home import Home
from earmark.ledger.events import pack
from earmark.ledger.merkle import leaf_hash

sources = pytest.mark.parametrize("source", ["store", "replica", "backup"])


def opened(version, passphrase, source, folder):
    shutil.unpack_archive(ROOT / f"tests/data/format-{version}.zip", folder)
    if source == "backup":
        return Gallery.restore(folder / "backup", passphrase, home=folder / "new")
    gallery = Gallery.attach(folder / "gallery")
    if source == "replica":
        shutil.rmtree(folder / "gallery")
    return gallery


@sources
def test_format_1(tmp_path, source):
    gallery = opened(1, "format one", source, tmp_path)
    assert gallery.subjects() == {"Zoë": 2, "李": 1}
    assert len(gallery.repairs()) == (source == "replica")
    found = gallery.search(random_templates(4))
    assert [result.subject for result in found[2:]] == [None, "李"]
    assert [caller.name for caller in gallery.api_keys.by_hash().values()] == ["door"]
    proven = check_proof((tmp_path / "receipt.json").read_bytes(), key=gallery.public_key)
    assert (proven.events[0]["subject"], proven.events[0]["consent"]) == ("leaver", "form 1")
    assert not gallery.keeps_crops and gallery.checkpoint.size == gallery.audit().events
    first, second = gallery.show("Zoë").photos
    gallery.erase("Zoë", photo=first.id)
    gallery.merge("李", gallery.rename("Zoë", "Zoe").subject, force=True)
    database(gallery).unlink()
    assert second in gallery.show("Zoe").photos
    assert gallery.erase("Zoe").templates == 2 and gallery.audit()


def test_format_1_is_audited_as_it_is_and_migrated_when_first_used(tmp_path, home):
    shutil.unpack_archive(ROOT / "tests/data/format-1.zip", tmp_path)
    [folder] = (home / "galleries").iterdir()
    trust = Home().trust(folder.name).load()
    trust.save_settings(replace(trust.settings, places=[str(tmp_path / "gallery")]))
    Home().bind(trust)
    gallery, before = Gallery.open(tmp_path / "gallery"), files_below(tmp_path)
    found = gallery.audit()
    assert found and files_below(tmp_path) == before
    assert gallery.people == 2 and gallery.audit() == found and not gallery.repairs()
    assert [sql(copy, "PRAGMA user_version") for copy in copies(gallery)] == [[(2,)]] * 2


@sources
def test_format_2(tmp_path, source):
    gallery = opened(2, "format two", source, tmp_path)
    assert gallery.subjects() == {"s-17": 3, "李": 1} and gallery.show("李").expired
    assert len(gallery.repairs()) == (source == "replica") and gallery.keeps_crops
    record, held = gallery.show("s-17"), gallery.export("s-17")
    assert (record.name, record.consent, record.details) == ("Zoë Ng", "form 1", {"ward": "3B"})
    assert [(own.id, own.side) for own in record.photos] == [(1, "left"), (2, "right"), (3, "left")]
    assert [crop[:3] for crop in held.crops.values()] == [b"z/0", b"z/1", b"z/2"]
    template = held.record["photos"][1]["template"]
    assert template["grid"] and gallery.search(np.array(template["vector"]))[0].subject == "s-17"
    assert len({event["kind"] for event in gallery.events()}) == 8
    proven = check_proof((tmp_path / "receipt.json").read_bytes(), key=gallery.public_key)
    assert [event["kind"] for event in proven.events] == ["enroll", "erase"]
    assert gallery.erase("s-17").templates == 3 and gallery.audit()


@pytest.mark.parametrize("mark", ["header", "index", "event"])
def test_a_later_format_is_refused_and_left_as_it_is(small, home, monkeypatch, mark):
    if mark == "header":
        for copy in copies(small):
            sql(copy, "PRAGMA user_version = 3")
    elif mark == "index":
        monkeypatch.setattr(index, "VERSION", 1)  # so the stored one is the next
    else:
        statement, keys = pack([bytes(16), bytes(8), b"something new"]), small._log.trust.keys
        entry, tree = Entry(25, leaf_hash(statement), statement, b""), small._log.trust.tree
        sql(database(small), "INSERT INTO events VALUES (?, ?, ?)", *keys.sealer.seal_entry(entry))
        note = keys.sign(tree.extended([entry.leaf]))
        sql(database(small), "UPDATE parts SET content = ? WHERE name = 'checkpoint'", note)
    before = files_below(small.location, home)
    for use in (Gallery.subjects, Gallery.rekey, lambda gallery: gallery.audit(repair=True)):
        with pytest.raises(GalleryError, match="later release"):
            use(reopened(small))
    assert files_below(small.location, home) == before


@pytest.mark.parametrize("copy", [0, 1])
def test_one_copy_that_claims_a_later_format_stops_nothing_and_is_kept(small, copy):
    sql(file := copies(small)[copy], "PRAGMA user_version = 3")
    claimed = file.read_bytes()
    assert reopened(small).people == 8 and small.audit()
    assert [kept.read_bytes() for kept in file.parent.glob("set-aside-*/*")] == [claimed]
    with pytest.raises(GalleryError, match="later release"):
        Gallery.restore(next(file.parent.glob("set-aside-*/*")), "a passphrase")
