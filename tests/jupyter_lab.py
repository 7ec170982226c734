"""A JupyterLab of its own, on the loopback interface, with a notebook open in headless Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import voxray

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE = 60  # Seconds, for a busy machine with a cold kernel cache.


def missing_tools():
    modules = ("jupyterlab", "ipykernel", "nbformat", "jupyter_rfb", "playwright")
    return [name for name in modules if not find_spec(name)] + ([] if CHROMIUM else ["chromium"])


def kernel_environment(folder):
    """Kernels import this voxray, and Jupyter neither reads nor writes the user's own settings."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    paths = [str(Path(voxray.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {name: str(folder / name.lower()) for name in names} | {"PYTHONPATH": os.pathsep.join(paths)}


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def _service(command, log_path, environment, read_port):
    """Gives the port that a program has chosen, and ends the program afterwards."""
    with log_path.open("w") as log:
        process = subprocess.Popen(
            command, env=os.environ | environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )

    def port():
        assert process.poll() is None, log_path.read_text()
        with contextlib.suppress(OSError, ValueError, IndexError):
            return read_port(process)

    try:
        yield wait_for(port, log_path.stem)
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()


def _server(folder, token):
    environment = kernel_environment(folder) | {"JUPYTER_TOKEN": token}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        f"--ServerApp.root_dir={folder}",
        "--LabApp.expose_app_in_browser=True",
        # These would look things up on the internet.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    settings = Path(environment["JUPYTER_CONFIG_DIR"], "lab/user-settings/@jupyterlab/apputils-extension")
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text(
        '{"fetchNews": "false", "checkForUpdates": false}'
    )

    def read_port(process):
        facts = Path(environment["JUPYTER_RUNTIME_DIR"], f"jpserver-{process.pid}.json")
        return json.loads(facts.read_text())["port"]

    return _service(
        [sys.executable, "-m", "jupyterlab", *options], folder / "server.log", environment, read_port
    )


def _browser(folder):
    options = [
        "--headless",
        "--no-sandbox",
        "--no-first-run",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1360,1100",
        "--remote-debugging-port=0",
        f"--user-data-dir={folder / 'browser'}",
    ]

    def read_port(_):
        return int((folder / "browser" / "DevToolsActivePort").read_text().split()[0])

    return _service([CHROMIUM, *options, "about:blank"], folder / "browser.log", {}, read_port)


def command(page, name):
    page.evaluate("name => { jupyterapp.commands.execute(name) }", name)


@contextlib.contextmanager
def running_notebook(folder, source):
    """Runs `source`, which shows a viewer, in `folder / "test.ipynb"`.

    Gives a context that attaches Playwright to the page. Outside it the page runs on unobserved, and faster.
    """
    import nbformat
    from playwright.sync_api import sync_playwright

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)], metadata=kernel)
    nbformat.write(notebook, folder / "test.ipynb")
    token = secrets.token_hex(16)
    with _server(folder, token) as port, _browser(folder) as debugging_port, sync_playwright() as playwright:

        @contextlib.contextmanager
        def attached():
            with playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{debugging_port}") as browser:
                page = browser.contexts[0].pages[0]
                page.set_default_timeout(PATIENCE * 1000)
                try:
                    yield page
                finally:
                    page.screenshot(path=folder / "last.png")

        with attached() as page:
            page.goto(f"http://127.0.0.1:{port}/lab/tree/test.ipynb?token={token}")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
            )
            command(page, "notebook:run-all-cells")
            output = page.locator(".jp-Cell-outputArea")
            output.locator('img[src^="blob:"], .jp-RenderedText:has-text("Traceback")').first.wait_for()
            assert "Traceback" not in output.inner_text(), output.inner_text()
        yield attached
