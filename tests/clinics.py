"""Galleries of the stand-in model, whose photos are named as in b"p3/0"."""

from earmark import Gallery

PEOPLE = [f"p{number}" for number in range(8)]
PASSPHRASE = "a passphrase"


def photo(person, number):
    return f"{person}/{number}".encode()


ORIGINALS = [(person, photo(person, number)) for person in PEOPLE for number in range(3)]


def filled(gallery):
    assert all(gallery.enroll_many(ORIGINALS, consent="form 1"))
    return gallery


def named(gallery, person, number=4):
    return gallery.identify(photo(person, number)).subject


def everything(gallery):
    """Every record and crop, and who is named."""
    records = [gallery.show(subject) for subject in gallery.subjects()]
    crops = [gallery.crop(own.subject, one.id) for own in records for one in own.photos]
    for record in records:  # the time of a write differs from run to run
        record.photos[:] = [(own.id, own.side, own.crop, own.usable) for own in record.photos]
    found = gallery.identify_many([photo(person, 4) for person in PEOPLE])
    return records, crops, [own.subject for own in found], gallery.model.sha256


def writes(later_model):
    """One of each kind."""
    return {
        "enrol": lambda gallery: gallery.enroll("new", b"new/0", name="Ines", details={"a": "b"}),
        "update": lambda gallery: gallery.update("p1", consent="form 2", expires="2999-01-01"),
        "rename": lambda gallery: gallery.rename("p2", "renamed"),
        "merge": lambda gallery: gallery.merge("p3", "p4", force=True),
        "erase a photo": lambda gallery: gallery.erase("p5", photo=16),
        "erase": lambda gallery: gallery.erase("p0"),
        "rekey": Gallery.rekey,
        "upgrade": lambda gallery: gallery.upgrade(later_model),
        "delete crops": lambda gallery: gallery.set_crops(False),
    }


WRITES = list(writes(None))
