"""The operator's whole job, in real Chromium. Set WGMG_SCREENSHOTS to a folder to see it."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.running import rows
from tests.serving import Served
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.synth.tray import render_tray

pytestmark = pytest.mark.usefixtures("sam", "describer")
PATIENCE = 150_000  # ms
FRAME = (420, 560)
FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path / "data") as served:
        yield served


@pytest.fixture
def page(served):
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FAKE_CAMERA)
        page, faults = browser.new_page(viewport={"width": 1366, "height": 820}, has_touch=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda request: request.url.startswith((served.url, "data:", "blob:")) or faults.append(request.url),
        )
        page.goto(served.url)
        yield page
        browser.close()
    assert faults == []


def screenshot(page, name):
    if folder := os.environ.get("WGMG_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def send(page, folder, name, seed, lot, stale_share=0.2, button="Drop photos here"):
    scene = render_tray(45, FRAME, 44, stale_share, (205, 208, 212), seed)
    write_jpeg(folder / name, scene.image)
    page.locator("[name=lot]").fill(lot)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(folder / name)
    expect(page.locator("#name")).to_have_text(name)
    expect(page.get_by_label("Add")).to_be_enabled()
    return scene


def on_screen(page, point):
    box = page.locator("#viewer").bounding_box()
    scale = min(box["width"] / FRAME[1], box["height"] / FRAME[0])
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return [centre + (value - side / 2) * scale for centre, value, side in zip(middle, point, FRAME[::-1], strict=True)]


def test_upload_correct_teach_and_export(page, served, tmp_path):
    send(page, tmp_path, "blurred.jpg", 3, "<i>lot 7")
    send(page, tmp_path, "first.jpg", 1, "", button="Retake from a file")
    scene = send(page, tmp_path, "second.jpg", 2, "<i>lot 7")
    count, berry = page.locator("#count"), scene.truth.box_centres[scene.truth.areas.argmax()]
    expect(count).to_have_text("45")
    page.touchscreen.tap(*on_screen(page, berry))
    expect(page.locator("#traits")).to_contain_text("length px")
    for tool, after in (("Remove", "44"), ("Add", "45")):
        page.get_by_label(tool).check()
        page.mouse.click(*on_screen(page, berry))
        expect(count).to_have_text(after)
    expect(page.locator("#time")).to_contain_text("The machine counted 45")

    # By keys alone: move the cross from the photo's middle onto the berry, remove it, and undo that.
    steps = [round((a - b) / 10) for a, b in zip(on_screen(page, berry), on_screen(page, (280, 210)), strict=True)]
    page.locator("#viewer").focus()
    for key in [
        "3",
        *["ArrowLeft"] * -steps[0],
        *["ArrowRight"] * steps[0],
        *["ArrowUp"] * -steps[1],
        *["ArrowDown"] * steps[1],
        "+",
        "Enter",
    ]:
        page.keyboard.press(key)
    expect(count).to_have_text("44")
    screenshot(page, "keyboard")
    page.keyboard.press("u")
    expect(count).to_have_text("45")

    page.get_by_role("link", name="Teach").click()
    page.get_by_label("Minutes").fill("1")
    page.get_by_role("button", name="Teach").click()
    expect(page.locator("#jobs")).to_contain_text("Training")
    served.kill()  # The job goes on after a restart.
    served.start()
    expect(page.locator("#jobs")).to_contain_text("Photos learned from: 1; compared on: 1")
    expect(page.locator("#jobs tr", has_text="SAM")).to_contain_text("100.0%")
    page.get_by_role("button", name="Switch to default-1.pt").click()
    expect(page.locator("#current")).to_have_text("default-1.pt")
    screenshot(page, "teach")
    taught = served.client.post(
        "/api/photos", params={"wait": True}, content=(tmp_path / "first.jpg").read_bytes()
    ).json()
    assert (taught["settings"]["model"], taught["count"] is None) == ("default-1.pt", False)
    page.get_by_role("button", name="Go back to SAM").click()
    expect(page.locator("#current")).to_have_text("SAM")

    page.get_by_role("link", name="History").click()
    page.get_by_label("Name, lot or sample").fill("<I>LOT")
    expect(page.locator("#photos tr")).to_have_count(3)
    expect(page.locator("#lots")).to_contain_text("<i>lot 7")
    screenshot(page, "history")
    for link in ("images.csv", "Report"):
        with page.expect_download() as download:
            page.get_by_role("link", name=link, exact=True).click()
        download.value.save_as(tmp_path / link)
    assert [(row["image"], row["count"]) for row in rows(tmp_path / "images.csv")] == [
        ("first.jpg", "45"),
        ("second.jpg", "45"),
    ]
    assert "<b>90</b> objects" in (tmp_path / "Report").read_text()


def test_calibrate_reclassify_and_use_the_camera_on_a_tablet(page, tmp_path):
    page.set_viewport_size({"width": 800, "height": 1180})
    send(page, tmp_path, "good.jpg", 4, "good", 0)
    send(page, tmp_path, "bad.jpg", 5, "bad", 1)
    page.get_by_role("link", name="Teach").click()
    for index, lot in enumerate(("good", "bad")):
        page.get_by_label("Its lot").nth(index).select_option(lot)
    page.get_by_label("Name of the new profile").fill("our goji")
    page.get_by_role("button", name="Calibrate").click()
    expect(page.locator("#jobs")).to_contain_text("the profile can be chosen")

    page.get_by_role("link", name="Inspect").click()
    page.locator("#settings [name=profile]").select_option("our goji")
    scene = send(page, tmp_path, "mixed.jpg", 6, "mixed")
    stale, sound = scene.truth.classes.sum(), scene.truth[scene.truth.classes == 0]
    expect(page.locator("#legend")).to_contain_text(f"{stale} stale")
    page.get_by_label("Class or grade").select_option("stale")
    page.locator("#viewer").scroll_into_view_if_needed()
    page.touchscreen.tap(*on_screen(page, sound.box_centres[sound.areas.argmax()]))
    expect(page.locator("#shares")).to_contain_text(f"stale {(stale + 1) / 45:.1%}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 800
    screenshot(page, "tablet")

    page.get_by_role("button", name="Take a photo").click()
    page.get_by_role("button", name="Take it").click()
    expect(page.locator("#name")).to_contain_text("camera-")
