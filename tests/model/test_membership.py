"""A new cluster key, a new host for a member and a new adapter, with real processes."""

import json
import shutil
import unittest

from live_cluster import MEMBERS, PEER_PORT, ClusterCase

NEW_GUID = 0x0002C90300D4E5F6


class MembershipTest(ClusterCase):
    def members(self, field, asked="sm1"):
        listing = json.loads(self.cluster.must_ctl(asked, "member", "list", "--json"))
        return [member[field] for member in listing["members"]]

    def test_a_rotation_sends_no_set_and_members_a_step_apart_hear_each_other_on_both_networks(self):
        cluster = self.bring_up()
        old_key, sets = cluster.key_file.read_text().strip(), self.model.counters()["sets"]
        for step in (1, 2, 3):
            named = [cluster.key_file] if step == 1 else []
            self.assertIn(f"Step {step} of 3", cluster.must_ctl("sm2", "key", "rotate", *named))
            written = cluster.key_file.read_text()
            cluster.must_ctl("sm2", "restart")
            cluster.wait_until_healthy()
            self.assertEqual(len(set(self.members("key_id"))), 2)
            self.assertIn("sm1 does not run with", cluster.ctl("sm2", "key", "rotate", cluster.key_file).stderr)
            self.assertEqual(cluster.key_file.read_text(), written)
            if step == 2:
                self.hear_master_over_the_fabric_only("sm2")
            cluster.must_ctl("sm2", "upgrade", "roll")
        self.assertNotIn(old_key, cluster.key_file.read_text())
        self.assertEqual(len(set(self.members("key_id"))), 1)
        self.assertEqual(cluster.wait_until_healthy(), "sm1")
        self.assertEqual(self.model.counters()["sets"], sets)

    def hear_master_over_the_fabric_only(self, host):
        """It signs with the new key, and the master with the old."""
        cluster = self.cluster
        cluster.ethernet.cut_off(host)
        cluster.wait(lambda: "heard only over the fabric" in cluster.status(host).get("message", ""), "the notes")
        cluster.ethernet.heal()
        cluster.wait_until_healthy()

    def test_a_dead_member_comes_back_empty_at_another_address_with_no_set(self):
        cluster = self.bring_up()
        sets = self.model.counters()["sets"]
        cluster.kill("sm3")
        shutil.rmtree(cluster.home("sm3"))
        cluster.wait(lambda: self.members("raft_role")[2] is None, "sm3 to be missed")
        self.assertIn("sm3 does not say", cluster.ctl("sm1", "key", "rotate", cluster.key_file).stderr)
        cluster.cluster = cluster.cluster.removesuffix(str(PEER_PORT)) + str(PEER_PORT + 1)
        cluster.start("sm3")
        self.assertEqual(cluster.wait_until_healthy(), "sm1")
        self.assertEqual(self.members("name"), list(MEMBERS))
        self.assertTrue(self.members("address", "sm3")[2].endswith(f":{PEER_PORT + 1}"))
        self.assertEqual(self.model.counters()["sets"], sets)

    def test_a_new_adapter_gets_the_lid_and_the_partitions_of_the_old_one(self):
        cluster = self.bring_up()
        cluster.must_ctl("sm1", "partition", "apply", cluster.tenant_file(1))
        old = self.model.port("h2")
        for command in ('Unlink "h2"[1]', f'Guid "h2" {NEW_GUID - 256:#x}', f'Guid "h2"[1] {NEW_GUID:#x}',
                        'Reboot "h2"', 'ReLink "h2"[1]'):
            self.model.console(command)
        cluster.wait(lambda: self.model.port("h2")["lid"] not in (0, old["lid"]), "a LID for the new adapter")
        cluster.wait_until_healthy()
        self.assertEqual(cluster.tenants("h2"), set())
        cluster.must_ctl("sm2", "port", "replace", "--force", f"{old['guid']:#x}", "h2")
        self.assertEqual((self.model.port("h2")["lid"], cluster.tenants("h2")), (old["lid"], {1}))
        self.assertNotIn(f"{old['guid']:x}", cluster.must_ctl("sm1", "policy", "show"))
        cluster.wait_until_healthy()


if __name__ == "__main__":
    unittest.main()
