"""run-sandbox's three modes on the two simulators, and that it leaves nothing behind."""

import re
import signal

from harness import SMALL_TREE
from sandbox_case import SANDBOX, SITE, SandboxCase


class Sandbox(SandboxCase):
    simulator = "ibsim"

    def setUp(self) -> None:
        super().setUp()
        self.command = (SANDBOX, "--fabric", self.simulator)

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
        sandbox, enter, _ = self.start_on_a_terminal(*self.command, SMALL_TREE)
        enter("", r"(?s)sm1 +MASTER.*kill-member.*pull-cable")
        enter("ibroute -D 0,1\n", "valid lids dumped")
        enter("pull-cable leaf1 3; iblinkinfo\n", r"3\[ *\] ==\( *Down")
        enter("plug-cable leaf1 3\n", "Plugged")
        enter("pull-cable leaf1 99\n", "no cable on port 99")
        enter("\x03", r"\^C")
        enter("kill-member sm1; until sminfo | grep 'priority 10 state 3'; do sleep 0.1; done\n", "SMINFO_MASTER")
        enter("until qsmctl status | grep 'sm2 *MASTER'; do sleep 0.1; done\n", "sm2 +MASTER")
        enter("start-member sm1\n", "Started sm1")
        enter("exit 0\n")
        self.finish(sandbox, 0)


class SandboxOnTheModel(Sandbox):
    simulator = "model"
