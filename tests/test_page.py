"""The web page in headless Chromium, with a fake camera that shows a drawn ear.

Set EARMARK_SCREENSHOTS to a folder to see it.
"""

import mimetypes
import os
import re
import shutil
import zipfile
from contextlib import contextmanager

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from servers import funded_key
from starlette.testclient import TestClient
from support import copies, database, eventually, jpeg, portrait, program, sql, turning

from earmark import check_proof
from earmark.service.app import create_app
from earmark.service.state import Options, Service

NAME = "<img src=x onerror=alert(1)> O'Neil/=1+1"
expect.set_options(timeout=20_000)


@contextmanager
def browsing(client, tmp_path, frame, **options):
    frame.save(camera := tmp_path / "camera.mjpeg", "JPEG", quality=95)
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        page = browser.new_page(permissions=["camera"], **options)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on(
            "request",
            lambda request: (
                client.url in request.url
                or request.url.startswith("data:")
                or faults.append(request)
            ),
        )
        page.goto(client.url)
        yield page
        assert faults == []


def sign_in(page, key="test key"):
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(key)
    page.keyboard.press("Enter")


def press(page, name, role="button"):
    """By keyboard alone: tab to a control, and use it."""
    control = page.get_by_role(role, name=name).first
    expect(control).to_be_visible()
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Space" if role == "checkbox" else "Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"{name} cannot be reached by keyboard")


def sees(page, text, screenshot=None):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if screenshot and (folder := os.environ.get("EARMARK_SCREENSHOTS")):
        page.screenshot(
            path=f"{folder}/{screenshot}-{page.viewport_size['width']}.png", full_page=True
        )


@pytest.mark.parametrize(
    ("width", "height", "name"), [(1120, 720, "Inês Duarte"), (360, 740, NAME)]
)
def test_a_visit_from_enrolment_to_erasure(client, gallery, tmp_path, width, height, name):
    viewport = {"width": width, "height": height}
    with browsing(client, tmp_path, portrait(8), viewport=viewport) as page:
        sign_in(page)
        press(page, "Start camera")
        sees(page, "The ear is clear.")
        expect(page.locator("#boxes rect")).to_have_count(1)
        press(page, "Recognise")
        sees(page, "Not recognised")

        press(page, "Enrol", "link")
        page.locator("#name").fill(name)
        press(page, "Take photo")
        sees(page, "Good")
        press(page, "Enrol")
        assert gallery.people == 8  # not without consent
        press(page, "This person agrees", "checkbox")
        sees(page, "Good", "enrol")
        press(page, "Enrol")
        sees(page, f"Enrolled {name}")
        press(page, "Recognise", "link")
        press(page, "Recognise")
        sees(page, f"This is {name}", "recognise")

        press(page, "People", "link")
        sees(page, "chidi", "people")
        page.get_by_label("Search").fill(name[-6:].upper())
        expect(page.locator("#roster li")).to_have_count(1)
        press(page, f"Open {name}")
        with page.expect_download() as enrolment:
            press(page, "Enrolment receipt")
        press(page, "All people")
        press(page, f"Erase {name}")
        sees(page, f"Erase {name}?", "erase")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        sees(page, f"Erased {name}")
        page.reload()  # the receipt outlasts this
        with page.expect_download() as erasure:
            press(page, "Download the receipt")
        for receipt, kind in [(enrolment, "enroll"), (erasure, "erase")]:
            events = check_proof(receipt.value.path().read_bytes(), key=gallery.public_key).events
            assert (events[0]["subject"], events[-1]["kind"]) == (name, kind)
            assert "picture of their ear is kept" in events[0]["consent"]
            assert receipt.value.suggested_filename.endswith(f"-{events[-1]['event']}.json")

        sql(database(gallery), "DELETE FROM events WHERE position = 5")
        press(page, "Integrity", "link")
        sees(page, "Damage was repaired")
        sees(page, "altered, missing or put back: 5", "integrity")


