"""The page, in a browser."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import read_jsonl
from playwright.sync_api import expect, sync_playwright
from serving import PATIENCE, TOKEN, colours, footage, png

from mstan_plugin.video.decoding import Video

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
expect.set_options(timeout=30_000)

PIXELS = """video => {
    const context = new OffscreenCanvas(64, 48).getContext("2d");
    context.drawImage(video, 0, 0, 64, 48);
    return [...context.getImageData(0, 0, 64, 48).data];
}"""


@pytest.fixture(scope="module")
def tab():
    """One for all the tests, as a new one is slow. The page must throw no error, and ask nothing of the web."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(reduced_motion="reduce", permissions=["clipboard-read", "clipboard-write"])
        faults, own = [], ("http://127.0.0.1:", "blob:", "data:")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield page, faults


@pytest.fixture
def visit(tab):
    page, faults = tab
    faults.clear()

    def visit(client, search="", width=920, color_scheme="light"):
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=color_scheme)
        page.goto(f"{client.url}/{search}{'&' if search else '?'}token={TOKEN}")
        expect(page.locator("#model b")).not_to_be_empty()
        return page

    yield visit
    assert faults == []


def ask(page, query):
    page.fill("#query", query)
    page.press("#query", "Enter")


def best(page):
    return page.locator(".moment .open").first


def wait_until(page, condition):
    """`condition` is JavaScript about `video`."""
    page.evaluate(f"""() => new Promise((resolve, reject) => {{
        const video = document.querySelector("video");
        setTimeout(() => reject(new Error(`stuck at ${{video.currentTime}}`)), 30000);
        const check = () => (!video.seeking && video.readyState >= 2 && {condition} ? resolve() : setTimeout(check, 5));
        check();
    }})""")


def hurry(page, rate):
    page.locator("video").evaluate("(video, rate) => video.playbackRate = video.defaultPlaybackRate = rate", rate)


def number_shown(page):
    return footage.number_of(np.array(page.locator("video").evaluate(PIXELS)).reshape(48, 64, 4))


def click_at(track, fraction):
    track.click(position={"x": fraction * track.bounding_box()["width"], "y": 8})


def saved():
    return [line["relevant_windows"] for line in read_jsonl("taught/labels.jsonl")]


def test_a_search_shows_cards_and_timelines_and_outlives_a_reload(client, visit):
    page = visit(client)
    expect(page.locator("#model")).to_contain_text("things and scenes")
    page.fill("#query", "green")
    expect(best(page)).to_have_text(re.compile(r"0:04 . 0:12\s+deep/b.mp4\s+Strong match"))
    expect(best(page).locator("img")).to_have_js_property("naturalWidth", 16)
    expect(page.locator("#videos .curve")).to_have_count(2)
    click_at(page.locator("#seek"), 0.75)
    wait_until(page, "Math.abs(video.currentTime - 22.5) < 0.2")
    click_at(page.locator(".video", has_text="a.mp4").locator(".track"), 0.5)
    wait_until(page, "Math.abs(video.currentTime - 15) < 0.2")
    expect(page.locator("#now-playing")).to_have_text("a.mp4")
    expect(page.locator("#maps")).to_be_hidden()
    page.click("#show-maps")
    expect(page.locator("#maps figcaption")).to_have_text(["1 to 30 s long"])
    page.select_option("#scope", label="deep/b.mp4")
    page.reload()
    expect(best(page)).to_contain_text("deep/b.mp4")
    expect(page.locator("#query")).to_have_value("green")
    expect(page.locator("#scope")).to_have_value(client.id_of("deep/b.mp4"))


def test_what_is_absent_is_not_found_and_text_stays_text(client, visit):
    page = visit(client)
    ask(page, "<i>zebra</i>")
    expect(page.locator("#summary")).to_have_text("Not found")
    expect(page.locator("#advice")).to_contain_text("<i>zebra</i>")
    assert page.locator("#seek path").evaluate("path => path.getBBox().height") < 0.1
    expect(page.locator(".moment")).to_have_count(0)
    page.click("#closest")
    expect(best(page)).to_contain_text("Only the closest")
    page.set_input_files("#picture-file", {"name": "p.png", "mimeType": "image/png", "buffer": png("red")})
    expect(best(page)).to_contain_text(re.compile("0:10 . 0:18"))
    page.reload()
    expect(page.locator("#summary")).to_contain_text("for this picture")


