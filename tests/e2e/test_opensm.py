"""QuorumSM on a fabric that OpenSM manages, or has managed."""

import signal

from harness import SMALL_TREE, FabricTest
from managers import LoneQuorumSM, OpenSM, QuorumSM
from topology import generate
from waiting import wait_for

OPENSM_HOST = "h3"


class BesideOpenSM(FabricTest):
    def start_opensm(self, priority: int) -> OpenSM:
        """Leaves gaps and an order in the LIDs that no fresh assignment would give."""
        fabric = self.start_fabric(generate(SMALL_TREE))
        opensm = OpenSM(fabric, OpenSM.TUNED)
        opensm.priorities[OPENSM_HOST] = priority
        opensm.home(OPENSM_HOST).mkdir()
        wanted = {guid: 900 - 37 * i for i, guid in enumerate(fabric.probe("h1", "lids"))}
        cache = "".join(f"{guid} {lid:#06x} {lid:#06x}\n\n" for guid, lid in wanted.items())
        (opensm.home(OPENSM_HOST) / "guid2lid").write_text(cache)
        opensm.tally.measure(lambda: opensm.start(OPENSM_HOST), "activations", is_done=fabric.is_served)
        self.lids = fabric.probe("h1", "lids")
        self.assertEqual(self.lids, wanted)
        return opensm

    def assert_adopted(self, manager: LoneQuorumSM) -> None:
        manager.wait_for_state("sm1", "MASTER")
        manager.wait_up()
        self.assert_no_faults()
        self.assertEqual(self.fabric.probe("h1", "lids"), self.lids)
        self.assertEqual(self.fabric.probe("h1", "local")["sm_lid"], self.lids[self.fabric.guid("sm1")])
        tally = manager.tally.read()
        self.assertEqual((tally["link_downs"], tally["activations"]), (0, 0))
        self.assert_paths_right()

    def test_adopting_its_fabric_keeps_every_lid_and_link(self) -> None:
        self.start_opensm(14).stop(OPENSM_HOST, signal.SIGTERM)
        cluster = QuorumSM(self.fabric)
        cluster.start_cold()
        self.assert_adopted(cluster)

    def test_cluster_stands_by_for_a_better_master_until_it_stops(self) -> None:
        opensm = self.start_opensm(15)
        cluster = QuorumSM(self.fabric)
        cluster.start_cold()
        cluster.wait_for_state("sm1", "STANDBY")
        polls = cluster.tally.read()["gets"]
        wait_for(lambda: cluster.tally.read()["gets"] > polls and cluster.status("sm1").get("quorum"), "a quorum")
        self.assertEqual(self.fabric.sm_state(OPENSM_HOST), "MASTER")
        self.assertEqual(cluster.tally.read()["sets"], 0)
        opensm.stop(OPENSM_HOST, signal.SIGTERM)
        self.assert_adopted(cluster)

    def test_cluster_takes_over_from_a_worse_master(self) -> None:
        opensm = self.start_opensm(1)
        cluster = QuorumSM(self.fabric)
        cluster.start_cold()
        opensm.wait_for_state(OPENSM_HOST, "STANDBY")
        self.assert_adopted(cluster)
