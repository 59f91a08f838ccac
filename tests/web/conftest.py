import browsers
import pytest


@pytest.fixture(scope="module")
def browser(request, tmp_path_factory):
    """Chromium, unless a test names others by indirect parameters."""
    name = getattr(request, "param", "chromium")
    with getattr(browsers, name)(tmp_path_factory.mktemp(name)) as started:
        yield started


@pytest.fixture
def tab(browser):
    with browser.tab() as opened:
        yield opened
        assert not opened.faults
