"""run-sandbox's three modes, and that it leaves nothing behind."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import programs
from harness import SMALL_TREE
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


class Sandbox(unittest.TestCase):
    simulator = "ibsim"

    def setUp(self) -> None:
        self.command = (SANDBOX, "--fabric", self.simulator)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *command: Any, **streams: Any) -> "subprocess.Popen[str]":
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        env = {**os.environ, "TMPDIR": str(self.folder)}
        sandbox = self.enterContext(subprocess.Popen(command, cwd=self.folder, env=env, text=True, **streams))
        self.addCleanup(sandbox.terminate)
        return sandbox

    def finish(self, sandbox: "subprocess.Popen[str]", status: int) -> tuple[str, str]:
        output = sandbox.communicate(timeout=2 * PATIENCE_S)
        self.assertEqual(sandbox.returncode, status, "\n".join(filter(None, output)))
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertEqual(processes_in(self.folder), [])
        return output

    def test_without_a_terminal_it_shows_a_takeover(self) -> None:
        output, _ = self.finish(self.start(*self.command), 0)
        self.assertRegex(output, r"(?s)sm1 +MASTER.*sm2 +MASTER.*Everything was kept")

    def test_command_runs_on_a_host_of_a_real_site_and_gives_the_exit_status(self) -> None:
        script = "sminfo; setsid sleep 600 & exit 7"
        output, _ = self.finish(self.start(*self.command, SITE, "--", "sh", "-c", script), 7)
        self.assertRegex(output, r"^sminfo: .* priority 14 state 3 SMINFO_MASTER\n$")

    def test_bad_arguments_give_one_line(self) -> None:
        for word in ("missing.topo", "ft2 1", __file__):
            _, errors = self.finish(self.start(*self.command, word), 2)
            self.assertRegex(errors, rf"^run-sandbox: .*{re.escape(word)}.*; .*\n$")

    def test_signals_leave_nothing_behind(self) -> None:
        for how in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            sandbox = self.start(*self.command, SMALL_TREE, "--", "fabprobe", "watch", "600")
            self.assertIn("watching", sandbox.stdout.readline())
            sandbox.send_signal(how)
            self.finish(sandbox, 128 + how)

    def test_shell_has_the_tools_and_outlives_the_master_and_ctrl_c(self) -> None:
        keyboard, terminal = pty.openpty()
        for descriptor in (keyboard, terminal):
            self.addCleanup(os.close, descriptor)
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        sandbox = self.start("setsid", "--ctty", *self.command, SMALL_TREE, **streams)

        def enter(keys: str, expected: str = "") -> None:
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

        enter("", r"(?s)sm1 +MASTER.*kill-member.*pull-cable")
        enter("ibroute -D 0,1\n", "valid lids dumped")
        enter("pull-cable leaf1 3; iblinkinfo\n", r"3\[ *\] ==\( *Down")
        enter("plug-cable leaf1 3\n", "Plugged")
        enter("pull-cable leaf1 99\n", "no cable on port 99")
        enter("\x03", r"\^C")
        enter("kill-member sm1; until sminfo | grep 'priority 10 state 3'; do sleep 0.1; done\n", "SMINFO_MASTER")
        enter("until qsmctl status | grep 'sm2 *MASTER'; do sleep 0.1; done\n", "sm2 +MASTER")
        enter("start-member sm1\n", "Started sm1")
        os.write(keyboard, b"exit 0\n")
        self.finish(sandbox, 0)


class SandboxOnTheModel(Sandbox):
    simulator = "model"
