"""An unconfigured fabric comes up, whatever its shape."""

import signal

from harness import SMALL_TREE, FabricTest
from managers import LoneQuorumSM
from topology import generate

ROUTER_AND_TWO_PORT_HOST = """\
Hca\t1 "sm1"\n[1]\t"left"[1]\n
Hca\t1 "sm2"\n[1]\t"left"[2]\n
Hca\t1 "sm3"\n[1]\t"right"[1]\n
Hca\t1 "h1"\n[1]\t"right"[2]\n
Hca\t2 "h2"\n[1]\t"left"[3]\n[2]\t"right"[3]\n
Rt\t1 "rt1"\n[1]\t"left"[4]\n
Switch\t8 "left"\n[1]\t"sm1"[1]\n[2]\t"sm2"[1]\n[3]\t"h2"[1]\n[4]\t"rt1"[1]\n[8]\t"right"[8]\n
Switch\t8 "right"\n[1]\t"sm3"[1]\n[2]\t"h1"[1]\n[3]\t"h2"[2]\n[8]\t"left"[8]\n
"""
BACK_TO_BACK = 'Hca\t1 "sm1"\n[1]\t"h1"[1]\n\nHca\t1 "h1"\n[1]\t"sm1"[1]\n\n'


class ColdStart(FabricTest):
    def test_fat_tree_comes_up_under_the_member_of_highest_priority(self) -> None:
        cluster = self.start_cluster(generate("ft2 8"))
        check = self.assert_no_faults()
        self.assertEqual((check["hosts"], check["switches"]), (32, 12))
        self.assert_paths_right()
        self.assert_master(cluster, "sm1")
        self.wait_for_one_digest(cluster)
        status = cluster.status("sm3")
        self.assertEqual((status["master"], status["quorum"], status["subnet_up"]), ("sm1", True, True))
        for phrase in ("Entering MASTER state", "SUBNET UP"):
            self.assertIn(phrase, cluster.log("sm1").read_text())
        self.assertIn("Entering STANDBY state", cluster.log("sm2").read_text())

    def test_torus_comes_up(self) -> None:
        self.assert_comes_up(generate("torus 4 4"))

    def test_damaged_and_shuffled_tree_comes_up(self) -> None:
        self.assert_comes_up(generate("ft3 6 --cut 8 --shuffle"))

    def test_router_and_both_ports_of_a_host_get_lids(self) -> None:
        self.assert_comes_up(ROUTER_AND_TWO_PORT_HOST)
        self.assertEqual(len(set(self.fabric.probe("h1", "lids").values())), 9)

    def test_lone_member_serves_two_hosts_with_no_switch(self) -> None:
        member = LoneQuorumSM(self.start_fabric(BACK_TO_BACK))
        member.start_cold()
        member.wait_up()
        self.assertEqual(self.assert_no_faults()["hosts"], 2)
        self.assert_paths_right()
        self.assertTrue(self.fabric.probe("h1", "join-broadcast", 0xFFFF)["ok"])
        self.assertEqual(member.stop("sm1", signal.SIGTERM), 0)

    def test_lone_member_brings_a_tree_up(self) -> None:
        member = LoneQuorumSM(self.start_fabric(generate(SMALL_TREE)))
        member.start_cold()
        member.wait_up()
        self.assert_no_faults()
        self.assertEqual(member.ctl("sm1", "status").returncode, 0)
