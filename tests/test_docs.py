"""The manual's examples run as they are written, and its links lead somewhere."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from servers import funded_key
from support import ROOT, ear_photo, example, shell


@pytest.fixture
def desk(tmp_path):
    for photo, name in enumerate(["ada-1", "ada-2", "visitor"]):
        ear_photo(0, photo).save(tmp_path / f"{name}.jpg")
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples(desk, page):
    printed = subprocess.check_output([sys.executable, "-c", example(page, "python")], cwd=desk)
    assert printed.startswith(b"ada\n")


def test_the_readmes_commands(desk, people):
    (desk / "people").symlink_to(people)
    _, commands = example("README.md", "sh", 1).split("\n", 1)  # the first line installs
    assert b"visitor.jpg: ada" in shell(commands, desk)


def test_the_tutorial_for_a_site(desk, monkeypatch):
    for person, name in enumerate(["ada", "bao"]):
        for folder, photo in [("enrolment", 0), ("door", 3)]:
            (desk / folder / name).mkdir(parents=True)
            ear_photo(person, photo).save(desk / folder / name / "photo.jpg")
    monkeypatch.setenv("HOME", str(desk))
    steps = "".join(example("docs/tutorial-site.md", "sh", number) for number in range(1, 6))
    printed = shell(steps.replace("/mnt/second", "second"), desk)
    assert b"visitor.jpg: ada" in printed and b"Wrote and verified" in printed


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_http_example(desk, client):
    script = example("docs/http.md", "sh", 1).replace(":8000", f":{client.base_url.port}")
    assert json.loads(shell(script, desk))["subject"] == "ada"


def test_the_networks_example(capsys):
    exec(example("docs/papers.md", "python"), {})
    assert capsys.readouterr().out.count("[2, 100]") == 2


def test_the_chain_walk_through(desk, anvil):
    (desk / "chain-key").write_text(f"0x{funded_key(anvil)}\n")
    script = example("docs/chain.md", "sh").replace("http://127.0.0.1:8545", anvil.url)
    assert b"Valid. Signed and anchored" in shell(script, desk)


def test_links():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), page