def test_dropped_files_and_advice(client, gallery, visitors, tmp_path):
    Image.new("RGB", (300, 200), "teal").save(wall := tmp_path / "wall.png")
    drop = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""

    def as_blurred(route):
        """The page has no opinion of its own, so it must show the server's."""
        verdict = {"usable": False, "advice": "the ear is blurred, or use --allow blurred"}
        route.fulfill(json=route.fetch().json() | verdict)

    with browsing(client, tmp_path, portrait(8)) as page:
        page.route("**/v1/quality?*", as_blurred)
        sign_in(page)
        press(page, "Enrol", "link")
        press(page, "Start camera")
        sees(page, "The ear is blurred.")
        press(page, "Take photo")
        expect(page.locator("#shots li")).to_contain_text("The ear is blurred.")
        press(page, "Remove Camera photo 1")
        press(page, "Stop camera")
        page.unroute_all(behavior="wait")
        page.locator("#files").set_input_files([wall, visitors["ada"]])
        sees(page, "No ear was found")
        page.locator("#name").fill("ÁDA")
        press(page, "This person agrees", "checkbox")
        press(page, "Enrol")
        sees(page, "ada is enrolled already")
        press(page, "Add photos")
        sees(page, "With 1 new photo")

        press(page, "Recognise", "link")
        page.get_by_label("Name to check").fill("ada")
        page.evaluate(drop, ["bao.png", list(visitors["bao"].read_bytes())])
        sees(page, "Not confirmed as ada")


