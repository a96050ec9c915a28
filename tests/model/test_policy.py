"""The commands that show and change the policy, and qsmd's flags and signals."""

import os
import signal
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from model_fabric import wait_for
from site_case import DEFAULT, SiteCase

ABSENT = "0x00000000deadbeef"


class CommandsTest(SiteCase):
    def setUp(self):
        self.serve("ft2 4", "Limit h3 pkey_cap=2")
        self.daemon = self.start_qsmd("-P", self.write("partitions.conf", DEFAULT))
        self.h1, self.h2, self.h3 = map(self.guid, ("h1", "h2", "h3"))

    def test_each_change_tells_its_ports_and_a_repeat_changes_nothing(self):
        steps = [(["add", "blue=0x10,ipoib", self.h1], self.h1, ["0x8010"], [], [0xFFFF, 0x8010]),
                 (["grant", "BLUE", self.h1 + "=limited"], self.h1, ["0x0010"], ["0x8010"], [0xFFFF, 0x10]),
                 (["grant", "0x8010", ABSENT, self.h1], ABSENT, ["0x8010"], [], [0xFFFF, 0x10]),
                 (["revoke", "blue", self.h1], self.h1, [], ["0x0010"], [0xFFFF]),
                 (["remove", "blue"], ABSENT, [], ["0x8010"], [0xFFFF])]
        for words, guid, added, removed, table in steps:
            forecast, done, again = (self.ask("partition", *words, *flags) for flags in (["--dry-run"], [], []))
            self.assertEqual([answer["changed"] for answer in (forecast, done, again)], [False, True, False], words)
            self.assertEqual([(port["guid"], port["added"], port["removed"]) for port in done["ports"]],
                             [(guid, added, removed)])
            self.assertEqual((forecast["ports"], done["pending_ports"]), (done["ports"], []))
            self.assertEqual(self.pkeys("h1"), table)

    def test_port_is_taken_by_node_guid_or_name_and_the_answer_tells_which(self):
        node = self.ask("path", "h1", "h2")["hops"][0]["node"]
        self.assertNotEqual(node, self.h1)
        self.ctl("partition", "add", "blue=0x10")
        for name in (node, "h1", "h1/1"):
            self.assertIn(f"{name} is port {self.h1} (h1)", self.ctl("partition", "grant", "blue", name + "=limited"))
            self.assertEqual(self.pkeys("h1"), [0xFFFF, 0x10])
            answer = self.ask("partition", "revoke", "blue", name, "h2")
            self.assertEqual([port["guid"] for port in answer["resolved"]], [self.h1, self.h2])
            self.assertEqual((answer["unmatched"], self.pkeys("h1")), (["h2"], [0xFFFF]))
        self.assertIn("no such port is in blue", self.ctl("partition", "revoke", "blue", ABSENT))
        self.ctl("partition", "apply", self.write("p.conf", f"{DEFAULT}blue=0x10 : {node}, {self.h1} ;"))
        self.ctl("partition", "revoke", "blue", node)
        self.assertEqual(self.ask("partition", "show", "blue")["members"], [])

    def test_changes_at_once_do_not_lose_each_other(self):
        self.ctl("partition", "add", "blue", "0x10")
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(lambda n: self.ctl("partition", "grant", "blue", hex(0xABC0000 + n)), range(40)))
        self.assertEqual(len(self.ask("partition", "show", "blue")["members"]), 40)
        self.assertRegex(self.ctl("partition", "list"), r"blue +0x0010 +no +no +0 +40 ")
        self.assertEqual([entry["revision"] for entry in self.ask("policy", "history")["revisions"]],
                         list(range(42, 10, -1)))
        self.ctl("policy", "rollback", "10", status=1)
        self.ctl("policy", "rollback", "11")
        self.assertEqual(len(self.ask("partition", "show", "blue")["members"]), 9)

    def test_what_cannot_be_done_is_refused_and_changes_nothing(self):
        self.ctl("partition", "add", "blue=0x10", self.h3)
        self.ctl("partition", "add", "open=0x11", "ALL_SWITCHES")
        for words, why in [(["add", "red", self.h1, self.h3], f"{self.h3} (h3) would need 3 P_Keys"),
                           (["add", "blue=0x12"], "has the P_Key 0x0010"), (["add", "red=0x10"], "belongs to blue"),
                           (["add", "blue=0x10,ipoib"], "other flags"), (["add", "a: ALL; b"], "more than one"),
                           (["grant", "blue", self.h1, "h22"], 'is called "h22"'),
                           (["grant", "blue", "h2=most"], "no membership"),
                           (["grant", "blue", ABSENT + "=most"], "no membership"),
                           (["grant", "blue", "leaf1/1"], "no port GUID"),
                           (["grant", "bleu", self.h1], "No partition"),
                           (["revoke", "Default", self.h1], "would stay"),
                           (["revoke", "Default", "ALL"], "reach the SA"),
                           (["remove", "default"], "reach the SA")]:
            refusal = self.ask("partition", *words, status=1)
            self.assertIn(why, refusal["message"])
            self.assertIs(refusal["changed"], False)
        self.assertEqual(self.ask("policy", "show")["revision"], 3)

    def test_port_that_does_not_take_its_key_is_pending_and_delays_no_other(self):
        self.fabric.console("Error h2[1] 100 22")
        for _ in range(2):
            answer = self.ask("partition", "add", "blue", self.h1, self.h2, status=4)
            self.assertEqual(answer["pending_ports"], [self.h2])
        self.assertRegex(self.ctl("partition", "show", "blue"), f"{self.h2} +full +pending +h2")
        self.ctl("partition", "add", "red", self.h1)

    def test_rollback_brings_back_options_partitions_and_qos(self):
        first = self.ask("policy", "show")
        self.ctl("policy", "apply", "-F", self.write("o.conf", "qos TRUE\nsm_sl 1\n"),
                 "-P", self.write("p.conf", f"{DEFAULT}blue=0x10 : {self.h1} ;"),
                 "-Y", self.write("q.conf", "qos-ulps\ndefault : 2\nend-qos-ulps\n"))
        self.assertEqual(self.ask("policy", "diff")["changes"],
                         ["change sm_sl from 0 to 1", "change qos from FALSE to TRUE", "add blue (0x0010) with 1 GUID",
                          "add the QoS policy"])
        self.assertEqual(self.ask("policy", "show", "1"), first)
        self.ctl("policy", "rollback")
        self.assertEqual(self.ask("policy", "show"), first | {"revision": 3})
        self.assertEqual(self.pkeys("h1"), [0xFFFF])

    def test_policy_set_changes_only_the_options_that_it_names_and_logs_no_key(self):
        self.ctl("policy", "set", "subnet_timeout", "17")
        before = self.ask("policy", "show")
        for words, why in [(["sm_sl", "1", "lmc", "9"], "from 0 to 7"), (["sm_priority", "3"], "member's own"),
                           (["sm_sl", "1", "lmc"], "no value"), (["sm_sl", "1\nlmc 2"], "not allowed"),
                           (["sa_kye", "0x5ec2e7"], "no option"), (["0x5ec2e7", "sa_key"], "no option")]:
            self.assertIn(why, self.ctl("policy", "set", *words, status=1))
        answers = [self.ask("policy", "set", "SM_SL", "1", "sa_key", "0x5ec2e7", *flags)
                   for flags in (["--dry-run"], [], [])]
        self.assertEqual([answer["changed"] for answer in answers], [False, True, False])
        self.assertEqual(self.ask("policy", "show")["options"], before["options"] | {"sm_sl": "1"})
        self.assertRegex(self.output("h1", "smpquery", "-D", "portinfo", "0"), r"SMSL:\.+1\n")
        self.assertNotIn("5ec2e7", self.read("qsmd.log") + self.ctl("events") + self.ctl("policy", "history"))

    def test_policy_apply_resets_no_key_unless_it_is_forced(self):
        guards = {"m_key": "0x77", "m_key_protection_level": "1", "sm_key": "auto", "sa_key": "0x5ec2e7",
                  "allowed_sm_guids": ABSENT}

        def file(*omitted):
            return self.write("o.conf", "sm_sl 1\n" + "".join(f"{k} {v}\n" for k, v in guards.items()
                                                              if k not in omitted))

        self.ctl("policy", "apply", "-F", file())
        before = self.ask("policy", "show")
        for key in guards:
            self.assertIn(f"reset {key} to", self.ctl("policy", "apply", "-F", file(key), status=1))
        self.assertIn("change m_key from (hidden) to (none)", self.ctl("policy", "diff", "-F", file("m_key")))
        self.assertEqual(self.ask("policy", "show"), before)
        changes = self.ask("policy", "apply", "--force", "-F", file(*guards))["changes"]
        self.assertEqual({change.split()[1] for change in changes}, set(guards))
        self.assertIn("change sa_key from (hidden) to the well-known default", changes)

    def test_policy_apply_resets_no_key_for_the_members_own_file(self):
        self.stop(self.daemon)
        self.start_qsmd("-F", self.write("o.conf", "lmc 0\n"))
        self.ctl("policy", "set", "m_key", "auto")
        self.assertIn("reset m_key to", self.ctl("policy", "apply", status=1))

    def test_partition_set_gives_what_a_file_with_those_flags_would(self):
        def file(flags):
            return self.write("p.conf", f"{DEFAULT}blue=0x10{flags} :\nmgid=ff12:401b::1\n"
                                        f"mgid=ff12::7,mtu=2,sl=3\n{self.h1}=full ;")

        self.ctl("partition", "apply", file(""))
        for words, flags in [(["ipoib", "mtu=5"], ",ipoib,mtu=5"), (["sl=2,indx0"], ",ipoib,mtu=5,sl=2,indx0"),
                             (["no-indx0", "mtu=4"], ",ipoib,sl=2"), (["no-ipoib"], ",sl=2")]:
            self.assertEqual([self.ask("partition", "set", "blue", *words)["changed"] for _ in range(2)], [True, False])
            self.assertEqual(self.ask("policy", "diff", "-P", file(flags))["changes"], [], words)
            self.assertEqual(self.pkeys("h1")[0], 0x8010 if "indx0" in flags else 0xFFFF)
        for flag in ("mtu=5", "sl=16", "scope=5", "no-sl", "ipoib=1", "defmember=full", "indx0;", ""):
            self.assertIs(self.ask("partition", "set", "blue", "indx0" * bool(flag), flag, status=1)["changed"], False)

    def test_file_that_was_applied_by_command_counts_when_it_changes_again(self):
        self.ctl("partition", "apply", self.write("partitions.conf", f"{DEFAULT}blue=0x10 : {self.h1} ;"))
        self.write("partitions.conf", f"{DEFAULT}blue=0x10 : {self.h2} ;")
        self.daemon.send_signal(signal.SIGHUP)
        wait_for(lambda: self.pkeys("h2") == [0xFFFF, 0x10], "the changed file")


