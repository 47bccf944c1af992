"""The patient's page in a real browser: on a screen, on a phone and in print."""

import json
import re
from html import unescape

import pytest

from tests.core.advice.conftest import parent  # noqa: F401
from tests.core.advice.test_page import SAMPLES
from tests.core.assessment.helpers import written
from tests.core.report.test_browser import BROWSER, browse

pytestmark = pytest.mark.skipif(BROWSER is None, reason="no chromium is on PATH")

WIDTHS = {"screen": 1200, "phone": 360}
PROBE = """<pre></pre><script>
const look = frame => {
  const view = frame.contentWindow, page = view.document, all = selector => [...page.querySelectorAll(selector)];
  const boxes = selector => all(selector).map(own => own.getBoundingClientRect().toJSON());
  const paint = selector => all(selector).map(own => view.getComputedStyle(own))
    .map(style => [style.backgroundColor, style.borderTopStyle]);
  const texts = all("p, li, td, figcaption").filter(own => own.offsetHeight);
  return {
    views: boxes("svg"), outlines: boxes(".outline"), panels: boxes(".panel"), steps: boxes(".step"),
    ok: paint(".panel.ok"), flagged: paint(".panel.flagged"),
    smallestText: Math.min(...texts.map(own => parseFloat(view.getComputedStyle(own).fontSize))),
    width: page.documentElement.scrollWidth,
    fetched: view.performance.getEntriesByType("resource").length,
  };
};
onload = () => document.querySelector("pre").textContent =
  JSON.stringify(Object.fromEntries([...document.querySelectorAll("iframe")].map(own => [own.name, look(own)])));
</script>"""


@pytest.fixture(scope="module")
def pages(single, followed, parent):  # noqa: F811
    results = {"single": single, "followed": followed, "batch": parent.score(SAMPLES, explain=True)}
    return {name: written(own, "html").decode() for name, own in results.items()}


@pytest.fixture(scope="module")
def seen(pages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    for name, page in pages.items():
        (folder / f"{name}.html").write_text(page, encoding="utf-8")
    frames = [
        f'<iframe name="{name} {device}" src="{name}.html" width="{width}" height="9000"></iframe>'
        for name in pages
        for device, width in WIDTHS.items()
    ]
    (folder / "probe.html").write_text("<!doctype html>" + "".join(frames) + PROBE)
    dump = browse(folder, "--dump-dom", (folder / "probe.html").as_uri())
    return json.loads(unescape(re.search("<pre>(.*?)</pre>", dump)[1]))


def test_on_a_screen_the_pictures_come_first_then_the_risks_side_by_side_then_the_steps(seen):
    page = seen["single screen"]
    brock, mayo = page["panels"]
    assert (len(page["views"]), len(page["steps"])) == (3, 3)
    assert page["views"][0]["bottom"] < brock["top"] == mayo["top"] < mayo["bottom"] < page["steps"][0]["top"]
    for view, outline in zip(page["views"], page["outlines"], strict=True):
        assert outline["width"] / view["width"] == pytest.approx(12 / 50, abs=0.04)
        assert outline["x"] + outline["width"] / 2 == pytest.approx(view["x"] + view["width"] / 2, abs=3)


def test_the_earlier_scan_is_beside_todays(seen):
    views = seen["followed screen"]["views"]
    assert len(views) == 18
    assert len({view["top"] for view in views[:6]}) == 1


def test_a_flagged_result_differs_in_colour_and_in_line(seen):
    [ok, *_], [flagged] = seen["batch screen"]["ok"], seen["batch screen"]["flagged"]
    assert all(one != other for one, other in zip(ok, flagged, strict=True))


@pytest.mark.parametrize("name", ["single", "followed", "batch"])
def test_on_a_phone_nothing_is_too_wide_or_too_small(seen, name):
    page = seen[f"{name} phone"]
    assert (page["width"], page["fetched"]) == (WIDTHS["phone"], 0)
    assert page["smallestText"] >= 10.5
    assert all(view["width"] > 100 for view in page["views"])


@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize(("name", "sheets"), [("single", 1), ("followed", 1), ("batch", 1 + len(SAMPLES))])
def test_one_patient_prints_on_one_sheet(pages, tmp_path, name, sheets, paper):
    (tmp_path / "page.html").write_text(f"{pages[name]}<style>@page {{ size: {paper}; }}</style>", encoding="utf-8")
    browse(tmp_path, f"--print-to-pdf={tmp_path / 'page.pdf'}", (tmp_path / "page.html").as_uri())
    printed = (tmp_path / "page.pdf").read_bytes()
    assert len(re.findall(rb"/Type\s*/Page\b", printed)) == sheets
    assert re.search(rb"/MediaBox \[0 0 " + {"A4": b"59[45]", "Letter": b"612"}[paper], printed)