def held_back(page, pattern):
    """Requests that wait until they are let go."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def let_go(page, pattern, held):
    for route in held:
        route.continue_()
    page.unroute(pattern)


def agree_and_enrol(page, name):
    page.locator("#name").fill(name)
    page.get_by_role("checkbox", name="This person agrees").check()
    page.get_by_role("button", name="Enrol", exact=True).click()


def test_nothing_passes_from_one_person_to_the_next(client, gallery, visitors, tmp_path):
    with browsing(client, tmp_path, portrait(8), viewport={"width": 360, "height": 640}) as page:
        sign_in(page)
        held = held_back(page, "**/v1/identify")
        for name in ("ada", "bao"):  # the second is chosen while the first is on its way
            page.locator("#files").set_input_files(visitors[name])
        sees(page, "Waiting for the server")
        let_go(page, "**/v1/identify", held)
        sees(page, "This is ada")
        sees(page, "This is bao")
        press(page, "Start camera")
        expect(page.get_by_text("This is ada")).to_have_count(0)
        sees(page, "The ear is clear.")
        page.evaluate("document.querySelector('video').srcObject.getTracks()[0].onended()")
        sees(page, "The camera was disconnected")

        press(page, "Enrol", "link")
        expect(page.locator("main")).to_be_focused()
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Start camera")).to_be_focused()
        for leave in (lambda: press(page, "Clear"), lambda: press(page, "People", "link")):
            page.locator("#name").fill("ines")
            page.locator("#consent").check()
            page.evaluate("scrollTo(0, 0)")
            page.locator("#files").set_input_files(visitors["stranger"])
            expect(page.locator("#shots li")).to_be_in_viewport()
            leave()
            expect(page.locator("#shots li")).to_have_count(0)
            expect(page.locator("#consent")).not_to_be_checked()
            expect(page.locator("#name")).to_have_value("")

        press(page, "Enrol", "link")
        page.evaluate(SLOW_CAMERA)
        press(page, "Start camera")
        press(page, "People", "link")
        sees(page, "chidi")
        assert page.evaluate("allowCamera()") == "ended"


# The browser's answer comes only after the camera's screen was left.
SLOW_CAMERA = """() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = (wanted) => new Promise((answer) => {
        window.allowCamera = async () => {
            const stream = await open(wanted);
            answer(stream);
            await new Promise((wake) => setTimeout(wake));
            return stream.getTracks()[0].readyState;
        };
    });
}"""


# A camera whose picture moves on by one frame each time that the page takes one.
STAGED_CAMERA = """() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 320, height: 240 });
    let frames = [], taken = 0;
    const pen = canvas.getContext("2d");
    setInterval(() => pen.drawImage(frames[taken % frames.length] ?? canvas, 0, 0), 40);
    const toBlob = HTMLCanvasElement.prototype.toBlob;
    HTMLCanvasElement.prototype.toBlob = function (...given) {
        taken += 1;
        toBlob.apply(this, given);
    };
    navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
    window.stage = async (files) => {
        const blobs = files.map((file) => new Blob([Uint8Array.from(file)]));
        frames = await Promise.all(blobs.map((blob) => createImageBitmap(blob)));
    };
}"""


def stage(page, frames):
    page.evaluate("files => stage(files)", [list(jpeg(frame)) for frame in frames])


def test_guided_enrolment_and_the_kiosk(client, gallery, tmp_path):
    right, left = turning(8), turning(8, "left")
    with browsing(client, tmp_path, right[0], viewport={"width": 1120, "height": 720}) as page:
        page.evaluate(STAGED_CAMERA)
        stage(page, right[:1])
        sign_in(page)
        press(page, "Enrol", "link")
        press(page, "Take them for me")
        sees(page, "1 of 3 of the right ear")
        stage(page, right)
        sees(page, "The right ear is done", "guide")
        stage(page, left)
        sees(page, "That is enough photos")
        agree_and_enrol(page, NAME)
        sees(page, "With 6 new photos")
        assert [photo.side for photo in gallery.show(NAME).photos] == ["right"] * 3 + ["left"] * 3

        stage(page, right[:1])
        press(page, "Kiosk", "link")
        sees(page, "Turn your head")
        stage(page, right)
        sees(page, NAME, "kiosk")
        stage(page, [Image.new("RGB", (320, 240), "grey")])
        sees(page, "Show your ear")
        expect(page.locator("#kiosk")).not_to_contain_text(NAME)
        page.evaluate("document.querySelector('video').srcObject.getTracks()[0].onended()")
        sees(page, "The camera is off")
        gallery.erase("bao")
        stage(page, turning(1))  # it starts again by itself
        expect(page.locator("#boxes rect")).to_have_count(1)
        expect(page.locator("#kiosk")).to_contain_text(re.compile("Checking|Not recognised"))
        sees(page, "Not recognised")
        page.route("**/v1/watch/*", lambda route: route.abort())
        sees(page, "Out of service")
        press(page, "Recognise", "link")
        expect(page.locator("video")).to_have_js_property("srcObject", None)


def test_an_override_is_for_one_photo(client, gallery, people, tmp_path):
    (tmp_path / "cut.png").write_bytes((people / "ada/0.png").read_bytes()[:999])
    shutil.copy(people / "ada/0.png", first := tmp_path / "first.png")
    shutil.copy(people / "ada/1.png", second := tmp_path / "second.png")
    with browsing(client, tmp_path, portrait(8)) as page:
        sign_in(page)
        press(page, "Enrol", "link")
        page.locator("#files").set_input_files([first, second, tmp_path / "cut.png"])
        sees(page, "copy it again, or take another")
        held = held_back(page, "**/photos?*")
        agree_and_enrol(page, "twin")
        sees(page, "Enrolling…")
        expect(page.get_by_role("button", name="Remove first.png")).to_be_disabled()
        let_go(page, "**/photos?*", held)
        sees(page, "first.png was refused", "refusal")
        expect(page.locator("dialog .primary")).to_have_text("Leave it out")
        expect(page.locator("dialog")).not_to_contain_text("--allow")
        press(page, "Enrol it anyway")
        sees(page, "second.png was refused")
        press(page, "Leave it out")
        sees(page, "With 1 new photo")
        assert gallery.subjects()["twin"] == 1


def test_a_record_is_corrected(client, gallery, visitors, tmp_path):
    [photo] = gallery.enroll("s-17", visitors["stranger"], details={"ward": "3B", "bed": "4"})
    gallery.update("hana", expires="2020-01-01")
    with browsing(client, tmp_path, portrait(8), viewport={"width": 360, "height": 740}) as page:
        sign_in(page)
        press(page, "People", "link")
        press(page, "Open s-17")
        expect(page.locator("#photos img")).not_to_have_js_property("naturalWidth", 0)
        page.locator("#record-name").fill(NAME)
        page.locator("#record-expires").fill("2099-12-31")
        page.locator("#details input").nth(1).fill("")
        press(page, "Save")
        sees(page, "Saved", "record")
        press(page, "Renew consent")
        press(page, "They agree")
        sees(page, "Consent renewed")
        page.get_by_label("Other name or number").fill("s-18")
        press(page, "Rename to it")
        sees(page, f"{NAME} (s-18)")
        record = gallery.show("s-18")
        assert (record.expires, len(record.details)) == ("2099-12-31", 1)
        assert "agrees to be recognised" in record.consent
        with page.expect_download() as export:
            press(page, "Export all")
        assert f"ears/{photo.id}.jpg" in zipfile.ZipFile(export.value.path()).namelist()

        page.get_by_label("Other name or number").fill("ada")
        press(page, "Merge into it")
        page.locator("dialog").get_by_role("button", name="Merge").click()
        press(page, "Merge anyway")
        sees(page, "Merged into ada")
        press(page, f"Remove photo {photo.id}")
        page.locator("dialog").get_by_role("button", name="Remove").click()
        sees(page, f"Removed photo {photo.id}")
        press(page, "All people")
        press(page, "Only the expired", "checkbox")
        press(page, "Erase all who have expired")
        page.locator("dialog").get_by_role("button", name="Erase").click()
        sees(page, "Nobody found.", "erasures")
        assert gallery.subjects() == dict.fromkeys(gallery.subjects(), 3) and gallery.people == 7
        page.get_by_label("Event number").fill(str(last := gallery.checkpoint.size - 1))
        with page.expect_download() as again:
            press(page, "Get its receipt")
        [event] = check_proof(again.value.path().read_bytes(), key=gallery.public_key).events
        assert (event["event"], event["kind"]) == (last, "erase")


def test_integrity_follows_the_true_state(client, gallery, anvil, tmp_path):
    def comes_to_say(text, screenshot=None):
        """Without waiting for the page's own next refresh."""
        eventually(
            lambda: (
                page.clock.fast_forward(5000)
                or page.wait_for_timeout(300)
                or page.get_by_text(text).count()
            )
        )
        sees(page, text, screenshot)

    with browsing(client, tmp_path, portrait(8)) as page:
        page.clock.install()
        sign_in(page)
        press(page, "Integrity", "link")
        sees(page, "The gallery is sound")

        away = gallery.replica.rename(gallery.replica.with_name("away"))
        gallery.replica.touch()
        comes_to_say("Nobody can be enrolled or erased", "no-replica")
        expect(page.get_by_text("Both copies were intact")).to_have_count(0)
        gallery.replica.unlink()
        away.rename(gallery.replica)
        comes_to_say("The gallery is sound")

        writer = gallery.chain.deploy(anvil.url, key=funded_key(anvil)).writer
        anvil.ask("anvil_setBalance", writer, "0x0")
        client.delete("/v1/subjects/ada")
        comes_to_say("coins for gas")
        down = {"code": "chain_unavailable", "error": "the node cannot be reached"}
        page.route("**/v1/anchor", lambda route: route.fulfill(status=503, json=down))
        comes_to_say("The chain cannot be reached")

        sound = copies(gallery)[1].read_bytes()
        for copy in copies(gallery):
            sql(copy, "DELETE FROM events WHERE position = 9")
        comes_to_say("Nobody can be recognised")
        copies(gallery)[1].write_bytes(sound)
        comes_to_say("Damage was repaired")
        expect(page.locator("#integrity .bad")).to_have_count(0)


