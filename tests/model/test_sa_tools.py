"""Stock osmtest and saquery judge the SA. docs/sa.md lists the differences from OpenSM that are allowed here."""

import re
import unittest

from model_fabric import wait_for
from sa_fabric import SaFabric

LISTINGS = "CPI NR PIR SL2VL PKTR VLAR IIR LR SR PR MCMR LFTR MFTR GIR SWIR SMIR".split()
ANY_TRAP_128 = "00" * 16 + "ffff00000000" "0101" "ffff" "0080" "00000000" "00ffffff"
SERVICE = "0000000000000007" "fe80000000000000" "0000000000100003" "ffff0000" "ffffffff" + "00" * 16 + b"name".hex()

# Lines whose values may differ.
OWN_VALUES = {
    "CPI": r"(Capability mask|Capability mask 2|Response time value|Redirect QP|Redirect QKey|Trap QKey)\.",
    "PIR": r"LocalPort:",
    "SWIR": r"MulticastFDBTop",
    "MCMR": r"Scope",
    "SMIR": r"ActCount",
}


def records(listing):
    return [tuple(line.strip() for line in record.splitlines()) for record in re.split(r"\n(?=\S)", listing) if record]


def field(record, name):
    return next(int(found[1], 0) for line in record if (found := re.fullmatch(name + r"\.+(\w+)", line)))


def entries(record):
    return [(int(found[1], 0), int(found[2], 0)) for line in record if (found := re.fullmatch(r"(\d\w*)\t(\w+)", line))]


def ends(path):
    return {field(path, "slid"), field(path, "dlid")}


def comparable(name, listed, trunks):
    if name in OWN_VALUES:
        return [tuple(line for line in one if not re.match(OWN_VALUES[name], line)) for one in listed]
    if name == "PR":  # OpenSM lets a switch's port 0 limit the rate.
        switches = {lid for lid, _ in trunks}
        return [tuple(line for line in one if not (line.startswith("rate") and ends(one) & switches)) for one in listed]
    if name == "PKTR":  # saquery shows a block's number without swapping its bytes.
        return [tuple(re.sub(r"^(Block\.+)256$", r"\g<1>1", line) for line in one) for one in listed
                if (field(one, "LID"), field(one, "Port")) not in trunks]
    if name == "LFTR":  # Which link between switches a route takes is each engine's own choice.
        return [(field(one, "LID"), lid, port if (field(one, "LID"), port) not in trunks else -1)
                for one in listed for lid, port in entries(one)]
    if name == "MFTR":
        return [(field(one, "LID"), mlid, port) for one in listed for mlid, ports in entries(one) for port in range(16)
                if ports >> port & 1 and (field(one, "LID"), port) not in trunks]
    return listed


class ToolsTest(unittest.TestCase):
    maxDiff = 4000

    def setUp(self):
        self.fabric = self.enterContext(SaFabric("ft2 4"))

    def output(self, *command):
        result = self.fabric.run("h1", command)
        self.assertEqual(result.returncode, 0, result.stdout)
        return result.stdout

    def listing(self, name):
        return records(self.output("saquery", "-t", "10000", "--smkey", "1", name))

    def listings(self):
        """Once there are members, a subscription and a service to list."""
        self.fabric.wait_for_sa()
        switches = {field(one, "LID") for one in self.listing("SWIR")}
        self.trunks = {(field(one, "FromLID"), field(one, "FromPort")) for one in self.listing("LR")
                       if {field(one, "FromLID"), field(one, "ToLID")} <= switches}
        joins = 2 * len(self.fabric.hosts())
        wait_for(lambda: len(comparable("MFTR", self.listing("MFTR"), self.trunks)) == joins, "the hosts' trees")
        self.assertEqual(self.fabric.ask("h1", "Set", 0x03, 0, ANY_TRAP_128), 0)
        self.assertEqual(self.fabric.ask("h1", "Set", 0x31, 0x57, SERVICE), 0)
        return {name: self.listing(name) for name in LISTINGS}

    def test_osmtest_passes(self):
        self.fabric.start_qsmd()
        self.fabric.wait_for_sa()
        for flow in "cam":
            self.assertRegex(self.output("osmtest", "-f", flow, "-l", "osmtest.log"), 'TEST ".*" PASS')
        self.assertEqual(self.fabric.breaches("qsmd"), [])

    def test_every_listing_agrees_with_opensms(self):
        self.fabric.console("Hosts *")
        opensm = self.fabric.start_opensm()
        theirs = self.listings()
        opensm.kill()
        opensm.wait()
        self.fabric.start_qsmd()  # It keeps OpenSM's LIDs.
        wait_for(lambda: "sm: SUBNET UP" in self.fabric.log("sm1"), "qsmd")
        ours = self.listings()
        for name in LISTINGS:
            with self.subTest(name):
                self.assertTrue(theirs[name])
                if name in ("SL2VL", "VLAR"):  # Without QoS, OpenSM lists zeros that it never read from a device.
                    tables = [line for one in theirs[name] for line in one if re.match("VL|Weight", line)]
                    self.assertNotRegex("".join(tables), "[1-9]")
                    self.assertEqual(ours[name], [])
                else:
                    self.assertEqual(*(sorted(comparable(name, side[name], self.trunks)) for side in (ours, theirs)))
        self.assertEqual(self.fabric.breaches("qsmd"), [])


if __name__ == "__main__":
    unittest.main()
