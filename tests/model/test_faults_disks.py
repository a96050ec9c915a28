"""A member's data folder is full, damaged, lost or the wrong one."""

import contextlib
import resource
import shutil
import subprocess
import unittest

from live_cluster import MEMBERS, ClusterCase
from namespaces import small_disk

SNAPSHOT_MAGIC = b"QSM-SNAP"


def log_files(home):
    return [home / "raft/log.db", home / "raft/log.db-wal"]


class Disks(ClusterCase):
    def assert_healed(self, host):
        """It has all of the database, and its vote counts."""
        cluster = self.cluster
        cluster.wait_until_healthy()
        cluster.wait(lambda: cluster.ctl(host, "failover", "--to", host).returncode == 0, f"{host} to take the role")
        cluster.kill(next(other for other in MEMBERS if other != host))
        cluster.wait_for_master(host)
        self.assert_remembered()
        cluster.must_ctl(host, "partition", "apply", cluster.tenant_file(2))

    def stop_with_records(self, host):
        self.bring_up()
        self.remember()
        self.cluster.wait_until_healthy()
        self.cluster.terminate(host)
        return self.cluster.home(host)

    def test_full_disk_is_named_and_heals_when_there_is_room(self):
        cluster = self.prepare()
        home = cluster.home("sm3")
        home.mkdir()
        self.enterContext(small_disk(home, "48m"))
        cluster.start_cold()
        cluster.wait_until_healthy()
        cluster.must_ctl("sm1", "partition", "apply", cluster.tenant_file(2))  # The first tenant needs every member.
        cluster.terminate("sm3")
        shutil.rmtree(home / "raft")  # A log has room set aside for thousands of entries.
        with contextlib.suppress(OSError), (home / "filler").open("wb", buffering=0) as filler:
            while filler.write(bytes(1 << 20)):
                pass
        self.assertEqual(shutil.disk_usage(home).free, 0)
        cluster.start("sm3")
        cluster.wait_for_master("sm1")
        self.remember()
        cluster.wait(lambda: "space" in cluster.note("sm3", asked="sm1"), "the status to name the disk")
        self.assertEqual(cluster.status("sm1")["health"], "degraded")
        (home / "filler").unlink()
        self.assert_healed("sm3")

    def test_failed_write_stops_the_log_of_the_master_and_not_its_process(self):
        cluster = self.bring_up()
        self.remember()
        master = cluster.running["sm1"]
        resource.prlimit(master.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        cluster.ask("h1", "add-service", 2)
        cluster.wait(lambda: "check the disk" in cluster.note("sm1"), "the status to name the disk")
        resource.prlimit(master.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        self.assert_healed("sm1")
        self.assertIsNone(master.poll())
        self.assertFalse((cluster.home("sm1") / "raft.discarded").exists())

    def test_corrupt_entries_heal(self):
        home = self.stop_with_records("sm3")
        path, end = self.cluster.log_file("sm3")
        with path.open("r+b") as log:
            log.seek(end // 2)
            log.write(b"damage")
        self.cluster.start("sm3")
        self.assert_healed("sm3")
        self.assertTrue((home / "raft.discarded").is_dir())

    def test_corrupt_snapshot_heals(self):
        cluster = self.bring_up()
        self.remember()
        files = log_files(cluster.home("sm3"))
        cluster.wait(lambda: self.fabric.probe("h2", "churn-services", 200)["granted"] and
                     any(SNAPSHOT_MAGIC in path.read_bytes() for path in files), "a snapshot", 200)
        cluster.terminate("sm3")
        for path in files:
            path.write_bytes(path.read_bytes().replace(SNAPSHOT_MAGIC, SNAPSHOT_MAGIC.lower()))
        cluster.start("sm3")
        self.assert_healed("sm3")
        self.assertTrue((cluster.home("sm3") / "raft.discarded").is_dir())

    def test_wiped_master_rejoins(self):
        shutil.rmtree(self.stop_with_records("sm1"))
        self.cluster.start("sm1")
        self.assert_healed("sm1")

    def test_old_copy_rolls_nothing_back(self):
        cluster = self.bring_up()
        home, copy = cluster.home("sm3"), self.fabric.dir / "copy"
        cluster.terminate("sm3")
        shutil.copytree(home, copy)
        cluster.start("sm3")
        self.remember()
        cluster.wait_until_healthy()
        cluster.terminate("sm3")
        shutil.rmtree(home)
        copy.rename(home)
        cluster.start("sm3")
        self.assert_healed("sm3")

    def test_folder_of_another_cluster_is_named_and_left_alone(self):
        cluster = self.bring_up()
        home, foreign = cluster.home("sm3"), self.fabric.dir / "foreign"
        cluster.kill(*MEMBERS)
        home.rename(foreign)
        for host in ("sm1", "sm2"):
            shutil.rmtree(cluster.home(host))
        cluster.start_cold()
        cluster.wait_until_healthy()
        self.remember()
        cluster.terminate("sm3")
        shutil.rmtree(home)
        foreign.rename(home)
        identity = (home / "identity").read_bytes()
        cluster.start("sm3")
        cluster.wait(lambda: "cluster" in cluster.note("sm3", asked="sm1"), "the status to name the folder")
        self.assertEqual((cluster.status("sm1")["health"], cluster.serving_master()), ("degraded", "sm1"))
        self.assertEqual((home / "identity").read_bytes(), identity)
        cluster.terminate("sm3")
        shutil.rmtree(home)
        cluster.start("sm3")
        self.assert_healed("sm3")

    def test_recover_restores_a_quorum_that_is_lost_for_good(self):
        cluster = self.bring_up()
        self.remember()
        cluster.wait_until_healthy()
        self.assertEqual(cluster.ctl("sm3", "recover", "--force").returncode, 1, "refused while there is a quorum")
        cluster.kill("sm1", "sm2")
        cluster.wait_for_master("sm3")
        unasked = subprocess.run([self.model.build / "bin/qsmctl", "--socket", "sm3.sock", "recover"], text=True,
                                 cwd=self.fabric.dir, stdin=subprocess.DEVNULL, capture_output=True)
        self.assertEqual((unasked.returncode, "--force" in unasked.stderr), (1, True))
        cluster.must_ctl("sm3", "recover", "--force")
        cluster.wait_for_status("sm3", quorum=True)
        shutil.rmtree(cluster.home("sm1"))
        cluster.start("sm1")
        cluster.start("sm2")
        self.assert_healed("sm2")


if __name__ == "__main__":
    unittest.main()
