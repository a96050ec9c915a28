"""Mishaps that sites have had with subnet managers."""

import unittest

from live_cluster import MEMBERS, ClusterCase
from test_field import TWO_RAILS


class Mishaps(ClusterCase):
    has_ethernet = False

    def test_a_bad_empty_or_vanished_file_at_a_start_sends_no_set(self):
        cluster = self.prepare()
        sound, spoiled = cluster.tenant_file(1).read_text(), ("Default=0x7fff : ALL=full ;\nblue=0x10 : ALL=fool ;", "")
        for text, place in zip(spoiled, (":2:", ":1:")):
            cluster.partitions.write_text(text)
            cluster.start("sm1")
            self.assertEqual(cluster.running.pop("sm1").wait(60), 1)
            self.assertIn(f"{cluster.partitions}{place}", cluster.log_text("sm1"))
        self.assertEqual(self.model.counters()["sets"], 0)

        cluster.partitions.write_text(sound)
        cluster.start_cold()
        cluster.wait_until_healthy()
        for text in (*spoiled, None):
            keys = [port["pkeys"] for port in self.model.ports()]
            cluster.kill(*MEMBERS)
            cluster.partitions.unlink() if text is None else cluster.partitions.write_text(text)
            cluster.start_cold()
            cluster.wait_until_healthy()
            cluster.wait_for_tenants(1)
            self.assertEqual([port["pkeys"] for port in self.model.ports()], keys)
        self.assertEqual(cluster.log_text("sm1").count("files not adopted"), 3)

    def test_a_port_that_comes_up_while_there_is_no_master_is_made_active(self):
        cluster = self.bring_up('Unlink "h2"[1]', options="sweep_interval 0\n")
        cluster.freeze("sm1")
        self.model.console('ReLink "h2"[1]')
        cluster.kill("sm1")
        cluster.wait_for_master("sm2")
        self.assertEqual(self.model.port("h2")["state"], "Active")

    def test_a_full_multicast_table_refuses_only_new_groups_and_holds_up_no_repair(self):
        cluster = self.bring_up('Limit "*" mft_cap=32')
        hosts = ("h1", "h2", "h3", "h5", "h6")
        joins = [self.fabric.probe(hosts[number % 5], "join-group", 101 + number)["ok"] for number in range(40)]
        # The broadcast group has an MLID too, and two are kept for partitions that are added later.
        self.assertEqual(joins, [True] * 29 + [False] * 11)
        cluster.wait_for_log("sm1", "multicast tables nearly full")
        cluster.must_ctl("sm1", "sweep")
        sweeps = cluster.status("sm1")["fabric"]["sweeps"]
        self.assertFalse(self.fabric.probe("h1", "join-group", 200)["ok"])
        self.assertEqual(cluster.status("sm1")["fabric"]["sweeps"], sweeps)
        self.assertTrue(self.fabric.probe("h6", "join-group", 101)["ok"])
        self.model.console('Unlink "leaf1"[3]')
        cluster.wait_for_master("sm1")

    def test_with_two_ports_and_no_guid_the_log_names_the_choice(self):
        cluster = self.prepare(topology=TWO_RAILS)
        cluster.start("sm1")
        cluster.wait_for_log("sm1", f"guid={self.model.port('sm1')['guid']:#018x} candidates=2")


if __name__ == "__main__":
    unittest.main()
