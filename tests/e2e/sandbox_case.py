"""What the tests of run-sandbox share, on every fabric."""

import contextlib
import os
import pty
import re
import select
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import programs
from waiting import PATIENCE_S, wait_for

SANDBOX = programs.SOURCE / "run-sandbox"
SITE = Path(__file__).resolve().with_name("site.topo")


def processes_in(folder: Path) -> list[str]:
    """Those whose working folder is in `folder`, deleted or not."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/cwd").startswith(str(folder)):
                found.append(Path(f"/proc/{pid}/cmdline").read_text())
    return found


class SandboxCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *command: Any, **streams: Any) -> "subprocess.Popen[str]":
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        env = {**os.environ, "TMPDIR": str(self.folder)}
        sandbox = self.enterContext(subprocess.Popen(command, cwd=self.folder, env=env, text=True, **streams))
        self.addCleanup(sandbox.terminate)
        return sandbox

    def finish(self, sandbox: "subprocess.Popen[str]", status: int) -> tuple[str, str]:
        try:
            output = sandbox.communicate(timeout=2 * PATIENCE_S)
        except subprocess.TimeoutExpired as late:
            self.fail(f"The sandbox has not ended. So far: {late.stdout!r} {late.stderr!r}")
        self.assertEqual(sandbox.returncode, status, "\n".join(filter(None, output)))
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertEqual(processes_in(self.folder), [])
        return output

    def start_on_a_terminal(self, *command: Any) -> "tuple[subprocess.Popen[str], Callable[..., None], int]":
        """Also gives a function that types keys and judges the screen at the next prompt, and the terminal."""
        keyboard, terminal = pty.openpty()
        for descriptor in (keyboard, terminal):
            self.addCleanup(os.close, descriptor)
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        sandbox = self.start("setsid", "--ctty", *command, **streams)

        def enter(keys: str, expected: str = "^") -> None:
            screen = bytearray()

            def has_prompt() -> bool:
                while select.select([keyboard], [], [], 0)[0]:
                    screen.extend(os.read(keyboard, 65536))
                return sandbox.poll() is not None or bool(re.search(rb"sandbox h1[$#] $", screen))

            os.write(keyboard, keys.encode())
            try:
                wait_for(has_prompt, "a prompt")
            finally:
                self.assertRegex(screen.decode(errors="replace"), expected)

        return sandbox, enter, terminal
