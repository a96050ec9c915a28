"""The cluster shares its fabric with a stock OpenSM, and with sminfo."""

import signal
import unittest

from live_cluster import LINUX_HOSTS, ClusterCase, OpenSM

POLLING = "sminfo_polling_timeout 400\npolling_retry_number 3\n"
OPENSM = "h3"  # Its GUID lies between those of sm1 and sm2.
HANDOVER, ACKNOWLEDGE, DISABLE, STANDBY, DISCOVER = range(1, 6)


class BesideOpenSM(ClusterCase):
    def start_opensm(self, priority, options=""):
        """As master it would move every LID, and take the tenant's key away."""
        self.opensm = OpenSM(self.fabric, f"{POLLING}sweep_interval 1\nhonor_guid2lid_file TRUE\n{options}")
        self.opensm.priorities[OPENSM] = priority
        self.opensm.home(OPENSM).mkdir()
        self.foreign_lids = {int(guid, 16): 900 - 37 * i for i, guid in enumerate(self.fabric.probe("h1", "lids"))}
        cache = "".join(f"{guid:#018x} {lid:#06x} {lid:#06x}\n\n" for guid, lid in self.foreign_lids.items())
        (self.opensm.home(OPENSM) / "guid2lid").write_text(cache)
        self.opensm.start(OPENSM)

    def meet_opensm(self, priority, options=""):
        self.bring_up(LINUX_HOSTS, options=POLLING)
        self.remember()
        self.cluster.must_ctl("sm1", "policy", "set", "allowed_sm_guids", hex(self.model.port(OPENSM)["guid"]))
        self.cluster.must_ctl("sm1", "priority", "sm1", 12)
        self.start_opensm(priority, options)

    def wait_until_opensm_rules(self):
        self.opensm.wait_for_state(OPENSM, "MASTER")
        self.cluster.wait(lambda: self.raw_lids() == self.foreign_lids, "OpenSM's LIDs")
        self.model.wait_until_up()
        self.cluster.wait_for_tenants()

    def raw_lids(self):
        """While they change, two ports may have the same."""
        return {port["guid"]: port["lid"] for port in self.cluster.end_ports()}

    def assert_taken_back(self, tenants=(1,)):
        self.cluster.wait_for_master("sm1")
        self.assertEqual(self.cluster.lids(), self.foreign_lids)
        self.cluster.wait_for_tenants(*tenants)
        self.cluster.wait_for_hosts()

    def assert_stands_by(self):
        self.opensm.wait_for_state(OPENSM, "STANDBY")
        polls = self.opensm.tally.read()["gets"]
        self.cluster.wait(lambda: self.opensm.tally.read()["gets"] >= polls + 3, "OpenSM to poll its master")
        self.assertEqual(self.cluster.serving_master(), "sm1")
        self.assertEqual(len(self.model.writers()), 1)
        self.assert_remembered()

    def test_lower_priority_stands_by(self):
        self.meet_opensm(11)
        self.assert_stands_by()

    def test_equal_priority_is_settled_by_the_lower_guid(self):
        self.meet_opensm(12)
        guids = [self.model.port(host)["guid"] for host in ("sm1", OPENSM, "sm2")]
        self.assertEqual(guids, sorted(guids))
        self.assert_stands_by()
        self.cluster.must_ctl("sm1", "priority", "sm2", 12)
        self.cluster.ctl("sm1", "drain", "sm1")
        self.wait_until_opensm_rules()

    def test_higher_priority_gets_the_role_and_hands_it_back(self):
        self.meet_opensm(13)
        self.wait_until_opensm_rules()
        self.assertIn("another subnet manager", self.cluster.note("sm1"))
        self.cluster.wait(lambda: "another master" in self.cluster.ctl("sm2", "events").stdout, "the event")
        self.cluster.must_ctl("sm1", "priority", "sm1", 14)
        self.opensm.wait_for_state(OPENSM, "STANDBY")
        self.assert_taken_back()
        self.assertIn("handover received", self.cluster.log_text("sm1"))

    def test_foreign_master_that_dies_is_replaced(self):
        self.meet_opensm(13)
        self.wait_until_opensm_rules()
        self.opensm.stop(OPENSM, signal.SIGKILL)
        self.assert_taken_back()

    def test_foreign_master_that_freezes_is_replaced(self):
        self.meet_opensm(13)
        self.wait_until_opensm_rules()
        self.opensm.running[OPENSM].send_signal(signal.SIGSTOP)
        self.assert_taken_back()

    def test_new_cluster_takes_over_from_a_lower_master(self):
        self.prepare(LINUX_HOSTS, options=POLLING)
        self.start_opensm(1)
        self.wait_until_opensm_rules()
        self.cluster.start_cold()
        self.opensm.wait_for_state(OPENSM, "STANDBY")
        self.assert_taken_back(tenants=())

    def test_wrong_sm_key_is_reported_once_and_not_obeyed(self):
        self.meet_opensm(15, "sm_key 0x77\nexit_on_fatal FALSE\n")
        self.cluster.fights_opensm = True  # It ignores the cluster too, and may write before it is killed.
        self.cluster.wait_for_log("sm1", "another SM_Key")
        self.opensm.stop(OPENSM, signal.SIGKILL)
        log = self.cluster.log_text("sm1")
        self.assertEqual(log.count("another SM_Key"), 1)
        self.assertNotIn("handing over", log)
        self.assertEqual(self.cluster.status("sm1")["master"], "sm1")


class SmInfo(ClusterCase):
    def is_obeyed(self, member, modifier, sender_state=3):
        lid = self.model.port(member)["lid"]
        return self.fabric.run("h1", "sminfo", "-s", sender_state, lid, modifier).returncode == 0

    def test_sminfo_drives_the_states(self):
        cluster = self.bring_up(options="sm_key 0\n")  # sminfo can send no other.
        cluster.wait_for_standbys()
        for member, modifier in (("sm1", DISABLE), ("sm1", STANDBY), ("sm1", DISCOVER), ("sm2", STANDBY), ("sm2", 6)):
            self.assertFalse(self.is_obeyed(member, modifier), (member, modifier))
        self.assertFalse(self.is_obeyed("sm2", HANDOVER, sender_state=2))
        cluster.wait_for_standbys()
        self.assertTrue(self.is_obeyed("sm3", DISABLE))
        cluster.wait_for_state("sm3", "NOT-ACTIVE")
        self.assertFalse(self.is_obeyed("sm3", HANDOVER))
        self.assertTrue(self.is_obeyed("sm3", STANDBY))
        cluster.wait_for_state("sm3", "STANDBY")
        self.assertTrue(self.is_obeyed("sm3", HANDOVER))
        cluster.wait_for_master("sm3")

    def test_sminfo_with_the_wrong_key_changes_nothing(self):
        cluster = self.bring_up()
        cluster.wait_for_standbys()
        self.assertEqual([self.is_obeyed("sm2", modifier) for modifier in (HANDOVER, DISABLE)], [False, False])
        cluster.wait_for_standbys()


if __name__ == "__main__":
    unittest.main()
