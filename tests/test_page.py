"""The web page in headless Chromium, with a fake camera that shows a drawn ear.

Set EARMARK_SCREENSHOTS to a folder to see it.
"""

import os
from contextlib import contextmanager

import pytest
from PIL import Image, ImageFilter
from playwright.sync_api import expect, sync_playwright
from support import database, portrait, program, sql

from earmark import check_proof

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


@pytest.mark.parametrize(("width", "height"), [(1120, 720), (360, 740)])
def test_a_visit_from_enrolment_to_erasure(client, gallery, tmp_path, width, height):
    viewport = {"width": width, "height": height}
    with browsing(client, tmp_path, portrait(8), viewport=viewport) as page:
        sign_in(page)
        press(page, "Start camera")
        sees(page, "The ear is clear.")
        expect(page.locator("#boxes rect")).to_have_count(1)
        press(page, "Recognise")
        sees(page, "Not recognised")

        for name in (NAME, "Inês Duarte"):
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
            with page.expect_download() as enrolment:
                press(page, "Receipt for")
            press(page, f"Erase {name}")
            sees(page, f"Erase {name}?", "erase")
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            with page.expect_download() as erasure:
                press(page, "Download the receipt")
            for receipt, kind in [(enrolment, "enroll"), (erasure, "erase")]:
                events = check_proof(
                    receipt.value.path().read_bytes(), key=gallery.public_key
                ).events
                assert (events[0]["subject"], events[-1]["kind"]) == (name, kind)
                assert "agrees to be recognised" in events[0]["consent"]
            page.get_by_label("Search").fill("")
            press(page, "Recognise", "link")
            press(page, "Start camera")
            sees(page, "The ear is clear.")

        sql(database(gallery), "DELETE FROM events WHERE position = 5")
        press(page, "Integrity", "link")
        sees(page, "The gallery is sound")
        sees(page, "altered, missing or put back: 5", "integrity")


def test_dropped_files_and_advice(client, gallery, visitors, tmp_path):
    Image.new("RGB", (300, 200), "teal").save(wall := tmp_path / "wall.png")
    drop = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    with browsing(client, tmp_path, portrait(8).filter(ImageFilter.GaussianBlur(7))) as page:
        sign_in(page)
        press(page, "Enrol", "link")
        press(page, "Start camera")
        sees(page, "blurred")
        page.locator("#files").set_input_files([wall, visitors["ada"]])
        sees(page, "No ear was found")
        page.locator("#name").fill("ada")
        press(page, "This person agrees", "checkbox")
        press(page, "Enrol")
        sees(page, "ada is enrolled already")
        press(page, "Add photos")
        sees(page, "With 1 new photo")

        press(page, "Recognise", "link")
        page.get_by_label("Name to check").fill("ada")
        page.evaluate(drop, ["bao.png", list(visitors["bao"].read_bytes())])
        sees(page, "Not confirmed as ada")


def test_keys_and_the_offline_reference(client, gallery, tmp_path):
    with browsing(client, tmp_path, portrait(8)) as page:
        sign_in(page, "wrong")
        sees(page, "That key is not valid.", "sign-in")
        page.get_by_label("API key").fill("")
        sign_in(page, gallery.api_keys.add("door"))
        sees(page, "Who is this?")
        expect(page.get_by_role("link", name="People")).to_be_hidden()
        press(page, "API reference", "link")
        sees(page, "/v1/identify", "reference")
