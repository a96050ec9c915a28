"""Members are killed or frozen in the middle of their work."""

import random
import unittest

from live_cluster import LINUX_HOSTS, MEMBERS, PATIENCE_S, ClusterCase

PORT_INFO, PKEY_TABLE, LFT, MFT = 0x15, 0x16, 0x19, 0x1B
WAL_HEADER_BYTES, WAL_FRAME_BYTES = 32, 4120


class Kills(ClusterCase):
    def setUp(self):
        self.bring_up(LINUX_HOSTS)
        self.remember()

    def ctl_in_background(self, host, *words):
        command = [self.cluster.bin / "qsmctl", "--socket", self.cluster.socket(host), *words]
        return self.fabric.workspace.spawn("qsmctl", command, {})

    def assert_carries_on(self, master, tenant=1):
        self.cluster.wait_for_master(master)
        self.assert_remembered(tenant)
        self.cluster.wait_for_hosts()

    def test_master_and_successor_die_in_one_sweep(self):
        with self.held_up("leaf1", LFT) as stuck:
            self.model.console("Reboot leaf1")
            stuck()
            self.cluster.kill("sm1")
            self.cluster.wait_for_status("sm2", master="sm2")
            stuck()
            self.cluster.kill("sm2")
        self.assert_carries_on("sm3")

    def test_master_dies_in_a_partition_change(self):
        with self.held_up("h2", PKEY_TABLE) as stuck:
            asker = self.ctl_in_background("sm3", "partition", "apply", self.cluster.tenant_file(2))
            stuck()
            self.cluster.kill("sm1")
        self.assert_carries_on("sm2", tenant=2)
        self.assertGreaterEqual(asker.wait(PATIENCE_S), 0)

    def test_master_dies_between_a_join_and_its_tree(self):
        with self.held_up("leaf3", MFT) as stuck:
            mlid = self.cluster.ask("h2", "join-group", 102)["mlid"]
            self.cluster.ask("h6", "join-group", 102)
            stuck()
            self.cluster.kill("sm1")
        self.assert_carries_on("sm2")
        self.cluster.wait(lambda: self.fabric.tree_joins(mlid, "h2", "h6"), "the new group's tree")

    def kill_in_a_handover(self, victim):
        with self.held_up("h6", PORT_INFO) as stuck:
            self.ctl_in_background("sm3", "failover", "--to", "sm2")
            self.cluster.wait_for_log("sm2", "Entering MASTER state")
            stuck()
            self.cluster.kill(victim)

    def test_old_master_dies_in_a_handover(self):
        self.kill_in_a_handover("sm1")
        self.assert_carries_on("sm2")

    def test_new_master_dies_in_a_handover(self):
        self.kill_in_a_handover("sm2")
        self.assert_carries_on("sm1")

    def test_frozen_master_sends_none_of_its_queued_sets(self):
        cluster = self.cluster
        with self.held_up("leaf1", LFT) as stuck:
            self.model.console("Reboot leaf1")
            stuck()
            cluster.freeze("sm1")
        sets = cluster.tallies["sm1"].read()["sets"]
        cluster.wait_for_master("sm2")
        cluster.must_ctl("sm2", "pause")
        cluster.thaw("sm1")
        self.assertEqual(cluster.wait_until_healthy(), "sm2")
        self.assertEqual(cluster.tallies["sm1"].read()["sets"], sets)
        self.assert_carries_on("sm2")

    def test_all_die_at_once_with_torn_writes(self):
        self.assert_carries_on("sm1")
        self.cluster.kill(*MEMBERS)
        for seed, host in enumerate(MEMBERS):
            path, end = self.cluster.log_file(host)
            with path.open("r+b") as log:
                log.seek(end + -(end - WAL_HEADER_BYTES) % WAL_FRAME_BYTES)
                log.write(random.Random(seed).randbytes(300))
        tables = self.model.verdict()["digest"]
        self.cluster.start_cold()
        self.assert_carries_on(self.cluster.wait_until_healthy())
        self.assertEqual(self.model.verdict()["digest"], tables)


if __name__ == "__main__":
    unittest.main()
