"""What is past a limit is refused, quickly and in plain words, and the rest runs."""

import contextlib
import json
import shutil
import signal
import socket
import struct
import subprocess
import unittest

from model_fabric import wait_for
from site_case import DEFAULT, SiteCase

MIB = 1 << 20
QUICK_S = 20  # Under the sanitizers, on a busy machine.


class LimitCase(SiteCase):
    def tearDown(self):
        self.assertEqual(self.rules_broken("qsmd"), set())

    def faults(self):
        return self.ask("status")["fabric"]["faults"]

    def probe(self, host, *words):
        program = self.fabric.build / "tests/yardstick/fabprobe"
        return json.loads(self.fabric.run(host, [program, *map(str, words)]).stdout)

    def host_ports(self):
        return self.fabric.ports("h*") + self.fabric.ports("sm?")

    def served_hosts(self):
        return sum(host["carrier"] and host["paths"] > 0 for host in self.fabric.hosts())


class DisplacedHostTest(LimitCase):
    def tearDown(self):
        # No Set can take a LID away, so the host that was displaced still shows it, on a link that stays in Init.
        self.assertLessEqual(self.rules_broken("qsmd"), {"duplicate-lid"})

    def has_lids_for(self, host_count):
        ports = [port for port in self.host_ports() if port["state"] == "Active"]
        lids = {port["lid"] for port in ports} | {self.fabric.port(f"{kind}{number}", 0)["lid"]
                                                  for kind, count in (("leaf", 12), ("top", 6))
                                                  for number in range(count)}
        return len(ports) == host_count and lids == set(range(1, 64))

    def test_switch_that_comes_when_no_lid_is_free_takes_one_hosts(self):
        self.serve("ft2 12", 'Limit "top0" lft_cap=64', 'Hosts "*"', 'Unlink "top5"')
        self.start_qsmd()
        wait_for(lambda: self.served_hosts() == 46, "the hosts that have a LID to be served")
        before = {port["guid"]: port["lid"] for port in self.host_ports()}
        self.fabric.console('ReLink "top5"')
        wait_for(lambda: self.has_lids_for(45), "the switch to get a host's LID")
        wait_for(lambda: self.fabric.port("top5")["state"] == "Active", "the switch to carry traffic")
        self.assertEqual({port["guid"]: port["lid"] for port in self.host_ports()}, before)
        self.assertIn("no LID is left", self.faults()[0])
        self.assertEqual(self.fabric.verdict()["credit_loop"], 0)

    def test_master_that_adopts_a_fabric_with_no_free_lid_takes_one_hosts(self):
        self.serve("ft2 12", 'Limit "top0" lft_cap=64', 'Hosts "*"')
        self.stop(self.start_qsmd())
        self.assertEqual(self.fabric.port("h60")["lid"], 0)
        shutil.rmtree(self.fabric.folder / "data")
        self.fabric.start("h60", self.qsmd(), cwd=self.fabric.folder, stderr=subprocess.DEVNULL)
        wait_for(lambda: self.fabric.port("h60")["state"] == "Active", "the master's link to come up")
        wait_for(lambda: self.has_lids_for(45), "the master to get a host's LID")
        self.assertEqual(self.fabric.port("h1")["sm_lid"], self.fabric.port("h60")["lid"])