class NamesakeTest(SiteCase):
    def setUp(self):
        hosts = list(enumerate(["sm1", "node7 mlx5_0", "node7"], 1))
        topology = Path(self.enterContext(tempfile.TemporaryDirectory()), "site.topo")
        topology.write_text('Switch\t4 "leaf"\n' + "".join(f'[{n}]\t"{host}"[1]\n' for n, host in hosts)
                            + "".join(f'\nHca\t1 "{host}"\n[1]\t"leaf"[{n}]\n' for n, host in hosts))
        self.serve(str(topology))
        self.daemon = self.start_qsmd()

    def test_host_that_takes_the_name_of_an_absent_one_is_not_granted_its_key(self):
        rightful = self.ask("partition", "add", "--dry-run", "blue", "node7 mlx5_0")["resolved"][0]["guid"]
        self.fabric.console('Unlink "leaf"[2]')
        wait_for(lambda: "mlx5_0" not in self.ctl("nodes"), "the host to be missed")
        self.stop(self.daemon)
        self.start_qsmd()
        for name in ("node7", "node7/1", "node7=limited"):
            self.assertIn(f"absent port {rightful}", self.ctl("partition", "add", "blue", name, status=1))
        self.ctl("partition", "add", "red", "sm1")
        self.ctl("port", "replace", "--force", rightful, "node7")
        self.assertIn("(node7) gains", self.ctl("partition", "add", "blue", "node7"))

    def test_host_that_takes_the_name_of_another_is_not_granted_its_key(self):
        self.assertIn("fits 2 nodes", self.ctl("partition", "add", "blue", "node7", status=1))
        self.assertIn("(node7 mlx5_0) gains", self.ctl("partition", "add", "blue", "node7 mlx5_0"))


