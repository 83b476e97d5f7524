"""Every report is loaded, at a phone's, a tablet's and a laptop's width, into frames of one local page."""

import html
import json
import os
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edgeelm.report.page import write_report
from tests.report.page.support import write_log
from tests.service import fitted, readings
from tests.support import need, random_model

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
WIDTHS = PHONE, TABLET, DESKTOP = 360, 740, 1100
KINDS = ("classifier", "regressor", "windows", "detector", "forecaster")
MEASURE = """
onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
    const box = (element) => element.getBoundingClientRect();
    const touch = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const ticks = all(".plot > svg").map((plot) => [...plot.querySelectorAll("text")].map(box));
    found[frame.name] = {
      text: page.body.innerText,
      active: all("script, img, link, iframe, object, [src], [href]:not([href^='#'])").length,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      scrolling: all(".scroll, pre").filter((table) => table.scrollWidth > table.clientWidth + 1).length,
      smallestCell: Math.min(...all("td").map((cell) => parseFloat(getComputedStyle(cell).fontSize)), 99),
      smallestTick: Math.min(...ticks.flat().map((tick) => tick.height)),
      collisions: ticks.flatMap((own) => own.filter((a) => own.some((b) => a !== b && touch(a, b)))).length,
      drawn: all(".plot path").filter((path) => box(path).width > 50).length,
      plots: ticks.length,
      levelsNamed: all(".trend span, .trend text").filter((label) => /^(warning|alarm) level$/.test(label.textContent))
        .filter((label) => !touch(box(label), box(label.closest("figure").querySelector("rect")))).length,
    };
  }
  document.body.textContent = JSON.stringify(found);
};
"""


def chromium(page, *options):
    need("chromium")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *FLAGS.split(), *as_root, f"--user-data-dir={page.with_suffix('.profile')}", *options]
    return subprocess.run(
        [*command, page.as_uri()], capture_output=True, encoding="utf-8", check=True, timeout=120
    ).stdout


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    model, path = random_model(180, n_outputs=26), tmp_path_factory.mktemp("crowded") / "report.html"
    labels = tuple(f"a long label for the fault of kind {i}" for i in range(26))
    write_report(replace(model, head=replace(model.head, labels=labels)), path, quick=True)
    return path


@pytest.fixture(scope="module")
def measured(made, crowded):
    pages = {kind: made(kind).page for kind in KINDS} | {"crowded": crowded.read_text(encoding="utf-8")}
    model, path = random_model(n_outputs=10), crowded.with_name("broad.html")
    labels = tuple(f"OR00{i}" for i in range(10))
    write_report(replace(model, head=replace(model.head, labels=labels)), path, quick=True)
    pages["broad"] = path.read_text(encoding="utf-8")
    write_log(log := crowded.with_name("log.csv"), np.vstack([readings(300, 1), readings(100, 2, 1)]))
    write_report(fitted(readings(400, 0)), path, log, quick=True)
    pages["condition"] = path.read_text(encoding="utf-8")
    frames = [
        f'<iframe name="{name} {width}" width="{width}" srcdoc="{html.escape(page)}"></iframe>'
        for name, page in pages.items()
        for width in WIDTHS
    ]
    host = crowded.with_name("frames.html")
    host.write_text(f'<!DOCTYPE html><meta charset="utf-8"><script>{MEASURE}</script>{"".join(frames)}', "utf-8")
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", chromium(host, "--dump-dom"), re.DOTALL)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", [*KINDS, "crowded", "broad", "condition"])
def test_it_fits_the_screen_and_its_charts_can_be_read(measured, name, width):
    found = measured[f"{name} {width}"]
    assert found["overflow"] == found["collisions"] == 0
    assert found["scrolling"] == 0
    assert found["smallestCell"] >= 11
    assert found["drawn"] >= found["plots"] > 0
    assert found["smallestTick"] >= 10


@pytest.mark.parametrize("width", WIDTHS)
def test_the_levels_of_the_trend_are_named_where_the_curve_cannot_reach(measured, width):
    assert measured[f"condition {width}"]["levelsNamed"] == 2


def test_names_stay_text_and_nothing_is_fetched(measured, made, kind):
    found, case = measured[f"{kind} {DESKTOP}"], made(kind)
    labels = case.labels if kind in ("classifier", "windows", "detector") else []
    assert all(text in found["text"] for text in [case.input, *labels])
    assert found["active"] == 0
    assert not re.search(r"url\(|@import|https?:", case.page)


def test_a_crowded_report_prints_on_a_few_pages(crowded):
    chromium(crowded, f"--print-to-pdf={crowded.with_suffix('.pdf')}")
    assert 3 <= len(re.findall(rb"/Type\s*/Page\b", crowded.with_suffix(".pdf").read_bytes())) <= 8
