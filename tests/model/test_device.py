"""The preloaded library behaves as the kernel's devices and sysfs do, under the unchanged libibumad."""

import os
import signal
import subprocess
import unittest

from model_case import ModelCase
from model_fabric import wait_for

PROBE = os.environ["QSM_BUILD"] + "/tests/bin/umad_probe"


class DeviceTest(ModelCase):
    def setUp(self):
        self.serve("ft2 4", "Limit sm1 vl15_buffer=4096")

    def start_probe(self, what):
        probe = self.fabric.start("sm1", [PROBE, what], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(probe.stdout.readline(), "ready\n")
        return probe

    def hold_open(self, host, device):
        script = f"exec 3<>/dev/infiniband/{device}; echo open; read line"
        return self.fabric.start(host, ["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def test_timeout_takes_real_time_and_a_tid_in_flight_is_refused(self):
        self.output("sm1", PROBE, "time-out")
        self.assertEqual(self.rules_broken("umad_probe["), {"tid-in-flight"})

    def test_unread_mads_queue_up_in_order(self):
        self.output("sm1", PROBE, "read-late")

    def test_writes_do_not_wait_for_the_model_and_outlive_their_writer(self):
        probe = self.start_probe("write-and-die")
        before = self.fabric.counters()["mads"]
        self.fabric.server.send_signal(signal.SIGSTOP)
        try:
            probe.communicate("\n", timeout=30)
        finally:
            self.fabric.server.send_signal(signal.SIGCONT)
        self.assertEqual(self.fabric.counters()["mads"], before + 50)

    def test_agents_queue_and_issm_survive_an_exec(self):
        self.start_probe("exec")
        self.assertTrue(self.fabric.port("sm1")["is_sm"])
        self.assertEqual(self.rules_broken(), set())

    def test_short_header_after_an_exec_is_caught_on_read_and_write(self):
        self.output("sm1", PROBE, "exec-forgetting-the-header")
        self.assertEqual([(breach.rule, breach.count) for breach in self.fabric.breaches()], [("header-size", 2)])

    def test_registering_again_after_an_exec_is_caught(self):
        self.output("sm1", PROBE, "exec-reopening")
        self.assertEqual(self.rules_broken(), {"sa-gap"})

    def test_stopped_process_keeps_issm_and_holds_up_nobody(self):
        probe = self.start_probe("hold")
        probe.send_signal(signal.SIGSTOP)
        self.assertNotEqual(self.fabric.run("h1", ["sminfo", "-t", "20", "-D", "0,1,1"]).returncode, 0)
        self.assertIn("IsSM", self.output("h1", "smpquery", "-D", "portinfo", "0,1,1"))
        probe.kill()
        wait_for(lambda: not self.fabric.port("sm1")["is_sm"], "IsSM to clear")

    def test_second_open_of_issm_waits_for_the_first_to_die(self):
        first = self.start_probe("hold")
        second = self.hold_open("sm1", "issm0")
        with self.assertRaises(subprocess.TimeoutExpired):
            second.communicate("\n", timeout=0.3)
        first.kill()
        self.assertEqual(second.communicate(timeout=30)[0], "open\n")

    def test_removed_device_gives_errors_and_can_return(self):
        probe = self.start_probe("hold")
        self.fabric.console("Device sm1 absent")
        self.assertEqual(probe.wait(30), 0)
        self.assertNotIn("mlx5_0", self.fabric.run("sm1", ["ibstat", "-l"]).stdout)
        self.fabric.console("Device sm1 present")
        self.start_probe("hold")

    def test_denied_device_is_listed_but_does_not_open(self):
        self.fabric.console("Device sm1 denied")
        self.assertIn("mlx5_0", self.output("sm1", "ibstat", "-l"))
        self.assertIn("Permission denied", self.fabric.run("sm1", ["cat", "/dev/infiniband/umad0"]).stdout)

    def test_hundreds_of_clients_are_served(self):
        clients = [self.hold_open(f"h{1 + n % 3}", "umad0") for n in range(300)]
        self.assertEqual([client.stdout.readline() for client in clients], ["open\n"] * 300)
        self.assertIn("leaf0", self.output("h1", "smpquery", "-D", "nodedesc", "0,1"))

    def test_sysfs_is_live_and_shows_every_port(self):
        topology = self.fabric.folder / "two-ports"
        topology.write_text('Hca 2 "a"\n[2] "s"[1]\n\nSwitch 2 "s"\n')
        self.serve(topology)
        self.assertRegex(self.output("a", "ibstat"), r"Port 1:\s+State: Down(.|\n)*Port 2:\s+State: Initializing")
        self.assertIn(".s\n", self.output("a", "smpquery", "-P", "2", "-D", "nodedesc", "0,2"))
        self.fabric.console('Baselid "a"[2] 17')
        self.fabric.console('Unlink "s"')
        self.assertRegex(self.output("a", "ibstat", "mlx5_0", "2"), r"State: Down(.|\n)*Base lid: 17")


if __name__ == "__main__":
    unittest.main()