class ProcessTest(SiteCase):
    def setUp(self):
        self.serve("ft2 4")

    def test_partition_takes_the_names_of_the_map(self):
        self.start_qsmd("--node-name-map", self.write("names", ""))
        node = self.ask("path", "h1", "h2")["hops"][0]["node"]
        self.write("names", f'{node} "blue"\n')
        self.ctl("partition", "add", "blue=0x10", "blue=limited")
        self.assertEqual(self.pkeys("h1"), [0xFFFF, 0x10])

    def test_import_keeps_a_lid_for_a_port_that_comes_later_and_moves_none(self):
        self.fabric.console('Unlink "h1"[1]')
        self.start_qsmd()
        h1, h2, h3 = map(self.guid, ("h1", "h2", "h3"))
        lid2, lid3 = (self.fabric.port(host)["lid"] for host in ("h2", "h3"))
        lines = f"{h1} 0x77 0x77\n\n{h2} {lid2} {lid2}\n{h3} 0x78 0x78\n{ABSENT} {lid3} {lid3}\n0x12 0x"
        answers = [self.ask("lids", "import", self.write("old", lines), *flags) for flags in (["--dry-run"], [], [])]
        self.assertEqual([(answer["imported"], answer["known"]) for answer in answers], [(1, 1), (1, 1), (0, 2)])
        self.assertEqual([row["guid"] for row in answers[1]["conflicts"]], [h3, ABSENT])
        self.assertIn("old:6:1: ", answers[1]["warnings"][0])
        self.assertIn("lists no port", self.ctl("lids", "import", self.write("empty", ""), status=1))
        self.fabric.console('ReLink "h1"[1]')
        wait_for(lambda: self.fabric.port("h1")["state"] == "Active", "h1 to come up")
        self.assertEqual([self.fabric.port(host)["lid"] for host in ("h1", "h2", "h3")], [0x77, lid2, lid3])

    def test_once_brings_the_subnet_up_with_imported_lids_and_exits(self):
        (self.fabric.folder / "cache-sm1").mkdir()
        self.write("cache-sm1/guid2lid", f"{self.guid('h1')} 0x0077 0x0077\r\n\r\n{self.guid('h2')} 0x00")
        log = self.output("sm1", *self.qsmd("-o", "-p14", "-Rftree,updn"))
        self.assertRegex(log, r"(?s)guid2lid:3:1: .*SUBNET UP")
        self.assertEqual((self.fabric.verdict()["inactive"], self.fabric.port("h1")["lid"]), (0, 0x77))

    def test_cache_that_cannot_be_read_stops_a_founding_but_no_member_with_a_database(self):
        cache, flags = self.fabric.folder / "cache", ["--import-dir", "cache"]
        cache.mkdir()
        (self.fabric.folder / "data/lost+found").mkdir(parents=True)
        for name, spoil, mend in [("guid2lid", Path.mkdir, Path.rmdir), ("guid2mkey", Path.mkdir, Path.rmdir),
                                  ("guid2lid", lambda path: path.write_text("rubbish\n"), Path.unlink)]:
            spoil(cache / name)
            start = self.fabric.run("sm1", self.qsmd("-o", *flags))
            self.assertEqual((start.returncode, name in start.stdout), (1, True), start.stdout)
            self.assertIn(name, self.ctl("check", "--", "--data-dir", "data", *flags, status=1))
            self.assertEqual(self.fabric.run("sm1", self.qsmd("--observe", "-o", *flags)).returncode, 1)
            mend(cache / name)
        self.assertEqual(self.fabric.port("h1")["lid"], 0)
        self.stop(self.start_qsmd(*flags))
        (cache / "guid2lid").mkdir()
        self.ctl("check", "--", "--data-dir", "data", *flags)
        self.start_qsmd(*flags)

    def test_daemon_stays_in_the_foreground_under_systemd(self):
        with open(self.fabric.folder / "qsmd.log", "a") as log:
            command = ["env", "NOTIFY_SOCKET=/nonexistent", *self.qsmd("-B", "-J", "pid")]
            daemon = self.fabric.start("sm1", command, cwd=self.fabric.folder, stderr=log)
        self.ctl("wait-up")
        self.addCleanup(lambda: self.read("pid") and os.kill(int(self.read("pid")), signal.SIGKILL))
        self.assertEqual(int(self.read("pid")), daemon.pid)
        self.ctl("reload")
        self.stop(daemon)
        self.assertRegex(self.read("qsmd.log"), "(?s)^(?!.*not followed).*SUBNET UP")

    def test_check_restart_and_a_start_refuse_the_same_files(self):
        crowd = ",".join(hex(0x2C9000000 + n) for n in range(200001))
        flags = ["-F", self.write("o.conf", "lmc 0\n"), "-P", self.write("p.conf", DEFAULT)]
        self.start_qsmd(*flags)
        for options, rules, why in [("lmc 0\n", f"big=1 : {crowd} ;", "more than 200000"),
                                    ("key_file absent.key\n", "", "absent.key")]:
            self.write("o.conf", options)
            self.write("p.conf", DEFAULT + rules)
            self.assertIn(why, self.ctl("check", *flags, status=1))
            self.assertIn(why, self.ctl("restart", status=1))
            self.assertIn(why, self.fabric.run("sm2", self.qsmd(*flags, "--data-dir", "new", "--socket", "s")).stdout)

    def test_restart_refuses_options_that_name_another_port(self):
        self.start_qsmd("-F", self.write("o.conf", "lmc 0\n"))
        for line in (f"guid {self.guid('h1')}", "ca_port 2", "ca_name mlx5_9"):
            self.write("o.conf", line)
            self.assertIn("another port", self.ctl("restart", status=1))
        self.write("o.conf", f"guid {self.guid('sm1')}\nca_name mlx5_0\nca_port 1")
        self.ctl("restart")

    def test_socket_that_is_denied_is_a_refusal(self):
        self.start_qsmd()
        (self.fabric.folder / "qsmd.sock").chmod(0)
        unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
        done = subprocess.run([*unprivileged, self.fabric.build / "bin/qsmctl", "--socket", "qsmd.sock", "pause"],
                              cwd=self.fabric.folder, capture_output=True, text=True)
        self.assertEqual((done.returncode, "no permission" in done.stderr), (1, True))

    def test_daemon_leaves_a_pid_file_and_reopens_its_log(self):
        self.assertIn("absent.conf", self.fabric.run("sm1", self.qsmd("-B", "-f", "log", "-P", "absent.conf")).stdout)
        self.output("sm1", *self.qsmd("-B", "-J", "pid", "-f", "log"))
        pid = int(self.read("pid"))
        self.addCleanup(lambda: self.read("pid") and os.kill(pid, signal.SIGKILL))
        self.await_log("SUBNET UP", "log")
        (self.fabric.folder / "log").rename(self.fabric.folder / "log.1")
        os.kill(pid, signal.SIGUSR1)
        self.await_log("opened again", "log")
        os.kill(pid, signal.SIGTERM)
        self.await_log("stopped", "log")
        self.assertEqual(self.read("pid"), "")


if __name__ == "__main__":
    unittest.main()
