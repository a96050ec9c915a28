"""A member starts with a data folder that takes no writes, and manages the fabric all the same."""

import contextlib
import json
import shutil
import unittest
from pathlib import Path

from live_cluster import MEMBERS, SMALL_TREE, ClusterCase, Fabric, LoneQuorumSM, generate, wait_for
from namespaces import small_disk, tool


def remount(folder, mode):
    tool("mount", "-o", f"remount,{mode}", folder)


def fill(folder):
    with contextlib.suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(1 << 20)):
            pass


class Cluster(ClusterCase):
    def bring_up_on_small_disk(self, host):
        cluster = self.prepare()
        cluster.home(host).mkdir()
        self.enterContext(small_disk(cluster.home(host), "48m"))
        cluster.start_cold()
        cluster.wait_until_healthy()
        return cluster, cluster.home(host)

    def key_after_reboot(self, host):
        self.model.console(f'Reboot "{host}" 50')
        return self.cluster.wait(lambda: (port := self.model.port(host))["state"] == "Active" and port["pkeys"], host)

    def test_read_only_member_keeps_its_trust_and_holds_up_the_first_tenant(self):
        cluster, home = self.bring_up_on_small_disk("sm1")
        cluster.ask("h1", "add-service", 1)
        cluster.wait_until_healthy()
        cluster.kill(*MEMBERS)
        remount(home, "ro")
        cluster.start("sm1")
        cluster.wait_for_master("sm1")
        self.assertEqual(self.key_after_reboot("h2"), "0:0xffff")
        self.assertTrue(cluster.has("service", 1))
        self.assertIn("Read-only file system", cluster.note("sm1"))

        cluster.start("sm2")
        cluster.start("sm3")
        cluster.wait_for_master("sm2")
        cluster.wait_for_status("sm2", quorum=True)
        refusal = cluster.ctl("sm2", "partition", "apply", cluster.tenant_file(1))
        self.assertEqual(refusal.returncode, 1)
        self.assertIn("sm1 cannot store it", refusal.stderr)
        remount(home, "rw")
        cluster.wait_until_healthy()
        cluster.must_ctl("sm2", "partition", "apply", cluster.tenant_file(1))

    def test_member_on_a_full_disk_goes_on_from_its_log(self):
        cluster, home = self.bring_up_on_small_disk("sm3")
        self.remember()
        cluster.wait_until_healthy()
        for host in reversed(MEMBERS):
            cluster.terminate(host)
        fill(home)
        cluster.start("sm3")
        cluster.wait_for_master("sm3")
        self.assert_remembered()
        cluster.start("sm2")
        cluster.wait_for_status("sm3", quorum=True)  # The log has room set aside.

    def test_disk_that_fills_under_a_running_member_holds_up_the_first_tenant(self):
        cluster, home = self.bring_up_on_small_disk("sm3")
        fill(home)
        refusal = cluster.ctl("sm1", "partition", "apply", cluster.tenant_file(1))
        self.assertEqual(refusal.returncode, 1)
        self.assertIn("sm3 cannot store it", refusal.stderr)
        self.assertIn("free space", cluster.note("sm3", asked="sm1"))
        (home / "filler").unlink()
        cluster.wait(lambda: not cluster.note("sm3"), "the disk to be found sound")
        cluster.must_ctl("sm1", "partition", "apply", cluster.tenant_file(1))

    def test_member_whose_file_system_is_not_mounted_widens_nothing_and_overwrites_nothing(self):
        cluster = self.bring_up()
        self.remember()
        cluster.wait_until_healthy()
        cluster.kill(*MEMBERS)
        home = cluster.home("sm1")
        identity = (home / "identity").read_bytes()
        with small_disk(home, "1m"):
            remount(home, "ro")
            cluster.start("sm1")
            cluster.wait_for_master("sm1")
            self.assertEqual(self.key_after_reboot("h3"), "0:0x7fff")
            self.assertEqual(cluster.tenants("h1"), {1})
            self.assertIn("read-only", cluster.note("sm1"))
        cluster.wait(lambda: "restart qsmd" in cluster.note("sm1"), "the member to find its files")
        self.assertEqual((home / "identity").read_bytes(), identity)


class Lone(unittest.TestCase):
    def setUp(self):
        self.fabric = self.enterContext(Fabric(generate(SMALL_TREE), "model"))
        self.disk = self.fabric.dir / "disk"
        self.disk.mkdir()
        self.enterContext(small_disk(self.disk, "48m"))
        self.lone = LoneQuorumSM(self.fabric)
        self.lone.home = lambda host: self.disk / "data"

    def wait_for_keys(self, host, keys):
        def has_them():
            self.lone.require_running()
            port = self.fabric.sim.port(host)
            return port["state"] == "Active" and port["pkeys"] == keys

        wait_for(has_them, f"{host} to be Active with {keys}")

    def wait_until_healthy(self):
        wait_for(lambda: self.lone.status("sm1").get("health") == "healthy", "a healthy member")

    def unpack_folder_with_a_snapshot(self):
        shutil.unpack_archive(Path(__file__).with_name("folders") / "format-1-snapshot.tar.xz", self.lone.home("sm1"))

    def assert_refused(self, words, *flags):
        self.lone.start("sm2", *flags)
        self.assertEqual(self.lone.running.pop("sm2").wait(60), 1)
        self.assertIn(words, self.lone.log("sm2").read_text())

    def test_snapshot_and_log_are_read_though_the_temporary_folder_is_read_only_too(self):
        self.unpack_folder_with_a_snapshot()
        remount(self.disk, "ro")
        command = self.lone.command
        self.lone.command = lambda host: ["env", f"TMPDIR={self.disk}", *command(host)]
        self.lone.start("sm1")
        self.wait_for_keys("h2", "0:0xffff,1:0x8001,2:0x8002")
        self.assert_refused("locked by another qsmd")
        remount(self.disk, "rw")
        self.wait_until_healthy()
        self.assertEqual(len(json.loads(self.lone.must_ctl("sm1", "policy", "history", "--json"))["revisions"]), 5)

    def test_own_files_do_not_stand_in_for_a_log_that_cannot_be_read(self):
        self.unpack_folder_with_a_snapshot()
        for snapshot in self.lone.home("sm1").glob("raft/snapshot-*[0-9]"):
            snapshot.write_bytes(bytes(100))
        remount(self.disk, "ro")
        self.lone.start("sm1")
        self.wait_for_keys("h2", "0:0x7fff")
        self.assertIn("--trust-policy", self.lone.status("sm1")["message"])

    def test_folder_socket_and_pid_file_that_cannot_be_made_stop_nothing(self):
        remount(self.disk, "ro")
        self.lone.socket = lambda host: f"disk/{host}.sock"
        self.lone.home = lambda host: self.disk  # The driver would create any other.
        self.lone.start("sm1", "--data-dir", "disk/data", "--pidfile", "disk/pid")
        self.wait_for_keys("h2", "0:0x7fff")  # Tenants may be on a file system that failed to mount.
        for phrase in ("log stopped", "no control socket yet", "pid file not written"):
            self.assertRegex(self.lone.log("sm1").read_text(), f"{phrase}.*Read-only file system")
        remount(self.disk, "rw")
        self.wait_until_healthy()
        self.wait_for_keys("h2", "0:0xffff")
        self.assert_refused("locked by another qsmd", "--data-dir", "disk/data")


if __name__ == "__main__":
    unittest.main()
