"""The master follows changes to the fabric, to the partitions and to multicast groups."""

import events
from fabric import changed, faults
from harness import SMALL_TREE, FabricTest
from managers import DEFAULT_PARTITION, QuorumSM
from topology import generate
from waiting import wait_for


class Links(FabricTest):
    def test_routes_avoid_a_pulled_cable_and_use_it_again(self) -> None:
        cluster = self.start_cluster(generate("ft2 8"))
        before = self.fabric.check()
        seen = dict(events.link(cluster))
        self.assertEqual((seen["down.faults"], seen["up.faults"]), ("none", "none"))
        self.assertGreater(seen["up.shift_bandwidth"], seen["down.shift_bandwidth"])
        self.assertEqual(self.assert_no_faults()["lids"], before["lids"])

    def test_host_that_returns_keeps_its_lid(self) -> None:
        cluster = self.start_cluster()
        lids, ports = self.fabric.probe("h1", "lids"), cluster.status("sm1")["fabric"]["end_ports"]
        self.fabric.sim.pull_cable("h2", 1)
        wait_for(lambda: cluster.status("sm1")["fabric"]["end_ports"] == ports - 1, "the master to miss h2")
        cluster.tally.measure(lambda: self.fabric.sim.plug_cable("h2", 1), "activations")
        self.assert_no_faults()
        self.assertEqual(self.fabric.probe("h1", "lids"), lids)

    def test_mute_host_does_not_stop_the_rest_and_is_served_once_it_answers(self) -> None:
        fabric = self.start_fabric(generate(SMALL_TREE))
        fabric.sim.set_mute("h2", True)
        cluster = QuorumSM(fabric)
        cluster.start_cold()
        wait_for(lambda: faults(fabric.check()) == "mute_links" and fabric.is_served(), "all but the mute host")
        self.assertEqual(fabric.check()["hosts"], 7)
        self.assert_paths_right()
        fabric.sim.set_mute("h2", False)
        wait_for(lambda: faults(fabric.check()) == "none", "the host that answers again")


class Partitions(FabricTest):
    def test_apply_through_a_standby_returns_when_just_the_members_have_the_key(self) -> None:
        cluster = self.start_cluster()
        file = self.fabric.dir / "new.conf"
        file.write_text(DEFAULT_PARTITION + events.tenant(cluster))
        cluster.must_ctl("sm3", "partition", "apply", file)
        for host in ("h1", "h2"):
            self.assertEqual(self.fabric.pkeys(host), [0xFFFF, events.TENANT_PKEY])
        self.assertEqual(self.fabric.pkeys("h3"), [0xFFFF])

        file.write_text(DEFAULT_PARTITION)
        cluster.must_ctl("sm1", "partition", "apply", file)
        self.assertEqual(self.fabric.pkeys("h2"), [0xFFFF])
        self.assert_no_faults()

    def test_bad_file_and_dry_run_change_nothing(self) -> None:
        cluster = self.start_cluster()

        def policy() -> list:
            """Not the digest: members that have just started may still be recording their files."""
            return [cluster.ctl("sm1", "policy", verb, "--json").stdout for verb in ("show", "history")]

        before, policy_before = self.fabric.check(), policy()
        self.assertIn("Default", policy_before[0])
        good, bad = self.fabric.dir / "good.conf", self.fabric.dir / "bad.conf"
        good.write_text(DEFAULT_PARTITION + events.tenant(cluster))
        bad.write_text(good.read_text() + "other=0x43 : 0xnot-a-guid ;\n")

        def apply_both() -> None:
            refused = cluster.ctl("sm1", "partition", "apply", bad)
            self.assertNotEqual(refused.returncode, 0)
            self.assertIn("bad.conf:3", refused.stdout + refused.stderr)
            cluster.must_ctl("sm1", "partition", "apply", "--dry-run", good)

        self.assertEqual(cluster.tally.measure(apply_both, None)["pkey_sets"], 0)
        self.assertEqual(changed(before, self.fabric.check()), "none")
        self.assertEqual(policy(), policy_before)


class Multicast(FabricTest):
    def test_hosts_join_the_broadcast_group_as_linux_does(self) -> None:
        self.start_cluster()
        hosts = ("h1", "h3", "h6")
        answers = [self.fabric.probe(host, "join-broadcast", 0xFFFF) for host in hosts]
        for answer in answers:
            self.assertEqual(answer, {"ok": True, "status": 0, "qkey": 0xB1B, "mtu": 2048, "mlid": answers[0]["mlid"]})
        wait_for(lambda: self.fabric.tree_joins(answers[0]["mlid"], *hosts), "the broadcast tree")
        self.assertGreater(self.fabric.probe("h1", "join-broadcast", 0x8099)["status"], 0, "no such partition")

    def test_tree_follows_joins_leaves_and_cables(self) -> None:
        self.start_cluster()
        fabric = self.fabric
        (mlid,) = {fabric.probe(host, "join-group", 7)["mlid"] for host in ("h1", "h2", "h6")}
        wait_for(lambda: fabric.tree_joins(mlid, "h1", "h2", "h6"), "a tree for three")
        self.assertTrue(fabric.probe("h6", "leave-group", 7)["ok"])
        wait_for(lambda: fabric.tree_joins(mlid, "h1", "h2"), "a tree without the host that left")
        for uplink in (3, 4):  # The tree needs one of them.
            fabric.sim.pull_cable("leaf1", uplink)
            wait_for(lambda: fabric.tree_joins(mlid, "h1", "h2"), "a tree around the pulled cable")
            fabric.sim.plug_cable("leaf1", uplink)
            wait_for(lambda: faults(fabric.check()) == "none", "the cable to be Active")
        for host in ("h1", "h2"):
            self.assertTrue(fabric.probe(host, "leave-group", 7)["ok"])
        self.assertGreater(fabric.probe("h1", "has-group", 7)["status"], 0, "the last leave ends the group")
