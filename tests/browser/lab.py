"""Start JupyterLab, and work in it through headless Chromium."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from support import program, user_environment

PATIENCE = 180  # seconds: generous, because other tests share the processor


def find_chromium():
    return program("chromium", "chromium-browser", "google-chrome")


@contextmanager
def browser_page(scale=1):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=offline)
        page = browser.new_page(viewport={"width": 1280, "height": 1000}, device_scale_factor=scale)
        page.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        try:
            yield page
        finally:
            browser.close()


@contextmanager
def jupyter(command, cwd, home):
    """Run a command that starts JupyterLab, for a user whose settings are in `home`. Yield its address and token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "ServerApp": {"ip": "127.0.0.1", "port": port, "open_browser": False},
        "LabApp": {
            "open_browser": False,
            "expose_app_in_browser": True,
            "news_url": None,
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "extension_manager": "readonly",
        },
    }
    config = home / "JUPYTER_CONFIG_DIR"
    write_json(config / "jupyter_server_config.json", settings)
    preferences = config / "lab/user-settings/@jupyterlab"
    write_json(preferences / "notebook-extension/tracker.jupyterlab-settings", {"windowingMode": "none"})
    write_json(preferences / "apputils-extension/notification.jupyterlab-settings", {"fetchNews": "false"})
    log = home / "jupyter.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=cwd, env=user_environment(home), stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        about = json.loads((home / f"JUPYTER_DATA_DIR/runtime/jpserver-{server.pid}.json").read_text())
        yield f"http://{urlsplit(about['url']).netloc}", about["token"]
    finally:
        server.terminate()
        server.wait(PATIENCE)


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def menu(page, name, item):
    page.get_by_role("menubar").get_by_text(name, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def wait_until_idle(page):
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")
    expect(page.locator(".jp-InputPrompt", has_text="[*]")).to_have_count(0)


def cell(page, cell_id):
    cells = "jupyterapp.shell.currentWidget.content.widgets"
    index = page.evaluate(f"id => {cells}.findIndex(cell => cell.model.id === id)", cell_id)
    assert index >= 0, f"there is no cell called {cell_id}"
    return page.locator(".jp-Notebook:visible .jp-Cell").nth(index)


def run_cell(page, cell_id, typed=None):
    """Click into a cell, perhaps replace its text, and press Shift + Enter. Return the cell."""
    found = cell(page, cell_id)
    if found.locator(".jp-RenderedMarkdown").count():
        found.locator(".jp-RenderedMarkdown").dblclick()
    found.locator(".cm-content").click()
    if typed is not None:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(typed)
    page.keyboard.press("Shift+Enter")
    wait_until_idle(page)
    return found


def set_theme(page, theme):
    page.evaluate("theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", f"JupyterLab {theme}")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