def test_a_search_under_way_is_dropped_for_a_new_question_or_video(client, visit, gate):
    held = gate(client.service.library, "search", when=lambda query, *_: query == "red")
    page = visit(client)

    def is_red(request):
        return "search?q=red" in request.url

    with page.expect_request(is_red):
        ask(page, "red")
    with page.expect_event("requestfailed", is_red):
        page.fill("#query", "green")
    expect(best(page)).to_contain_text("deep/b.mp4")
    with page.expect_request(is_red):
        ask(page, "red")
    expect(page.locator(".moment")).to_have_count(0)
    with page.expect_event("requestfailed", is_red):
        page.set_input_files("#video-files", colours.film(Path("c.mp4"), grey=2, red=8, grey2=20))
    held.open()
    expect(best(page)).to_contain_text(re.compile("0:02 . 0:10"))
    assert {*page.locator(".moment .name, #now-playing").all_text_contents()} == {"c.mp4"}


def test_other_formats_are_really_decoded(start, visit, tmp_path):
    (tmp_path / "odd").mkdir()
    codecs = {"hevc.mp4": "libx265", "v.mkv": "libx264", "v.avi": "mpeg4", "v.ts": "mpeg2video"}
    for place, (name, codec) in enumerate(codecs.items()):
        footage.write(f"odd/{name}", range(125), codec, 5, first=200 * place, b_frames=0)
        Path("odd", name).with_name(f"{name}.srt").write_text(f"1\n00:00:19,000 --> 00:00:21,000\nword{place}\n")
    page = visit(start(tmp_path / "odd").settle())
    hurry(page, 4)
    for place, name in enumerate(codecs):
        ask(page, f"word{place}")
        expect(best(page)).to_contain_text(name)
        best(page).click()
        wait_until(page, "video.paused && video.src.endsWith('pieces/2')")  # it played on across two pieces
        expect(page.locator("#now-playing")).to_have_text(name)
        assert number_shown(page) - 200 * place in range(100, 125)
        click_at(page.locator("#seek"), 12.1 / 25)
        wait_until(page, "video.src.endsWith('pieces/1')")
        assert number_shown(page) - 200 * place == pytest.approx(60, abs=1)


def test_a_moment_replays_and_a_paused_one_plays_on(client, visit):
    page = visit(client, "?q=red")
    for _ in range(2):
        hurry(page, 1)
        best(page).click()
        wait_until(page, "!video.paused && video.currentTime >= 10 && video.currentTime < 18")
        hurry(page, 16)
        wait_until(page, "video.paused && video.currentTime >= 18 && video.currentTime < 29")
    hurry(page, 1)
    best(page).click()
    page.get_by_title("Pause").click()
    ask(page, "green")
    expect(best(page)).to_contain_text("deep/b.mp4")
    hurry(page, 16)
    page.get_by_title("Play", exact=True).click()
    wait_until(page, "video.currentTime > 18.5 && (!video.paused || video.ended)")
    expect(page.locator("#now-playing")).to_have_text("a.mp4")


def test_dropped_videos_and_folders_are_all_added_and_a_broken_one_is_named(start, visit, folder):
    page = visit(start(None))
    expect(page.locator("#welcome")).to_be_visible()
    (folder / "notes.txt").write_text("no video")
    Path("broken.mp4").write_text("no")
    files = [folder, Path("broken.mp4"), colours.film(Path("<b>c.mp4"), blue=4)]
    data = {"items": [], "files": [str(path.absolute()) for path in files], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": data})
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"^broken.mp4: not a video, or cut short\. [^/]*$"))
    expect(page.locator(".video .name")).to_have_count(3)
    assert {*page.locator(".video .name").all_text_contents()} == {"a.mp4", "b.mp4", "<b>c.mp4"}
    page.locator(".video", has_text="a.mp4").get_by_title("Remove").click()
    expect(page.locator(".video .name")).to_have_count(2)


def test_indexing_shows_progress_can_be_cancelled_and_is_done_once(start, visit, gate):
    client, video = start(None).settle(), colours.film(Path("long.mp4"), grey=40, blue=8, grey2=52)
    page, extraction = visit(client), gate(colours.Colours, "forward", after=25)
    page.set_input_files("#video-files", video)
    assert extraction.reached.wait(PATIENCE)
    expect(page.locator("#indexing")).to_contain_text(re.compile(r"Indexing long.mp4 2\d%"))
    ask(page, "blue")
    expect(page.locator("#summary")).to_have_text("Nothing to search yet")
    ask(page, " ")
    expect(page.locator("#summary")).to_have_text("What are you looking for?")
    with page.expect_response("**/indexing"):
        page.locator("#indexing").get_by_text("Cancel").click()
    extraction.open()
    expect(page.locator("#indexing")).to_contain_text("1 video cannot be searched yet")
    assert colours.Colours.rows_made < 100
    ask(page, "blue")
    page.get_by_text("Resume").click()
    expect(best(page)).to_contain_text(re.compile("0:40 . 0:48"))
    made = colours.Colours.rows_made
    with page.expect_response("**/uploads?*"):
        page.set_input_files("#video-files", video)
    assert client.settle().read("status")["videos"] == 1 and colours.Colours.rows_made == made


