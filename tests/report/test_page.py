import base64
import html
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor, report

NAMES = [
    "<script>alert(1)</script>",
    r"$\frac{a}{$",
    "温度 °C",
    "\x1b[31mred",
    "_x" + "long " * 60,
    "{{ 7 * 7 }}",
]


@pytest.fixture(scope="module")
def report_inputs():
    """A classifier of 20 classes and 120 columns, with names that need escaping."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 20, 300)
    X = pd.DataFrame(rng.normal(size=(300, 120)), columns=[*NAMES, *map(str, range(114))])
    X[NAMES] += 10 * rng.normal(size=(20, 6))[codes]
    y = pd.Series([f"${code}$ <b>é" for code in codes], name='"><img src=x>')
    model = BoundedMLPClassifier((8,), max_iter=100, random_state=0).fit(X[:200], y[:200])
    return model, report.assess(model, X[200:], y[200:]), X


@pytest.fixture(scope="module")
def page(report_inputs, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    report.write_report(path, *report_inputs, notes=NAMES, warnings=NAMES[:1])
    return path


def test_names_stay_text_in_the_page_and_its_plots(page):
    text = page.read_text(encoding="utf-8")
    assert not re.search("<script|<img src=x|\x1b|<b>é", text)
    assert all(name in html.unescape(text) for name in (*NAMES[:3], r"\x1b[31mred", NAMES[-1]))
    sources = re.findall(r'(?:src|href)="([^"]*)"', text)
    assert all(source.startswith("data:") for source in sources)
    plots = [ElementTree.fromstring(base64.b64decode(source.split(",")[1])) for source in sources[1:]]
    assert {*NAMES[:3], "6 others"} <= {text for plot in plots for text in plot.itertext()}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_every_plot_and_needs_no_horizontal_scrolling(page, tmp_path):
    probe = """<script>onload = () => document.title = "RESULT " + [
        [...document.images].filter(image => image.naturalWidth > 100).length, document.images.length,
        document.scripts.length, document.documentElement.scrollWidth <= innerWidth]</script>"""
    # The page's own policy would stop the probe.
    text = re.sub(r"<meta http-equiv[^>]*>", probe, page.read_text(encoding="utf-8"))
    (tmp_path / "probe.html").write_text(text, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=600,800 --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", (tmp_path / "probe.html").as_uri()]
    assert b"<title>RESULT 6,6,1,true" in subprocess.run(command, capture_output=True, timeout=180).stdout


def test_the_confusion_matrix_equals_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    y = rng.integers(0, 3, 90)
    model = BoundedMLPClassifier((4,), bounds=1, random_state=0).fit(X, y)
    assessment = report.assess(model, X, y)
    cells = [int(text.get_text()) for text in report.plot_confusion(assessment).axes[0].texts]
    assert cells == confusion_matrix(y, model.predict(X)).ravel().tolist()
    with pytest.raises(ValueError, match="for a regression"):
        report.plot_residuals(assessment)
    with pytest.raises(ValueError, match="fixed bounds"):
        report.plot_path(model)


def test_partial_dependence_has_the_slope_of_the_selected_target(tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 2))
    Y = X * (2, -3)
    model = BoundedMLPRegressor((), bounds=None, scaling="standard", random_state=0).fit(X, Y)
    (curve,) = report.plot_effects(model, X, ["x1"], output=1).axes[0].lines
    assert np.polyfit(*curve.get_data(), 1)[0] == pytest.approx(-3, abs=0.01)
    report.write_report(tmp_path / "page.html", model, report.assess(model, X, Y, output=1), X)
    assert "Predicted against actual" in (tmp_path / "page.html").read_text(encoding="utf-8")
