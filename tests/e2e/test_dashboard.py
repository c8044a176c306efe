"""The dashboard in a real browser."""

import contextlib
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from fairsteer.model.times import DAY
from fairsteer.web.access import Access
from support.dashboard import PAGES, TOKEN, Scene, served
from support.samples import FOREIGN, HOSTILE, many

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)
REFRESH = 15_000
WORST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((part) => part / 255).map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const texts = document.querySelectorAll("body :is(a, p, td, th, dt, .tag, button, svg text)");
  return Math.min(...[...texts].map((node) => {
    const style = getComputedStyle(node);
    const ratio = light(node instanceof SVGElement ? style.fill : style.color) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@contextlib.contextmanager
def visit(browser, address, **options):
    """Yields a page, and the complaints of its console. Nothing outside `address` may be asked for."""
    strays, complaints = [], []

    def stray(route):
        strays.append(route.request.url)
        route.abort()

    with browser.new_context(**options) as context:
        context.route(lambda url: not url.startswith(address), stray)
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        yield page, complaints
    assert strays == []


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Sixty domains with hard names, on two clusters, behind a token and a path prefix."""
    folder = tmp_path_factory.mktemp("crowded")
    (folder / "nodes.yaml").write_text("nodes: {n: {gpus: 8}}")
    config = folder / "fairsteer.yaml"
    config.write_text("clusters: {c: {}, second: {}}\nreports: {energy: {nodes_file: nodes.yaml}}")
    scene = Scene(folder / "s.db", many(60, FOREIGN + HOSTILE))
    scene.busy(user=HOSTILE[2]).cycle(2).troubled(HOSTILE[0]).cycle()
    Scene(scene.url, scene.names, "second").busy().cycle()
    with served(scene.app(Access(token=TOKEN), "/gpus", config_file=config)) as address:
        yield f"{address}gpus/"


SIGNED_IN = {"http_credentials": {"username": "ada", "password": TOKEN}}


LOOKS = [(1280, "light"), (880, "dark"), (375, "dark")]
MEASURES = f"""() => ({{
  width: document.documentElement.scrollWidth,
  contrast: ({WORST_CONTRAST})(),
  paper: Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]),
  legend: Math.max(0, ...[...document.querySelectorAll(".legend li")].map((each) => each.offsetHeight)),
}})"""


def test_every_page_fits_and_keeps_names_as_text(browser, crowded):
    domains = [f"domain?{urlencode({'domain': name})}" for name in (FOREIGN[-1], HOSTILE[2])]
    with visit(browser, crowded, **SIGNED_IN) as (page, complaints):
        for path in [*PAGES, "plan?cycle=1", *domains]:
            assert page.goto(crowded + path).status == 200
            page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
            assert page.evaluate("document.querySelectorAll('body :is(script, img)').length") == 0, path
            text = page.evaluate("document.querySelector('main').textContent")
            assert path == "api" or any(name in text for name in HOSTILE[:3]), path
            for width, scheme in LOOKS:
                page.set_viewport_size({"width": width, "height": 800})
                page.emulate_media(color_scheme=scheme)
                seen = page.evaluate(MEASURES)
                assert seen["width"] <= width and seen["legend"] < 30, (path, width)
                assert seen["contrast"] >= 4.5 and (seen["paper"] < 128) == (scheme == "dark"), (path, width)
    assert complaints == []


def test_by_keyboard_and_without_javascript(browser, crowded):
    with visit(browser, crowded, java_script_enabled=False, **SIGNED_IN) as (page, complaints):
        page.goto(crowded)
        for key in ("Tab", "Enter", "Tab"):
            page.keyboard.press(key)
        expect(page.locator(":focus")).to_have_text(FOREIGN[0])
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(FOREIGN[0])
        page.get_by_role("link", name="Journal").press("Enter")
        page.get_by_role("link", name="Older").press("Enter")
        expect(page.locator("#change-1")).to_be_visible()
        page.get_by_label("Domain").select_option(HOSTILE[2])
        page.get_by_role("button", name="Filter").press("Enter")
        expect(page.locator("tbody tr").last).to_contain_text(HOSTILE[2])
        page.get_by_role("link", name="Reports").press("Enter")
        page.get_by_label("Cluster", exact=False).last.select_option("second")
        page.get_by_role("button", name="Make the report").press("Enter")
        expect(page.locator("body")).to_contain_text("Attainable")
        assert "/gpus/api/v1/report?" in page.url
    assert complaints == []


def test_a_new_cycle_appears_and_the_reader_keeps_their_place(browser, tmp_path):
    scene = Scene(tmp_path / "s.db").busy().cycle(12)
    narrow = {"viewport": {"width": 375, "height": 500}}
    with served(scene.app()) as address, visit(browser, address, **narrow) as (page, complaints):
        page.clock.install()
        page.goto(f"{address}health")
        page.locator("summary").click()
        link = page.locator("#cycle-6 a")
        link.focus()
        top = link.bounding_box()["y"]
        scene.troubled().cycle()
        page.clock.fast_forward(REFRESH)
        expect(page.locator("#cycle-13")).to_be_attached()
        expect(page.locator("#by-hand")).to_contain_text("account a1 priority")
        expect(link).to_be_focused()
        assert link.bounding_box()["y"] == pytest.approx(top, abs=1)
        assert page.locator("details").get_attribute("open") is not None

        page.goto(f"{address}journal")
        page.get_by_label("Cycle").fill("7")
        scene.stage.now += DAY
        page.clock.fast_forward(REFRESH)
        expect(page.locator("#notices")).to_contain_text("These figures are stale")
        expect(page.get_by_label("Cycle")).to_be_focused()
        expect(page.get_by_label("Cycle")).to_have_value("7")
    assert complaints == []


def test_it_says_when_the_store_or_the_server_is_gone(browser, tmp_path):
    scene = Scene(tmp_path / "s.db").busy().cycle()
    scene.store.database.close()
    with contextlib.ExitStack() as server:
        address = server.enter_context(served(scene.app()))
        with visit(browser, address) as (page, _):
            page.clock.install()
            page.goto(address)
            banner = page.get_by_role("alert")
            away = Path(scene.url).rename(tmp_path / "away")
            page.clock.fast_forward(REFRESH)
            expect(banner).to_contain_text("its file is gone")
            expect(page.locator("tbody tr")).to_have_count(3)
            away.rename(scene.url)
            page.clock.fast_forward(REFRESH)
            expect(page.locator("#connection")).to_be_empty()
            server.close()
            page.clock.fast_forward(REFRESH)
            expect(banner).to_contain_text("The server does not answer. This page was last updated at")
