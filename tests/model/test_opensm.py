"""Programs that were written for real fabrics judge the model: OpenSM, osmtest and the diagnostics."""

import signal
import unittest

from model_case import ModelCase
from model_fabric import wait_for


class OpenSmTest(ModelCase):
    def hosts_have_joined(self, sa_host):
        sa_lid = self.fabric.port(sa_host)["lid"]
        return all(host["carrier"] and host["paths"] and host["sa_lid"] == sa_lid for host in self.fabric.hosts())

    def wait_for_sa(self):
        self.fabric.wait_until_up()
        wait_for(lambda: self.fabric.run("h1", ["saquery", "-c"]).returncode == 0, "the SA")

    def test_osmtest_passes(self):
        self.serve("ft2 4")
        self.start_opensm()
        self.wait_for_sa()
        for flow in "cam":
            self.assertRegex(self.output("h1", "osmtest", "-f", flow, "-l", "osmtest.log"), 'TEST ".*" PASS')
        self.assertEqual(self.rules_broken("opensm"), {"set-retries"})

    def test_large_table_arrives_whole(self):
        self.serve("ft2 12")
        self.start_opensm()
        self.wait_for_sa()
        self.assertEqual(self.output("h1", "saquery", "-t", "20000", "-p").count("PathRecord dump"), 90 * 90)

    def test_mixed_devices_with_keys_partitions_and_qos_come_up(self):
        self.serve("ft2 4", "Limit h1 speed=SDR mtu=3 vls=2", "Limit top0 speed=FDR10 enhanced_port0=1",
                   "Limit leaf1 junk=1", "Limit h2 junk=1", "Limit leaf2 optimized_sl2vl=0")
        partitions = self.fabric.folder / "partitions.conf"
        guid = self.fabric.port("h3")["guid"]
        partitions.write_text(f"Default=0x7fff : ALL=limited, SELF=full;\ntenant=0x5 : {guid:#x}=full;\n")
        self.start_opensm("sm1", "-Q", "-P", partitions, options="m_key 0x77\nm_key_protection_level 2\n")
        self.fabric.wait_until_up()
        facing = self.fabric.port("leaf1", 2)
        self.assertEqual((facing["enforces"], facing["pkeys"]), (1, "0:0x7fff,1:0x8005"))
        self.assertEqual(self.fabric.port("leaf0", 2)["mtu"], 1024)
        query = ["smpquery", "-t", "100", "-D", "nodedesc", "0,1"]
        self.assertNotEqual(self.fabric.run("h1", query).returncode, 0)
        self.output("h1", *query, "-y", "0x77", "-t", "5000")

    def test_trap_brings_a_repair_without_a_timed_sweep(self):
        self.serve("ft2 4")
        self.start_opensm("sm1", "-s", "0")
        self.wait_for_sa()
        for fault in ('Unlink "leaf1"[3]', "Reboot leaf2"):
            self.fabric.console(fault)
            self.fabric.wait_until_up()

    def test_fabric_comes_up_with_mads_lost(self):
        self.serve("ft2 4", "Noise lose=5 duplicate=5", "Hosts *")
        self.start_opensm("sm1", "-t", "20", "-s", "1")
        self.fabric.wait_until_up()
        wait_for(lambda: self.hosts_have_joined("sm1"), "the hosts")
        self.assertGreater(self.fabric.counters()["lost"], 0)

    def test_hosts_follow_a_handover(self):
        self.serve("ft2 4", "Hosts * ipv6=1")
        self.start_opensm("sm1", "-s", "1", "-p", "5")
        wait_for(lambda: self.hosts_have_joined("sm1"), "the hosts to join")
        # It must stand by first: OpenSM ignores a HANDOVER while it discovers, which leaves no master.
        second = self.start_opensm("sm2")
        lid = str(self.fabric.port("sm2")["lid"])
        wait_for(lambda: "SMINFO_STANDBY" in self.fabric.run("h1", ["sminfo", lid]).stdout, "a standby")
        (self.fabric.folder / "sm2.conf").write_text("sm_priority 9\n")
        second.send_signal(signal.SIGHUP)
        wait_for(lambda: self.hosts_have_joined("sm2"), "the hosts to join again")

    def test_minhop_makes_a_credit_loop_on_a_torus_and_nue_does_not(self):
        for engine, has_loop in (("minhop", 1), ("nue", 0)):
            self.serve("torus 5")
            self.start_opensm("sm1", "-R", engine, options="nue_include_switches TRUE\n")
            self.fabric.wait_until_up()
            self.assertEqual(self.fabric.verdict()["credit_loop"], has_loop, engine)

    def test_two_hcas_with_no_switch_come_up(self):
        topology = self.serve("ft2 2").folder / "pair"
        topology.write_text('Hca 1 "sm1"\n[1] "h1"[1]\n\nHca 1 "h1"\n')
        self.serve(topology, "Hosts *")
        self.start_opensm()
        wait_for(lambda: self.hosts_have_joined("sm1"), "the hosts")


if __name__ == "__main__":
    unittest.main()
