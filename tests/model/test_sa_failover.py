"""What the SA has acknowledged outlives its master."""

import re
import unittest

from model_fabric import wait_for
from sa_fabric import SaFabric

ANY_NOTICE = "00" * 16 + "ffff00000000" "0101" "ffff" "ffff" "00000000" "00ffffff"
ALIAS = 0x0200AAAABBBB0001


class FailoverTest(unittest.TestCase):
    def setUp(self):
        self.fabric = self.enterContext(SaFabric("ft2 8"))
        self.members = self.fabric.start_cluster()
        self.fabric.wait_for_sa()
        wait_for(lambda: self.fabric.status("sm1").returncode == 0, "a healthy cluster")

    def progress(self):
        return self.fabric.show("Progress")

    def check_memberships(self):
        """The SA's members, and the switches' trees, are exactly the acknowledged joins."""
        wait_for(lambda: self.progress()["asking"] == 0, "the last answers")
        progress = self.progress()
        self.assertEqual((progress["refusals"], progress["moved_mlids"]), (0, 0))
        listing = self.fabric.run("h1", ["saquery", "-t", "10000", "--smkey", "1", "MCMR"]).stdout
        self.assertEqual(listing.count("JoinState...............0x1"), progress["joins"])
        wait_for(lambda: self.fabric.show("Reach")["wrong"] == 0, "packets to reach exactly the members")
        self.assertEqual(self.fabric.verdict()["credit_loop"], 0)

    def test_master_killed_in_a_storm_of_joins_loses_none(self):
        self.fabric.console("Storm groups=6 window=32")
        self.check_memberships()
        before = self.progress()
        self.assertEqual(before["joins"], 6 * before["hosts"])

        self.fabric.console("Storm groups=900 window=8")
        wait_for(lambda: self.progress()["joins"] > before["joins"] + 200, "the storm")
        self.members["sm1"].kill()
        wait_for(lambda: (now := self.progress())["sa_lid"] != before["sa_lid"] and now["joins_there"] > 200,
                 "the next master to take joins")
        self.fabric.console("Calm")
        self.check_memberships()
        self.assertEqual(self.fabric.breaches("qsmd"), [])

    def test_subscription_and_alias_are_served_by_the_next_master(self):
        def is_reported(trap, guid):
            pattern = rf"report .{{8}}{trap:04x}.*{guid:016x}"
            return any(re.match(pattern, line) for line in self.fabric.console("Heard"))

        def device_has_alias():
            return f"{ALIAS:016x}" in re.sub(r"\s", "", self.fabric.run("h2", ["smpdump", str(lid), "0x14"]).stdout)

        lid, gone, switch = self.fabric.port("h1")["lid"], self.fabric.port("h3"), self.fabric.port("top0", 0)
        alias = f"{lid:04x}" + "00" * 14 + f"{ALIAS:016x}"
        self.assertEqual(self.fabric.ask("h1", "Set", 0x03, 0, ANY_NOTICE), 0)
        self.assertEqual(self.fabric.ask("h1", "Set", 0x30, 0x23, alias), 0)
        wait_for(device_has_alias, "the alias in the port's table")

        self.members["sm1"].kill()
        wait_for(lambda: "SUBNET UP" in self.fabric.log("sm2"), "the next master")
        self.fabric.console('Unlink "h3"[1]')
        wait_for(lambda: is_reported(65, gone["guid"]), "a Report of the port that went")
        self.fabric.console('ReLink "h3"[1]')
        wait_for(lambda: is_reported(64, gone["guid"]), "a Report of its return")
        self.fabric.console('Trap "top0"[1] 129')
        wait_for(lambda: is_reported(129, switch["guid"]), "a forwarded trap")
        self.assertEqual(self.fabric.ask("h1", "Delete", 0x30, 0x23, alias), 0)
        wait_for(lambda: not device_has_alias(), "the alias to be cleared")
        self.assertEqual(self.fabric.breaches("qsmd"), [])


if __name__ == "__main__":
    unittest.main()
