import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, copies, database, records, run, sql

from earmark.cli import app


def test_from_a_folder_to_a_name_with_no_set_up(people, visitors):
    enrolled = run("enroll", "--from", people)
    assert (enrolled.returncode, enrolled.stdout) == (0, "Enrolled 24 photos of 8 people.\n")
    assert "keys" in enrolled.stderr
    again = run("enroll", "--from", people)
    assert (again.stdout, again.stderr) == ("Nothing added. 24 photos were enrolled already.\n", "")
    found = run("identify", visitors["dana"])
    assert (found.returncode, found.stderr) == (0, "")
    assert found.stdout.startswith(f"{visitors['dana']}: dana (score ")


def test_identify_prints_one_object_a_photo_and_exits_with_the_highest_status(gallery, visitors):
    ada, stranger = str(visitors["ada"]), str(visitors["stranger"])
    assert run("identify", ada, stranger).returncode == 1
    finished = run("identify", ada, "./absent.jpg", stranger, "--json", "--cropped")
    member, failure, unknown = records(finished)
    assert finished.returncode == 2
    assert (
        list(member)
        == list(unknown)
        == ["photo", "subject", "box", "candidates", "false_match_rate", "side"]
    )
    assert (member["photo"], member["subject"], unknown["subject"]) == (ada, "ada", None)
    assert member["box"] == records(run("detect", ada, "--json"))[0]["ears"][0]["box"]
    assert list(member["candidates"][0]) == ["subject", "score"]
    assert failure == {"photo": "./absent.jpg", "error": "No such file or directory"}


def test_enrolment_goes_on_past_bad_photos(tmp_path, people):
    shutil.copytree(people / "ada", tmp_path / "lists/ada")
    (tmp_path / "lists/cut.png").write_bytes((people / "ada/0.png").read_bytes()[:999])
    rows = ["subject;photo", "Zoë;ada\\0.png", "bao;cut.png", ";ada/1.png", "Zoë;ada/2.png"]
    (tmp_path / "lists/staff.csv").write_text("\n".join(rows), encoding="utf-8-sig")
    finished = run("enroll", "--from", "lists/staff.csv", "--gallery", "g", "--json", cwd=tmp_path)
    assert finished.returncode == 2
    assert [record.get("added") for record in records(finished)] == [True, None, None, True]
    assert len(re.findall(r"^error: .*cut\.png: .*truncated.*$", finished.stderr, re.M)) == 1
    listed = run("list", "--gallery", tmp_path / "g", "--json")
    assert records(listed) == [{"subject": "Zoë", "templates": 2}]


def test_verify_compare_and_erase(gallery, visitors, people):
    ada, bao = visitors["ada"], visitors["bao"]
    for arguments, status in [
        (["verify", "ada", ada], 0),
        (["verify", "ada", bao], 1),
        (["compare", ada, people / "ada/0.png"], 0),
        (["compare", ada, bao], 1),
    ]:
        finished = run(*arguments, "--json")
        assert (finished.returncode, records(finished)[0]["match"]) == (status, status == 0)
    assert list(records(run("verify", "ada", "absent.jpg", "--json"))[0]) == ["photo", "error"]
    assert run("erase", "ada").stdout == "Erased ada and 3 templates, in event 25.\n"
    assert run("verify", "ada", ada).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["enroll"], "SUBJECT PHOTO"),
        (["enroll", "ada"], "SUBJECT PHOTO"),
        (["enroll", " ", "a.jpg"], "empty"),
        (["enroll", "--from", "absent"], "no such folder"),
        (["identify", "a.jpg"], "no gallery"),
        (["init", "--model", ROOT / "README.md"], "not an Earmark model"),
        (["evaluate", "absent"], "no such folder"),
    ],
)
def test_bad_input_gets_one_line_and_creates_nothing(arguments, cause, home):
    finished = run(*arguments)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert re.fullmatch(f"error: .*{cause}.*\n", finished.stderr)
    assert not home.exists()


def test_damage_is_named_then_repaired_or_refused(gallery, visitors):
    attack = "UPDATE events SET sealed = randomblob(99) WHERE position IN (4, 9)"
    before = run("identify", visitors["ada"])
    sql(database(gallery), attack)
    audit = run("audit", "--json")
    [damage] = records(audit)[0]["damage"]
    assert (audit.returncode, damage["copy"], damage["detail"][-4:]) == (3, "store", "4, 9")
    assert [run(*command).returncode for command in (["audit", "--repair"], ["audit"])] == [0, 0]

    sql(database(gallery), attack)
    after = run("identify", visitors["ada"])
    assert (after.returncode, after.stdout) == (0, before.stdout)
    assert after.stderr.startswith("Repaired the gallery.")

    for copy in copies(gallery):
        sql(copy, attack)
    refused = run("identify", visitors["ada"])
    assert (refused.returncode, refused.stdout) == (3, "") and "earmark restore" in refused.stderr


def test_users_text_stays_text(visitors):
    assert run("enroll", "[red]李[/] :x:", visitors["ada"]).returncode == 0
    assert "[red]李[/] :x:" in run("list").stdout
    assert "\\x1b]0;title" in run("identify", "\x1b]0;title").stderr


def test_the_demo_names_rendered_people_and_leaves_nothing_behind(home):
    finished = run("demo")
    assert finished.returncode == 0
    assert "rendered" in finished.stdout and "repaired it" in finished.stdout
    assert re.findall(r"^  (right|wrong|missed) ", finished.stdout, re.M) == ["right"] * 8
    assert not home.exists()


def test_the_demo_takes_a_folder(people):
    finished = run("demo", people)
    assert finished.returncode == 0
    assert "Synthetic" not in finished.stdout and "chidi -> chidi" in finished.stdout


def test_without_pytorch_recognition_works_and_training_says_what_to_install(gallery, visitors):
    def without_torch(*arguments):
        program = "import sys; sys.modules['torch'] = None; from earmark.cli import main; main()"
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    assert without_torch("identify", visitors["ada"]).returncode == 0
    refused = without_torch("train", "data", "--out", "run")
    assert refused.returncode == 2
    assert re.fullmatch(r'error: .*pip install ".\[train\]"\n', refused.stderr)


def test_identify_imports_nothing_slow_that_it_does_not_need(gallery, visitors):
    finished = run("identify", visitors["ada"], env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\w+)$", finished.stderr, re.M))
    assert "onnxruntime" in imported
    assert not imported & {"pydantic", "matplotlib", "rich", "ssl", "cv2", "scipy", "torch"}


def test_every_command_and_option_is_documented():
    manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    experiments = re.findall(r"[|,] `([\w-]+)`", (ROOT / "docs/papers.md").read_text("utf-8"))
    manual += "".join(f"`reproduce {name}`" for name in experiments)
    waiting = [(name, app.get_command(None, name)) for name in app.list_commands(None)]
    for name, command in waiting:
        assert f"`{name}" in manual
        options = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        assert [flag for flag in options if flag not in manual] == []
        waiting += [(f"{name} {own}", sub) for own, sub in getattr(command, "commands", {}).items()]
