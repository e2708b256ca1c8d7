from dataclasses import replace

import pytest
from clinics import filled
from hypothesis import settings
from servers import funded_key, serving, start_anvil
from support import ear_photo, random_templates

import earmark
from benchmarks.stand_in import StandIn
from earmark.ledger.node import Node

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

NAMES = ["ada", "bao", "chidi", "dana", "emre", "farah", "goran", "hana"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the user's own keys or gallery."""
    monkeypatch.setenv("EARMARK_HOME", str(tmp_path / "home"))
    for name in ("GALLERY", "RPC", "CHAIN_KEY", "PASSPHRASE", "API_KEY"):
        monkeypatch.delenv(f"EARMARK_{name}", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def model():
    return earmark.Model.load()


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Eight rendered people with three photos each. Read only."""
    folder = tmp_path_factory.mktemp("people")
    for person, name in enumerate(NAMES):
        (folder / name).mkdir()
        for photo in range(3):
            ear_photo(person, photo).save(folder / name / f"{photo}.png")
    return folder


@pytest.fixture(scope="session")
def visitors(tmp_path_factory):
    """A fourth photo of each of those people, and one of a stranger."""
    folder = tmp_path_factory.mktemp("visitors")
    for person, name in enumerate([*NAMES, "stranger"]):
        ear_photo(person, 3).save(folder / f"{name}.png")
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture(scope="session")
def drawn_templates(people, model):
    photos = sorted(people.glob("*/*.png"))
    return [photo.parent.name for photo in photos], model.embed(photos)


@pytest.fixture(scope="session")
def weightless(model):
    """The bundled model without its networks, for tests that enrol templates and copy files."""
    return earmark.Model(
        replace(
            model.bundle,
            embedder=b"",
            weights=b"",
            locator=None,
            trained_on=[],
            validated_on=[],
            card="",
        ).pack()
    )


@pytest.fixture
def small(tmp_path, weightless, monkeypatch):
    """People p0 to p7, with three random templates each at log positions 1 to 24."""
    with earmark.Gallery.create(tmp_path / "small", model=weightless) as gallery:
        gallery.enroll_templates([f"p{row // 3}" for row in range(24)], random_templates(24))
        monkeypatch.setenv("EARMARK_GALLERY", gallery.location)
        yield gallery


@pytest.fixture(scope="session")
def versions():
    """Two stand-in models with grids, sides and crops."""
    return StandIn.version(1), StandIn.version(2)


@pytest.fixture
def stand_in(versions, monkeypatch):
    monkeypatch.setattr("earmark.gallery.people.pinned.Model", StandIn)
    return versions[0]


@pytest.fixture
def clinic(tmp_path, stand_in, monkeypatch):
    """People p0 to p7, with three photos each at log positions 1 to 24, grids and crops."""
    with filled(earmark.Gallery.create(tmp_path / "clinic", model=stand_in)) as gallery:
        monkeypatch.setenv("EARMARK_GALLERY", gallery.location)
        yield gallery


@pytest.fixture
def quick_passphrases(monkeypatch):
    monkeypatch.setattr("earmark.gallery.log.backup.SCRYPT_COST", 2**4)


@pytest.fixture(scope="session")
def anvil_url():
    with start_anvil() as url:
        yield url


@pytest.fixture
def anvil(anvil_url):
    """A real EVM node on loopback, which mines each transaction at once."""
    node = Node(anvil_url)
    node.url = anvil_url
    yield node
    node.ask("anvil_dropAllTransactions")
    node.ask("evm_setAutomine", True)


@pytest.fixture
def anchored(small, anvil, monkeypatch):
    monkeypatch.setattr("earmark.gallery.anchor.pusher.BATCH_SECONDS", 0.02)
    small.chain.deploy(anvil.url, key=funded_key(anvil))
    return small


@pytest.fixture
def empty(tmp_path):
    with earmark.Gallery.open(tmp_path / "gallery", create=True) as gallery:
        yield gallery


@pytest.fixture
def gallery(empty, drawn_templates, monkeypatch):
    """The eight people at log positions 1 to 24, in the gallery that commands use by default."""
    empty.enroll_templates(*drawn_templates)
    monkeypatch.setenv("EARMARK_GALLERY", empty.location)
    return empty


@pytest.fixture
def door(empty, monkeypatch):
    """Ada and Bao, who have clips, enrolled from two photos each."""
    for person, name in enumerate(NAMES[:2]):
        empty.enroll(name, [ear_photo(person, photo) for photo in range(2)], force=True)
    monkeypatch.setenv("EARMARK_GALLERY", empty.location)
    return empty


@pytest.fixture
def client(gallery, tmp_path):
    """An admin's client of the running service."""
    with serving(tmp_path / "service.log", forked=True) as client:
        yield client