def test_keys_and_the_offline_reference(client, gallery, tmp_path):
    with browsing(client, tmp_path, portrait(8)) as page:
        page.clock.install()
        page.reload()
        sign_in(page, "wröng ключ")
        sees(page, "That key is not valid.", "sign-in")
        page.get_by_label("API key").fill("")
        sign_in(page, f"“{gallery.api_keys.add('clerk', 'admin')}”\u200b")
        press(page, "People", "link")
        sees(page, "chidi")
        gallery.api_keys.revoke("clerk")
        page.clock.fast_forward(10_000)
        sees(page, "may have been revoked")
        assert "chidi" not in page.content()

        sign_in(page, gallery.api_keys.add("door"))
        sees(page, "Who is this?")
        expect(page.get_by_role("link", name="People")).to_be_hidden()
        page.route("**/v1/identify", lambda route: None)
        page.locator("#files").set_input_files(tmp_path / "camera.mjpeg")
        sees(page, "Waiting for the server")
        page.clock.fast_forward(30_000)
        sees(page, "The server did not answer")

        press(page, "API reference", "link")
        sees(page, "earmark keys add", "reference")
        page.get_by_text("/v1/detect").first.click()
        page.get_by_role("button", name="Try it out").click()
        expect(page.locator("input[type=file]")).to_be_visible()


def test_scripts_are_served_as_scripts_whatever_the_system_says(gallery):
    mimetypes.add_type("text/plain", ".js")
    app = create_app(Service(gallery, gallery, Options({}, 3600, [])))
    reply = TestClient(app, "http://localhost").get("/page/main.js")
    assert reply.headers["content-type"].startswith("text/javascript")
