"""The fabric stays managed when Ethernet fails or members are lost."""

import unittest

from live_cluster import LINUX_HOSTS, MEMBERS, ClusterCase


class Quorum(ClusterCase):
    def setUp(self):
        self.bring_up('Unlink "h3"', LINUX_HOSTS)
        self.remember()

    def assert_manages(self, master):
        """Repairs routes, admits a host, and serves its join. Returns the MLID that it gave."""
        self.model.console('Unlink "leaf1"[3]')
        self.model.console('ReLink "h3"')
        self.cluster.wait_for_master(master)
        mlid = self.cluster.ask("h3", "join-group", 102)["mlid"]
        self.cluster.ask("h6", "join-group", 102)
        self.cluster.wait(lambda: self.fabric.tree_joins(mlid, "h3", "h6"), "the new group's tree")
        self.assertNotEqual(mlid, self.mlid)
        return mlid

    def assert_heals(self, mlid):
        """What was done meanwhile is in every replica: it outlives the master that did it."""
        self.known_lids = self.cluster.lids()
        self.cluster.ethernet.heal()
        self.cluster.kill(self.cluster.wait_until_healthy())
        self.cluster.wait_for_master()
        self.assert_remembered()
        self.assertEqual(self.cluster.ask("h1", "has-group", 102)["mlid"], mlid)

    def test_master_holds_over_while_ethernet_is_gone(self):
        self.cluster.ethernet.cut_off(*MEMBERS)
        mlid = self.assert_manages("sm1")
        self.assertTrue(self.cluster.status("sm1")["holdover"])
        refusal = self.cluster.ctl("sm1", "partition", "apply", self.cluster.tenant_file(2), "--timeout", 1)
        self.assertEqual(refusal.returncode, 1, refusal)
        self.assertIn("quorum", refusal.stdout + refusal.stderr)
        self.assertEqual(len(self.model.writers()), 1)
        self.assert_heals(mlid)

    def test_master_dies_while_ethernet_is_gone(self):
        self.cluster.ethernet.cut_off(*MEMBERS)
        self.cluster.kill("sm1")
        mlid = self.assert_manages("sm2")
        self.cluster.start("sm1")
        self.assert_heals(mlid)

    def test_master_alone_loses_ethernet(self):
        self.cluster.ethernet.cut_off("sm1")
        self.assert_heals(self.assert_manages("sm1"))

    def test_master_can_send_but_not_receive(self):
        self.cluster.ethernet.drop([("sm2", "sm1"), ("sm3", "sm1")])
        self.assert_heals(self.assert_manages("sm1"))

    def test_standby_that_loses_ethernet_does_not_take_the_role(self):
        self.cluster.ethernet.cut_off("sm2")
        self.cluster.wait_for_status("sm2", quorum=False)
        mlid = self.assert_manages("sm1")
        self.assertEqual(len(self.model.writers()), 1)
        self.assert_heals(mlid)

    def test_each_member_manages_alone_after_all_have_died(self):
        cluster = self.cluster
        cluster.kill("sm1", "sm2")
        cluster.wait_for_master("sm3")
        cluster.kill("sm3")
        for host in ("sm2", "sm1", "sm3"):
            self.model.console("Reboot top0")
            cluster.start(host)
            cluster.wait_for_master(host)
            self.assert_remembered()
            cluster.wait_for_hosts()
            if host != "sm3":
                cluster.kill(host)
        cluster.start("sm1")
        cluster.start("sm2")
        cluster.wait_until_healthy()
        self.assert_remembered()


if __name__ == "__main__":
    unittest.main()
