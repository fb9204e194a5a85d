import shutil

import pytest

# Software WebGL, so that results do not depend on a graphics card; and no use of the network.
FLAGS = """--use-angle=swiftshader --enable-unsafe-swiftshader --disable-background-networking
    --disable-component-update --disable-quic --disable-sync --no-first-run""".split()


@pytest.fixture(scope="session")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()
