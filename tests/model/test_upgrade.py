"""Restarts in place and rolling upgrades, with real processes."""

import json
import os
import shutil
import unittest
from pathlib import Path

from live_cluster import MEMBERS, ClusterCase


class UpgradeCase(ClusterCase):
    has_ethernet = False

    def prepare(self, *commands, **settings):
        """The members run a copy of qsmd, which a test can replace as a package manager does."""
        cluster = super().prepare(*commands, **settings)
        self.built, self.program = cluster.bin / "qsmd", self.fabric.dir / "qsmd"
        self.install(self.built.read_bytes())
        command = cluster.command
        cluster.command = lambda host: [str(self.program), *command(host)[1:]]
        return cluster

    def install(self, contents):
        draft = self.program.with_suffix(".new")
        draft.write_bytes(contents)
        draft.chmod(0o755)
        draft.replace(self.program)

    def runs_installed_program(self, host):
        return os.readlink(f"/proc/{self.cluster.running[host].pid}/exe") == str(self.program)

    def devices(self, host):
        """The umad and issm descriptors of a member. On the model they are sockets of the type SOCK_SEQPACKET."""
        process = Path(f"/proc/{self.cluster.running[host].pid}")
        sockets = [line.split() for line in (process / "net/unix").read_text(errors="replace").splitlines()]
        held = {os.path.realpath(link).rpartition("/")[2] for link in (process / "fd").iterdir()}
        return held & {f"socket:[{row[6]}]" for row in sockets if row[4] == "0005"}

    def disturbances(self):
        hosts = self.model.hosts()
        counts = {name: sum(host[name] for host in hosts) for name in ("reregisters", "timeouts", "refusals")}
        return {**counts, "sets": self.model.counters()["sets"], "joins": [host["joins"] for host in hosts]}

    def wait_for_more_paths(self):
        before = [host["paths"] for host in self.model.hosts()]
        self.cluster.wait(lambda: all(now["paths"] > had + 5 for now, had in zip(self.model.hosts(), before)), "paths")

    def assert_refused(self, words, *command):
        done = self.cluster.ctl("sm1", *command)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn(words, done.stderr)


