"""qsmd brings up fabrics on the strict model and breaks none of its rules."""

import unittest
from pathlib import Path

from live_cluster import MEMBERS, PATIENCE_S, ClusterCase, LoneQuorumSM, capture, generate

SITE = Path(__file__).resolve().parents[1] / "e2e/site.topo"
TWO_PORT_HOST = """
Switch 8 "leaf"
[1] "sm1"[1]
[2] "sm2"[1]
[3] "sm3"[1]
[4] "h1"[1]
[5] "h1"[2]
[6] "h2"[2]

Hca 1 "sm1"

Hca 1 "sm2"

Hca 1 "sm3"

Hca 2 "h1"

Hca 2 "h2"
"""


class BringUp(ClusterCase):
    has_ethernet = False

    def assert_comes_up(self, *commands, topology=None):
        cluster = self.bring_up(*commands, "Hosts * ipv6=1", topology=topology)
        cluster.wait_for_hosts()
        cluster.lids()
        return cluster

    def test_hosts_are_served_and_a_clean_stop_leaks_nothing(self):
        cluster = self.assert_comes_up(topology=generate("ft2 8"))
        self.assertEqual([host["refusals"] for host in self.model.hosts()], [0] * 32)
        self.remember()
        for host in MEMBERS:
            cluster.terminate(host)

    def test_five_percent_of_mads_are_lost(self):
        self.assert_comes_up("Noise lose=5")
        self.assertGreater(self.model.counters()["lost"], 0)

    def test_mixed_mtus_speeds_and_kinds_of_port_0(self):
        self.assert_comes_up("Limit h1 speed=EDR mtu=4 vls=2", "Limit top0 speed=FDR10 enhanced_port0=1",
                             "Limit leaf1 speed=QDR mtu=4 vls=1", "Limit leaf2 speed=NDR enhanced_port0=1",
                             "Limit h5 speed=NDR", "Limit leaf3 optimized_sl2vl=0 ext_port_info=0")
        self.assertEqual([self.model.port(host)["mtu"] for host in ("h1", "h2", "h5")], [2048, 2048, 4096])

    def test_links_that_take_time_to_train_are_reset_for_new_vls(self):
        self.assert_comes_up("Limit * needs_reset=1 lid_ffff=1", "Limit leaf* vls=2", "Timing train_us=300000")

    def test_a_port_0_that_shows_no_state_has_its_record(self):
        self.assert_comes_up("Limit * hides_port0_state=1")
        lid = self.model.port("leaf1", 0)["lid"]
        self.assertIn("PortInfoRecord dump", self.model.run("h1", ["saquery", "PIR", f"{lid}/0"]).stdout)

    def test_junk_in_new_tables_is_cleared(self):
        cluster = self.assert_comes_up("Limit * junk=1")
        self.assertEqual(cluster.tenants("h2"), set())
        self.model.console("Reboot leaf1")
        cluster.wait_for_master("sm1")

    def test_router_gets_a_lid(self):
        self.bring_up('Hosts "h1"', 'Hosts "sm1"', topology=capture(SITE)).wait_for_hosts()
        self.assertEqual([(port["state"], port["lid"] > 0) for port in self.model.ports("rt*")], [("Active", True)])

    def test_both_ports_of_a_host_come_up(self):
        self.bring_up('Hosts "h1"', 'Hosts "h2"[2]', topology=TWO_PORT_HOST).wait_for_hosts()
        self.assertEqual([port["state"] for port in self.model.ports("h?")], ["Active", "Active", "Down", "Active"])

    def test_two_hosts_with_no_switch(self):
        cluster = self.prepare("Hosts *", topology='Hca 1 "sm1"\n[1] "h1"[1]\n\nHca 1 "h1"\n')
        LoneQuorumSM(self.fabric).start("sm1")
        cluster.wait_for_hosts()


class Device(ClusterCase):
    has_ethernet = False

    def assert_refuses(self, cause):
        self.cluster.start("sm1")
        self.assertGreater(self.cluster.running.pop("sm1").wait(PATIENCE_S), 0)
        self.assertRegex(self.cluster.log_text("sm1"), rf"\A[^\n]*{cause}[^\n]*; [^\n]+\n\Z")

    def test_no_permission_gives_one_line(self):
        self.prepare("Device sm1 denied")
        self.assert_refuses("(?i:permission)")

    def test_busy_issm_gives_one_line(self):
        cluster = self.prepare()
        opensm = self.fabric.workspace.spawn("opensm", ["opensm", "-f", "opensm.log"], self.model.environment("sm1"))
        self.addCleanup(opensm.kill)
        cluster.wait(lambda: self.model.port("sm1")["is_sm"], "OpenSM to hold issm")
        self.assert_refuses("(?i:another subnet manager)")

    def test_master_whose_device_is_removed_gives_way_and_can_serve_when_it_returns(self):
        cluster = self.bring_up()
        self.remember()
        self.model.console("Device sm1 absent")
        cluster.wait_for_status("sm2", master="sm2", subnet_up=True)
        self.assertIn("witness", cluster.note("sm1"))
        self.model.console("Device sm1 present")
        cluster.wait(lambda: cluster.ctl("sm2", "failover", "--to", "sm1").returncode == 0, "sm1 to take the role")
        cluster.wait_for_master("sm1")
        self.assert_remembered()
        cluster.terminate("sm1")

    def test_lone_member_outlasts_a_reset_of_its_device(self):
        cluster = self.prepare("Hosts *")
        member = LoneQuorumSM(self.fabric)
        member.start("sm1")
        cluster.wait_for_hosts()
        lids = cluster.lids()
        self.model.console("Reboot sm1 300")
        self.model.wait_until_up()
        member.wait_up()
        cluster.wait(lambda: cluster.lids() == lids and self.fabric.is_served(), "the same LIDs, and the SA")


if __name__ == "__main__":
    unittest.main()
