"""A real Chromium, driven by Playwright. Mark the tests that use it with `browser`."""

import shutil

import pytest

from fairsteer.testbed.packages import Unavailable
from support.services import skip_if_unavailable

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def find_chromium():
    found = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if found is None:
        raise Unavailable("no Chromium is on PATH; install the package chromium")
    return found


@pytest.fixture(scope="module")
def browser():
    """Playwright's `Browser`, shared by a module's tests: close the contexts and pages that you open.

    While Playwright runs, its thread can run no other event loop, so it must not outlast the module.
    """
    from playwright.sync_api import sync_playwright

    with skip_if_unavailable():
        program = find_chromium()
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_QUIET, timeout=120_000)
        yield chromium
        chromium.close()