class UpgradeTest(UpgradeCase):
    def test_hosts_that_query_throughout_a_roll_get_no_error_and_never_rejoin(self):
        cluster = self.bring_up('Hosts "sm?" ipv6=1 path_ms=20')
        cluster.wait_for_hosts()
        self.remember()
        self.wait_for_more_paths()
        before, epoch = self.disturbances(), cluster.status("sm1")["epoch"]

        self.install(self.built.read_bytes())
        self.assertFalse(any(map(self.runs_installed_program, MEMBERS)))
        rolled = json.loads(cluster.must_ctl("sm2", "upgrade", "roll", "--json"))
        self.assertEqual(list(rolled["restarted"]), ["sm2", "sm3", "sm1"])
        self.assertTrue(all(map(self.runs_installed_program, MEMBERS)))
        cluster.must_ctl("sm3", "upgrade", "finalize")
        self.wait_for_more_paths()

        status = cluster.status("sm1")
        self.assertEqual((status["master"], status["epoch"]), ("sm1", epoch + 1))
        self.assertEqual({member["version"] for member in status["members"]}, set(rolled["restarted"].values()))
        self.assertEqual(self.disturbances(), before)
        self.assert_remembered()

    def test_a_roll_that_adds_or_drops_a_mad_class_keeps_the_descriptors_of_the_others(self):
        cluster = self.bring_up('Hosts "sm?" ipv6=1 path_ms=20')
        cluster.wait_for_hosts()
        self.wait_for_more_paths()
        before, first = self.disturbances(), {host: self.devices(host) for host in MEMBERS}

        def roll(program):
            self.install(program.read_bytes())
            cluster.must_ctl("sm2", "upgrade", "roll")
            self.wait_for_more_paths()
            self.assertEqual(self.disturbances(), before)
            return {host: self.devices(host) for host in MEMBERS}

        wider = cluster.bin.parent / "tests/bin/qsmd_more_classes"
        added = roll(wider)
        for host in MEMBERS:
            self.assertLess(first[host], added[host])
            self.assertEqual(len(added[host] - first[host]), 1)
        self.assertEqual(roll(wider), added)
        self.assertEqual(roll(self.built), first)

    def test_a_file_of_the_operator_in_the_data_folder_does_not_stop_a_restart(self):
        cluster = self.prepare()
        if os.getuid() == 0:  # The package's user cannot read every file.
            command = cluster.command
            cluster.command = lambda host: ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command(host)]
        cluster.start_cold()
        cluster.wait_until_healthy()
        backup = cluster.home("sm2") / "quorumsm.backup"
        cluster.must_ctl("sm2", "backup", backup)
        backup.chmod(0)
        cluster.must_ctl("sm2", "restart")

    def test_a_member_stays_on_the_old_program_if_the_check_fails(self):
        cluster = self.bring_up(options="sweep_interval 10\n")
        self.install(b"#!/bin/sh\n")
        self.assert_refused("does not answer as qsmd does", "restart")
        self.assert_refused("The roll stopped at sm2", "upgrade", "roll")
        self.program.unlink()
        self.assert_refused("No such file", "restart")
        self.install(self.built.read_bytes())

        (self.fabric.dir / "qsmd.conf").write_text("sweep_interval soon\n")
        self.assert_refused("sweep_interval", "restart")
        (self.fabric.dir / "qsmd.conf").write_text("sweep_interval 10\n")
        shutil.copy(cluster.home("sm2") / "identity", cluster.home("sm1") / "identity")
        self.assert_refused("belongs to member sm2", "restart")

        self.assertFalse(any(map(self.runs_installed_program, MEMBERS)))
        self.assertEqual(cluster.wait_until_healthy(), "sm1")
        cluster.kill("sm3")
        cluster.wait_for_status("sm1", health="degraded")
        self.assert_refused("Nothing was restarted", "upgrade", "roll")


class BackupTest(ClusterCase):
    has_ethernet = False

    def test_a_restored_cluster_keeps_every_lid_and_p_key_index_of_a_rebooted_fabric(self):
        def addresses():
            return {port["guid"]: (port["lid"], port["pkeys"]) for port in cluster.end_ports()}

        # A port that comes late and a key that has gone leave what a cold start would not give.
        cluster = self.bring_up('Unlink "h3"[1]')
        self.model.console('ReLink "h3"[1]')
        self.remember()
        guid = self.model.port("h1")["guid"]
        cluster.must_ctl("sm1", "partition", "add", "second=0x2", f"{guid:#x}")
        cluster.must_ctl("sm1", "partition", "revoke", "tenant", f"{guid:#x}")
        cluster.wait_until_healthy()
        before, backup = addresses(), self.fabric.dir / "backup"
        cluster.must_ctl("sm2", "backup", backup)
        self.assertEqual(backup.stat().st_mode & 0o777, 0o600)
        self.assertIn("is not empty", cluster.ctl("sm1", "restore", "--data-dir", cluster.home("sm1"), backup).stderr)

        cluster.kill(*MEMBERS)
        self.model.console('Reboot "*"')
        self.assertEqual(addresses(), {})
        damaged = self.fabric.dir / "damaged"
        damaged.write_bytes(backup.read_bytes()[:-1] + bytes([backup.read_bytes()[-1] ^ 1]))
        for host in MEMBERS:
            shutil.rmtree(cluster.home(host))
            self.assertIn("is damaged", cluster.ctl(host, "restore", "--data-dir", cluster.home(host), damaged).stderr)
            cluster.must_ctl(host, "restore", "--data-dir", cluster.home(host), backup)
        cluster.start_cold()
        cluster.wait_until_healthy()
        self.assertEqual(addresses(), before)


if __name__ == "__main__":
    unittest.main()
