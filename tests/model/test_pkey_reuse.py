"""The P_Key of a removed partition, while a switch that does not answer still passes it."""

import unittest

from model_fabric import wait_for
from site_case import DEFAULT, SiteCase


class ReuseTest(SiteCase):
    def setUp(self):
        self.serve("ft2 8")
        self.start_qsmd("-P", self.write("partitions.conf", DEFAULT), "-t", "20", "-s", "1")
        self.assertEqual(self.ask("partition", "add", "old", "h12")["pkey"], "0x0001")

    def silence(self, state, nodes=("leaf3", "h12")):
        for node in nodes:
            self.fabric.console(f'Mute "{node}" {state}')

    def holds_first_key(self, host):
        return "0x8001" in self.fabric.port(host)["pkeys"]

    def test_key_is_not_chosen_until_its_last_holder_has_lost_it(self):
        self.silence("on")
        self.ctl("partition", "remove", "old", status=4)
        self.assertEqual(self.ask("partition", "add", "new", "h5")["pkey"], "0x0002")
        self.silence("off")
        wait_for(lambda: self.ask("partition", "add", "--dry-run", "next")["pkey"] == "0x0001", "the key to be free")
        self.assertFalse(self.holds_first_key("h12"))

    def test_ports_of_a_partition_that_names_the_key_wait_for_it(self):
        self.silence("on")
        self.ctl("partition", "revoke", "old", "h12", status=4)
        self.ctl("partition", "remove", "old", status=4)
        self.assertEqual(self.ask("partition", "add", "new=1", "h5", status=4)["pending_ports"], [self.guid("h5")])
        self.assertEqual([self.holds_first_key(host) for host in ("h5", "h12")], [False, True])
        self.silence("off")
        wait_for(lambda: self.holds_first_key("h5"), "the new port to get the key")
        self.assertFalse(self.holds_first_key("h12"))

    def test_silent_host_behind_a_switch_that_enforces_holds_nobody_up(self):
        self.silence("on", ["h12"])
        self.ctl("partition", "remove", "old", status=4)
        self.ctl("partition", "add", "new=1", "h5")
        self.assertTrue(self.holds_first_key("h5"))


if __name__ == "__main__":
    unittest.main()