def test_a_moment_is_marked_trimmed_and_taken_away(client, visit):
    page = visit(client, "?q=red&top=1")
    right = page.locator("#right")
    right.click()
    expect(page.locator("#label-count")).to_have_text("1 label in 1 video")
    expect(page.locator("#command")).to_contain_text("--train-ann taught/labels.jsonl --videos taught/.videos")
    assert saved() == [[[10, 18]]]
    page.fill("#start", "0:25")
    page.press("#start", "Enter")
    expect(page.locator(".notice")).to_contain_text("from 0:00.0 to 0:17.9")
    page.fill("#start", "0:11.5")
    page.press("#start", "Enter")
    handle, width = page.get_by_label("End handle").bounding_box(), page.locator("#seek").bounding_box()["width"]
    page.mouse.move(handle["x"] + 4, handle["y"] + 9)
    page.mouse.down()
    page.mouse.move(handle["x"] + 4 - 2 * width / 30, handle["y"] + 9)
    page.mouse.up()
    expect(right).to_have_text("Save changes")
    with page.expect_download():
        page.click("#clip")
    assert saved() == [[[10, 18]]]
    right.click()
    expect(right).to_have_text("Saved")
    assert saved() == [[[11.5, 16]]]
    page.reload()
    expect(page.locator(".moment .times")).to_have_text([re.compile("0:11.5 . 0:16.0")])
    page.click("#copy")
    expect(page.locator(".notice")).to_have_text("Copied.")
    assert re.fullmatch("a.mp4 0:11.5 . 0:16.0", page.evaluate("navigator.clipboard.readText()"))
    with page.expect_download() as clip:
        page.click("#clip")
    assert clip.value.suggested_filename == "query1_rank1_a_11.5-16.0s.mp4"
    assert Video(clip.value.path()).duration == pytest.approx(4.5, abs=0.1)
    page.click("#export")
    with page.expect_download() as table:
        page.get_by_text("JSON Lines").click()
    assert [(line["start"], line["end"]) for line in read_jsonl(table.value.path())] == [(11.5, 16)]
    page.press("#seek", "Home")
    page.click("#new-moment")
    right.click()
    expect(page.locator("#label-count")).to_contain_text("2 labels")
    page.locator(".mark").first.click()
    expect(page.locator("#label-count")).to_contain_text("1 label ")
    assert saved() == [[[0, 5]]]


def test_a_label_that_is_not_saved_does_not_look_saved(client, visit):
    page = visit(client, "?q=red")
    expect(best(page)).to_be_visible()
    Path("taught").write_text("in the way")
    page.click("#right")
    expect(page.get_by_role("alert")).to_contain_text("cannot be saved")
    expect(page.locator("#right")).to_have_text("This is right")


def test_a_phrase_is_text_and_plays_its_moment(client, visit):
    page = visit(client)
    phrases = [{"phrase": "<i>the door", "weight": 0.6, "pred_relevant_windows": [[21, 29, 0.9]]}]

    def with_phrases(route):
        answer = route.fetch().json()
        route.fulfill(json=answer | {"hits": [hit | {"phrases": phrases} for hit in answer["hits"]]})

    page.route("**/search?*", with_phrases)
    ask(page, "red")
    page.get_by_role("button", name="<i>the door").click()
    wait_until(page, "!video.paused && video.currentTime >= 21")
    page.unroute_all(behavior="ignoreErrors")


def test_it_works_by_keyboard_on_a_narrow_dark_screen(client, visit):
    page = visit(client, width=390, color_scheme="dark")

    def tab_to(target, key="Tab"):
        for _ in range(30):
            page.keyboard.press(key)
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"{target} cannot be reached")

    page.keyboard.type("/red\n")
    expect(page.locator("#editor")).to_be_visible()
    tab_to(best(page))
    page.keyboard.press("Enter")
    wait_until(page, "!video.paused")
    tab_to(page.get_by_label("End handle"), "Shift+Tab")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    tab_to(page.locator("#right"))
    assert client.read("labels")["count"] == 0
    page.keyboard.press("Enter")
    expect(page.locator("#right")).to_have_text("Saved")
    assert saved() == [[[10, 18.3]]]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 19, 24)")
