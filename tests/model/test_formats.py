"""Data folders and backups that released builds wrote.

Each is from a lone sm1 on the small tree, with h1 and h2 in a tenant. "format-1-snapshot" and the backup also have a
service, a group, a P_Key after a free slot, a LID from a port that came late, and a partition newer than the snapshot.
"""

import json
import shutil
import unittest
from pathlib import Path

from live_cluster import MEMBERS, SMALL_TREE, Fabric, LoneQuorumSM, QuorumSM, generate, wait_for

FOLDERS = Path(__file__).resolve().with_name("folders")
KEPT = {"h1": (3, "0:0xffff,2:0x8001"), "h2": (1, "0:0xffff,1:0x8001,2:0x8002"), "h3": (14, "0:0xffff")}


class Renamed(QuorumSM):
    """Two members, with names that the backup has never heard of."""

    def command(self, host):
        names = self.cluster.rpartition(",")[0].replace("sm", "other")
        return [*super().command(host), "--name", host.replace("sm", "other"), "--cluster", names]


class FormatTest(unittest.TestCase):
    def setUp(self):
        self.fabric = self.enterContext(Fabric(generate(SMALL_TREE), "model"))

    def start_from(self, archive):
        lone = LoneQuorumSM(self.fabric)
        shutil.unpack_archive(FOLDERS / archive, lone.home("sm1"))
        lone.start("sm1")
        lone.wait_up()
        self.assertEqual(lone.status("sm1")["epoch"], 2)
        return lone

    def assert_kept(self, manager):
        ports = {host: self.fabric.sim.port(host) for host in KEPT}
        self.assertEqual({host: (port["lid"], port["pkeys"]) for host, port in ports.items()}, KEPT)
        self.assertEqual(len(json.loads(manager.must_ctl("sm1", "policy", "history", "--json"))["revisions"]), 5)
        self.assertTrue(self.fabric.probe("h1", "has-service", 1)["ok"])
        self.assertEqual(self.fabric.probe("h1", "has-group", 101)["mlid"], 0xC002)

    def restore(self, manager, hosts, backup=FOLDERS / "format-1.backup"):
        for host in hosts:
            manager.must_ctl(host, "restore", "--data-dir", manager.home(host), backup)
            manager.start(host)
        wait_for(lambda: manager.status("sm1").get("health") == "healthy", "a healthy cluster")
        self.assert_kept(manager)
        return [member["name"] for member in manager.status("sm1")["members"]]

    def test_folder_with_only_a_log_is_taken_up(self):
        self.start_from("format-1.tar.xz")
        self.assertIn("0x8001", self.fabric.sim.port("h1")["pkeys"])

    def test_folder_with_a_snapshot_is_taken_up(self):
        self.assert_kept(self.start_from("format-1-snapshot.tar.xz"))

    def test_log_moves_to_sqlite_at_finalize_and_keeps_all(self):
        lone = self.start_from("format-1-snapshot.tar.xz")
        log = lone.home("sm1") / "raft"
        self.assertFalse((log / "log.db").exists())
        lone.must_ctl("sm1", "upgrade", "finalize")
        wait_for(lambda: {path.name for path in log.iterdir()} == {"acknowledged", "log.db", "log.db-wal"}, "SQLite")
        lone.must_ctl("sm1", "restart")
        self.assert_kept(lone)
        lone.running["sm1"].kill()
        lone.running.pop("sm1").wait()
        self.fabric.sim.console('Reboot "h?"')
        lone.start("sm1")
        wait_for(lambda: all(self.fabric.sim.port(host)["state"] == "Active" for host in KEPT), "the hosts")
        self.assertEqual(self.fabric.sim.port("h2")["pkeys"], KEPT["h2"][1])

    def test_restart_is_refused_while_the_snapshot_or_the_log_cannot_be_read(self):
        lone = self.start_from("format-1-snapshot.tar.xz")
        for pattern in ("raft/snapshot-*[0-9]", "raft/*4098-*"):
            file, = lone.home("sm1").glob(pattern)
            sound = file.read_bytes()
            file.write_bytes(sound[:100] + bytes([sound[100] ^ 1]) + sound[101:])
            self.assertRegex(lone.ctl("sm1", "restart").stderr, "stays on the running program.*log is damaged")
            file.write_bytes(sound)
        lone.must_ctl("sm1", "restart")
        self.assert_kept(lone)

    def test_backup_founds_a_lone_member(self):
        self.assertEqual(self.restore(LoneQuorumSM(self.fabric), ["sm1"]), ["local"])

    def test_backup_of_one_member_founds_three(self):
        self.assertEqual(self.restore(QuorumSM(self.fabric), MEMBERS), list(MEMBERS))

    def test_backup_of_three_members_founds_two_with_other_names(self):
        three = QuorumSM(self.fabric)
        self.restore(three, MEMBERS)
        three.must_ctl("sm1", "drain", "sm3")
        three.must_ctl("sm2", "backup", backup := self.fabric.dir / "backup")
        for host in MEMBERS:
            three.running[host].kill()
            three.running.pop(host).wait()
            shutil.rmtree(three.home(host))
        three.key_file.unlink()
        self.fabric.sim.console('Reboot "*"')
        self.assertEqual(self.restore(Renamed(self.fabric), MEMBERS[:2], backup), ["other1", "other2"])


if __name__ == "__main__":
    unittest.main()
