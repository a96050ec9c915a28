"""The harness itself: it reads what sites produce, and its checks can fail. OpenSM is the manager here."""

import signal
import tempfile
import unittest
from pathlib import Path

import events
from fabric import changed, faults
from harness import SMALL_TREE, FabricTest
from managers import OpenSM
from topology import TopologyError, capture, generate

SITE = Path(__file__).with_name("site.topo").read_text()


class Topologies(unittest.TestCase):
    def read(self, text: str) -> str:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(text.encode())
            return capture(Path(file.name))

    def test_capture_keeps_the_wiring_however_it_was_saved(self) -> None:
        wiring = self.read(SITE)
        self.assertIn('Rt\t1 "rt6"\n[1]\t"s0"[3]\n', wiring)
        self.assertIn('Switch\t8 "s1"\n[1]\t"sm2"[1]\n[2]\t"sm3"[1]\n[8]\t"s0"[8]\n', wiring)
        for text in (
            "\ufeff" + SITE[SITE.index("Switch"):].replace("\n", "\r\n"),
            SITE.expandtabs().rstrip(),
            "ibwarn: [4711] mad_rpc: _do_madrpc failed; dport (DR path slid 0; dlid 0; 0,1,7)\n" + SITE,
            SITE.replace("\n", "\n\n  "),
        ):
            self.assertEqual(self.read(text), wiring)

    def test_unusable_capture_is_refused_with_its_cause(self) -> None:
        for text, cause in (
            ("", "no node is listed"),
            (SITE[:SITE.index("rtguid")], ":9: the other end of this cable"),
            (SITE + SITE, "listed twice"),
            (SITE.replace("Switch\t8", "Switch\t4"), ":10: port 8 does not fit"),
            ('Ca 1 "a"\n[1] "b"[1]\nCa 1 "b"\n[1] "a"[1]\n', "need 4 hosts"),
            ("".join(line for line in SITE.splitlines(True) if "[8]" not in line), "several pieces"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(TopologyError, cause):
                self.read(text)

    def test_unusable_shape_is_refused(self) -> None:
        for shape in ("ft2", "ft2 x", "ft2 2", "ft2 4 4", "ft3 9999", "cube 3", "ft2 4 --cut 100", "torus -2 -2"):
            with self.subTest(shape), self.assertRaises(TopologyError):
                generate(shape)


class Checks(FabricTest):
    def test_checks_notice_damage(self) -> None:
        fabric = self.start_fabric(generate(SMALL_TREE))
        self.assertEqual(faults(fabric.check()), "lost_host_routes,lost_host_switch_routes,inactive_ports,bad_lids")
        opensm = OpenSM(fabric)
        self.assertEqual(dict(events.cold(opensm))["faults"], "none")
        events.make_records(opensm, 1)
        mlid = fabric.probe("h1", "has-group", 1)["mlid"]
        self.assertFalse(fabric.tree_joins(mlid, "h1", "h2"))
        self.assertEqual((events.lost_records(opensm, 1), events.lost_records(opensm, 2)), ("none", "group,service"))
        before = fabric.check()
        self.assertTrue(dict(events.partition(opensm))["programmed"])
        self.assertEqual(changed(before, fabric.check()), "pkeys")
        opensm.stop("sm1", signal.SIGTERM)
        fabric.sim.set_mute("h2", True)
        self.assertEqual(faults(fabric.check()), "mute_links")
        fabric.sim.pull_cable("leaf1", 3)
        self.assertIn("lost_host_routes", faults(fabric.check()))

    def test_tally_counts_a_link_taken_down(self) -> None:
        opensm = OpenSM(self.start_fabric(generate(SMALL_TREE)))
        self.fabric.workspace.run(["ibportstate", "-D", "0,1", "3", "down"], opensm.environment("h1"))
        self.assertEqual(opensm.tally.read()["link_downs"], 1)
