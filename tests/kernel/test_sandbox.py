"""run-sandbox --fabric kernel: its three modes, and that it leaves nothing behind. Each start costs a boot."""

import signal
import subprocess
import sys
import tempfile
import termios
import unittest
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("yardstick", "e2e")]
from sandbox_case import SANDBOX, SITE, SandboxCase  # noqa: E402

COMMAND = (SANDBOX, "--fabric", "kernel")
SCRIPT = """#!/bin/bash
read -r line && echo "read $line, in $PWD, with $1"
echo aside >/dev/stderr
ping-host h1 h5 && ping-host -4 h20 h1
kill-member sm1 && ping-host --route h5 h20
qsmctl wait-up >/dev/null && qsmctl status | grep -o 'sm2 *MASTER'
pull-cable h20 1; ping-host --wait 1 h1 h20; echo "status $?"
plug-cable h20 1; ping-host --wait 60 h1 h20
on h5 ip -brief -4 address show ib0 | grep -o '10[.]0[0-9.]*'
for mistake in 'ping-host h1 h2' 'ping-host h1 h1' 'kill-member sm1' 'pull-cable leaf1 9' 'on h2 true' 'fabric Up'; do
    $mistake; echo "status $?"
done 2>&1
setsid sleep 600 &
exit 7
"""
EXPECTED = """read input, in {folder}, with two words
h1 reaches h5 by IPv4 and IPv6.
h20 reaches h1 by IPv4.
Ended sm1 with SIGKILL.
h5 reaches h20 by rdma_cm.
sm2   MASTER
Pulled the cable from port 1 of h20.
h1 does not reach h20 by IPv4 on ib0.
status 1
Plugged the cable into port 1 of h20.
h1 reaches h20 by IPv4 and IPv6.
10.0.0.2
ping-host: h2 has no real kernel; "ip netns" lists the hosts that do
status 2
ping-host: h1 is named twice; name different hosts
status 2
sm1 is not running; start-member sm1 starts it
status 1
leaf1 has no cable on port 9; $QSM_SANDBOX/topology lists the cables
status 1
h2 has no real kernel; use one of h1 h5 h20 sm1 sm2 sm3
status 1
"Up" is not a command; see Help
status 1
"""


class KernelSandbox(SandboxCase):
    def test_without_a_terminal_hosts_ping_through_a_takeover(self) -> None:
        output, _ = self.finish(self.start(*COMMAND), 0)
        self.assertRegex(output, r"(?s)sm1 +MASTER.*sm2 +MASTER.*Pings lost: +\d+ of [1-9].*all 6 real hosts reach")

    def test_script_runs_in_the_guest_with_its_streams_and_gives_the_exit_status(self) -> None:
        script = Path(self.enterContext(tempfile.TemporaryDirectory()), "script")
        script.write_text(SCRIPT)
        script.chmod(0o755)
        sandbox = self.start(*COMMAND, "--", script, "two words", stdin=subprocess.PIPE)
        sandbox.stdin.write("input\n")
        output, errors = self.finish(sandbox, 7)
        self.assertEqual(output, EXPECTED.format(folder=self.folder))
        self.assertRegex(errors, r"(?s)sm1 +MASTER.*\naside\n$")

    def test_real_site_comes_up_and_a_signal_leaves_nothing_behind(self) -> None:
        sandbox = self.start(*COMMAND, SITE, "--", "sh", "-c", "ping-host h1 sm3 && sleep 1000000")
        self.assertEqual(sandbox.stdout.readline(), "h1 reaches sm3 by IPv4 and IPv6.\n")
        sandbox.send_signal(signal.SIGTERM)
        self.finish(sandbox, 128 + signal.SIGTERM)

    def test_hosts_ping_in_the_shell_while_members_are_killed(self) -> None:
        sandbox, enter, terminal = self.start_on_a_terminal(*COMMAND)
        enter("", r"(?s)sm1 +MASTER.*ping-host.*kill-member")
        enter("ping -i 0.1 h5 >pings &\n")
        enter("\x03", r"\^C")
        enter("kill-member sm1; ping-host h5 h20\n", "h5 reaches h20")
        enter("start-member sm1; kill-member sm2; ping-host --wait 60 --route h1 h20\n", "h1 reaches h20")
        enter("kill -INT %1; wait; tail -n 3 pings\n", r"[1-9]\d* packets received")
        enter("exit 3\n")
        self.finish(sandbox, 3)
        self.assertTrue(termios.tcgetattr(terminal)[3] & termios.ICANON, "the terminal was left raw")


if __name__ == "__main__":
    unittest.main()