class FabricLimitTest(LimitCase):
    def assert_only_hosts_lack_lids(self, served, left_out):
        wait_for(lambda: self.served_hosts() >= served, "the hosts that have a LID to be served")
        hosts = self.host_ports()
        self.assertEqual(sum(port["state"] == "Active" for port in hosts), served)
        self.assertEqual([port["lid"] for port in hosts if port["state"] != "Active"], [0] * left_out)
        self.assertTrue(all(port["lid"] for pattern in ("leaf*", "top*") for port in self.fabric.ports(pattern)))
        self.assertEqual(sum("no LID is left" in fault for fault in self.faults()), left_out)
        self.assertEqual(self.fabric.verdict()["credit_loop"], 0)

    def test_hosts_past_the_last_lid_are_named_and_left_out_with_an_lmc(self):
        self.serve("ft2 28", 'Hosts "*"')
        self.start_qsmd("--lmc", "7")
        self.assert_only_hosts_lack_lids(served=0xC000 // 128 - 1, left_out=9)

    def test_hosts_past_the_smallest_table_are_named_and_left_out(self):
        self.serve("ft2 12", 'Limit "top0" lft_cap=64', 'Hosts "*"')
        self.start_qsmd()
        self.assert_only_hosts_lack_lids(served=63 - 18, left_out=27)

    def test_master_gets_a_lid_wherever_it_is(self):
        self.serve("ft2 12", 'Limit "top0" lft_cap=64', 'Hosts "*"', "Unlink sm1", "Unlink sm3",
                   'Link sm1[1] "leaf11"[6]', 'Link sm3[1] "leaf0"[1]')
        self.start_qsmd()
        self.assert_only_hosts_lack_lids(served=63 - 18, left_out=27)

    def test_lid_of_a_host_that_has_gone_serves_one_that_was_left_out(self):
        self.serve("ft2 12", 'Limit "top0" lft_cap=64', 'Hosts "*"')
        self.start_qsmd()
        wait_for(lambda: self.served_hosts() == 45, "the hosts that have a LID to be served")
        self.fabric.console("Unlink h1")
        wait_for(lambda: sum(port["state"] == "Active" for port in self.host_ports()) == 45, "another to get its LID")

    def test_joins_past_the_last_mlid_are_refused_until_a_group_ends(self):
        self.serve("ft2 4", 'Limit "top0" mft_cap=32')
        self.start_qsmd()
        answers = [self.probe("h1", "join-group", number) for number in range(101, 132)]
        self.assertEqual([answer["mlid"] for answer in answers[:29]], list(range(0xC001, 0xC01E)))
        # A sixteenth of the table is kept for partitions that are added later.
        self.assertEqual([answer["status"] for answer in answers[29:]], [0x100, 0x100])
        self.await_log("multicast tables nearly full")
        self.assertTrue(self.probe("h6", "join-group", 129)["ok"])
        wait_for(lambda: self.probe("h1", "reach", 0xC01D)["ports"] == [self.probe("h6", "local")["guid"]], "the tree")
        self.fabric.console("Unlink h1")
        wait_for(lambda: self.probe("h6", "join-group", 132)["ok"], "a join to be granted again")

    def test_qos_policy_of_the_largest_size_can_be_replaced(self):
        self.serve("ft2 4")
        self.start_qsmd("-Q")
        for level, size in ((0, 4 * MIB), (1, 0)):
            text = f"qos-levels\nqos-level\nname: DEFAULT\nsl: {level}\nend-qos-level\nend-qos-levels\n"
            self.ctl("policy", "apply", "-Y", self.write("qos", text.ljust(size, "\n")))
        self.assertIn("sl: 1", self.ctl("policy", "show"))

    def test_switches_past_63_hops_are_named_and_left_out(self):
        self.serve("ft2 4")
        chain = 'Hca 1 "sm1"\n[1] "s0"[1]\n\n' + "".join(
            f'Switch 3 "s{i}"\n[2] "h{i}"[1]\n' + f'[3] "s{i + 1}"[1]\n' * (i < 69) + f'\nHca 1 "h{i}"\n\n'
            for i in range(70))
        self.serve(self.fabric.folder / self.write("chain", chain), 'Hosts "*"')
        self.start_qsmd()
        wait_for(lambda: self.served_hosts() == 1 + 62, "the hosts within 63 hops to be served")
        self.assertEqual([self.fabric.port(f"h{i}")["lid"] for i in range(62, 70)], [0] * 8)
        self.assertRegex("\n".join(self.faults()), '^[^\n]*"s61" port 3: the far end is beyond the 63 hops[^\n]*$')
        self.assertEqual(self.fabric.port("s61", 3)["state"], "Init")


class InputLimitTest(LimitCase):
    def setUp(self):
        self.serve("ft2 4", 'Hosts "*"')
        self.daemon = self.start_qsmd("-P", self.write("partitions.conf", DEFAULT))
        self.before = self.ctl("policy", "history"), self.fabric.verdict()["unreachable"]

    def tearDown(self):
        self.assertEqual((self.ctl("policy", "history"), self.fabric.verdict()["unreachable"]), self.before)
        self.ctl("partition", "add", "still=0x99", self.guid("h1"))
        super().tearDown()

    def assert_refused(self, words, text, cause):
        command = [self.fabric.build / "bin/qsmctl", "--socket", "qsmd.sock", *words, self.write("input", text)]
        done = subprocess.run(command, cwd=self.fabric.folder, text=True, timeout=QUICK_S, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertRegex(done.stdout, f"^[^\n]*{cause}[^\n]*; [^\n]+\n$")

    def connect(self):
        client = self.enterContext(socket.socket(socket.AF_UNIX))
        client.connect(str(self.fabric.folder / "qsmd.sock"))
        client.settimeout(QUICK_S)
        return client

    def test_files_that_are_too_large_are_refused(self):
        for words, mib in ((["policy", "apply", "-F"], 1), (["policy", "apply", "-Y"], 4), (["partition", "apply"], 16),
                           (["lids", "import"], 16), (["restore", "--data-dir", "new"], 64), (["plan"], 64)):
            with self.subTest(words):
                self.assert_refused(words, "\n" * (mib * MIB + 1), f"larger than {mib} MiB")

    def test_file_of_the_largest_size_is_read(self):
        self.ctl("partition", "apply", "--dry-run", self.write("input", DEFAULT.ljust(16 * MIB, "\n")))

    def test_policy_with_more_groups_than_mlids_is_refused(self):
        tenants = "".join(f"t{i}={i:#x}, ipoib : ;\n" for i in range(1, 16384))
        self.assert_refused(["partition", "apply"], DEFAULT + tenants, "more than 16383 multicast groups")

    def test_partition_with_too_many_guids_is_refused(self):
        guids = ",\n".join(hex(1 << 40 | i) for i in range(200001))
        self.assert_refused(["partition", "apply"], f"{DEFAULT}big=0x10 : {guids} ;\n", "more than 200000 GUIDs")

    def test_qos_policy_with_too_many_rules_is_refused(self):
        rules = "".join(f"any, service-id {i + 1} : 1\n" for i in range(10001))
        self.assert_refused(["policy", "apply", "-Y"], f"qos-ulps\n{rules}end-qos-ulps\n", "more than 10000 rules")

    def test_own_file_that_has_grown_too_large_is_refused_at_a_reload(self):
        self.write("partitions.conf", "\n" * (16 * MIB + 1))
        self.daemon.send_signal(signal.SIGHUP)
        self.await_log("larger than 16 MiB")

    def test_request_that_is_too_large_ends_its_connection_at_once(self):
        client = self.connect()
        client.sendall(struct.pack(">I", 64 * MIB))
        self.assertEqual(client.recv(1), b"")

    def test_clients_past_256_are_turned_away_until_others_leave(self):
        with contextlib.ExitStack() as held:
            for _ in range(256):
                held.enter_context(self.connect())
            self.assertEqual(self.connect().recv(1), b"")
        self.ctl("wait-up")


if __name__ == "__main__":
    unittest.main()
