"""The ticks of an axis of dates, in Chromium."""

import numpy as np
import pandas as pd
import pytest

import hiersel

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("step", ["1s", "10min", "1D", "5D", "400D"])
def test_each_tick_is_a_date_at_its_own_place(browser, tmp_path, step):
    times = pd.date_range("1968-11-20", periods=60, freq=step)
    data = pd.DataFrame({"t": times, "y": np.arange(60) + np.resize([0, 1], 60)})
    page = browser.new_context(offline=True).new_page()
    page.goto(hiersel.forward("y ~ t", data).to_html(tmp_path / "page.html").as_uri())
    (chart := page.locator("svg[aria-label='y against t']")).wait_for()
    ticks = chart.locator("text.hs-tick[text-anchor=middle]").all()
    shares = [(pd.Timestamp(tick.text_content()) - times[0]) / (times[-1] - times[0]) for tick in ticks]
    line = chart.locator(".hs-line").evaluate("line => [line.getBBox().x, line.getBBox().width]")
    assert len(ticks) >= 2
    places = [float(tick.get_attribute("x")) for tick in ticks]
    np.testing.assert_allclose(places, line[0] + line[1] * np.array(shares), atol=1)
