"""The status page in Chromium, which is given no name but loopback to resolve."""

import shutil
import subprocess
import tempfile

CHROMIUM = shutil.which("chromium")
FLAGS = ("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-proxy-server",
         "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
         "--window-size=1280,1800", "--virtual-time-budget=3000")


def render(url, *flags):
    """The page's markup, once its script has drawn it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        return subprocess.run([CHROMIUM, *FLAGS, f"--user-data-dir={profile}", *flags, "--dump-dom", url], check=True,
                              capture_output=True, text=True, timeout=120).stdout
