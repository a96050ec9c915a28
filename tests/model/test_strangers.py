"""Hosts and stock OpenSMs that are not to be trusted with the fabric."""

import re
import signal
import time
import unittest

from live_cluster import LINUX_HOSTS, MEMBERS, ClusterCase, OpenSM

STRANGER = "h3"
POLLING = "sminfo_polling_timeout 400\npolling_retry_number 3\n"
SM_KEY = "sm_key 0x5ec2e7aa11223344\n"
LEASE_S = 3
AUTO_KEYS = f"m_key auto\nsm_key auto\nsweep_interval 1\nm_key_lease_period {LEASE_S}\n"


class StrangerCase(ClusterCase):
    has_ethernet = False

    def sm_key_shown(self, member):
        """To a host that has no M_Key. None if it gets no answer."""
        lid = self.model.port(member)["lid"]
        if self.fabric.run("h6", "sminfo", "-t", 100, lid).returncode:
            return None
        return int("".join(self.fabric.run("h6", "smpdump", lid, "0x20").stdout.split()[4:8]), 16)

    def set_option(self, key, value):
        self.cluster.must_ctl("sm1", "policy", "set", key, value)


class SmInfo(StrangerCase):
    def set_sm_info(self, member, modifier, m_key):
        words = ("-t", 100, "-y", m_key, "-s", 3, self.model.port(member)["lid"], modifier)
        return self.fabric.run("h6", "sminfo", *words).returncode == 0

    def test_sm_info_obeys_the_m_key(self):
        cluster = self.bring_up(options=f"m_key 0x77\n{SM_KEY}")
        for level, shown in enumerate((0x5EC2E7AA11223344, 0, None)):
            self.set_option("m_key_protection_level", level)
            cluster.wait(lambda: self.sm_key_shown("sm1") == self.sm_key_shown("sm2") == shown, f"level {level}")
        self.set_option("m_key_protection_level", 0)
        self.set_option("sm_key", 0)  # sminfo can send no other.
        cluster.wait(lambda: self.sm_key_shown("sm3") == 0, "sm3 to have the new SM_Key")
        cluster.wait_for_standbys()
        self.assertFalse(self.set_sm_info("sm3", 3, 0x78))
        self.assertEqual(self.fabric.sm_state("sm3"), "STANDBY")
        self.assertTrue(self.set_sm_info("sm3", 3, 0x77))
        cluster.wait_for_state("sm3", "NOT-ACTIVE")

    def test_a_new_cluster_never_shows_its_sm_key(self):
        self.bring_up(options=f"m_key 0x77\nm_key_protection_level 1\n{SM_KEY}")
        self.assertEqual([self.sm_key_shown(member) for member in MEMBERS], [0, 0, 0])

    def test_an_opensm_with_no_m_key_hands_over_to_a_cluster_that_has_one(self):
        cluster = self.prepare(LINUX_HOSTS, options=f"{POLLING}m_key 0x77\nm_key_protection_level 1\n{SM_KEY}")
        opensm = OpenSM(self.fabric, POLLING + SM_KEY)
        opensm.priorities[STRANGER] = 1
        opensm.start(STRANGER)
        self.model.wait_until_up()
        cluster.start_cold()
        cluster.wait_for_log("sm1", "handover received")
        opensm.stop(STRANGER, signal.SIGKILL)  # It would soon miss the SM_Key, and take the master for dead.
        cluster.wait_for_master("sm1")
        self.assertEqual([self.sm_key_shown(member) for member in MEMBERS], [0, 0, 0])


class BesideStrayOpenSM(StrangerCase):
    def prepare_tenants(self, options=""):
        cluster = self.prepare(LINUX_HOSTS, options=POLLING + options)
        cluster.fights_opensm = True
        cluster.partitions.write_text(cluster.tenant_file(1).read_text())
        return cluster

    def start_cluster(self):
        self.cluster.start_cold()
        self.cluster.wait_for_master("sm1")
        self.cluster.wait_for_tenants(1)

    def start_opensm(self, priority=15, options="", has_tenants=False):
        self.opensm = OpenSM(self.fabric, f"{POLLING}sweep_interval 1\nexit_on_fatal FALSE\n{options}")
        self.opensm.priorities[STRANGER] = priority
        if has_tenants:
            self.opensm.partitions.write_text(self.cluster.partitions.read_text())
        self.opensm.start(STRANGER)

    def start_opensm_first(self, priority=15):
        self.start_opensm(priority, has_tenants=True)
        self.opensm.wait_for_state(STRANGER, "MASTER")
        self.model.wait_until_up()

    def faults(self):
        return self.cluster.ctl("sm2", "status").stdout

    def assert_cluster_rules(self):
        self.cluster.wait(lambda: re.search(f'"{STRANGER}" port 1: runs a subnet manager that is not allowed',
                                            self.faults()), "the fault")
        self.cluster.wait_for_master("sm1")
        self.cluster.wait_for_tenants(1)
        self.cluster.wait_for_hosts()
        self.assertNotIn("handing over", self.cluster.log_text("sm1"))

    def test_only_a_listed_manager_is_handed_the_role_and_loses_it_with_its_listing(self):
        cluster = self.prepare_tenants()
        self.start_cluster()
        self.start_opensm()
        self.opensm.wait_for_state(STRANGER, "STANDBY")
        polls = self.opensm.tally.read()["gets"]
        cluster.wait(lambda: self.opensm.tally.read()["gets"] >= polls + 3, "OpenSM to poll its master")
        self.assert_cluster_rules()
        self.assertEqual(len(self.model.writers()), 1)

        cluster.ctl("sm1", "policy", "set", "allowed_sm_guids", hex(self.model.port(STRANGER)["guid"]))
        self.opensm.wait_for_state(STRANGER, "MASTER")
        cluster.wait_for_tenants()
        cluster.ctl("sm1", "policy", "set", "allowed_sm_guids", "0", "--timeout", 1)
        cluster.wait_for_master("sm1")
        cluster.wait_for_tenants(1)

    def test_a_better_master_that_was_there_first_loses_the_hosts(self):
        self.prepare_tenants()
        self.start_opensm_first()
        self.start_cluster()
        self.assert_cluster_rules()

    def test_a_worse_master_that_was_there_first_stands_by(self):
        self.prepare_tenants()
        self.start_opensm_first(1)
        self.start_cluster()
        self.opensm.wait_for_state(STRANGER, "STANDBY")
        self.assert_cluster_rules()

    def test_what_a_master_that_ignores_the_cluster_wrote_is_undone(self):
        cluster = self.prepare_tenants()
        self.start_cluster()
        self.start_opensm(options="sm_key 0x77\nsweep_interval 0\nsweep_on_trap FALSE\n")
        cluster.wait_for_log("sm1", "taking the fabric back")
        self.assert_cluster_rules()

    def protection_levels(self):
        lids = [port["lid"] for port in self.cluster.end_ports()]
        return [re.search(r"ProtectBits:\.*(\d)", self.fabric.run("h6", "smpquery", "portinfo", lid).stdout)[1]
                for lid in lids]

    def assert_guarded_for_longer_than_the_lease(self):
        cluster = self.cluster
        cluster.wait(lambda: all(self.sm_key_shown(member) == 0 for member in MEMBERS), "a secret SM_Key")
        cluster.wait_for_master("sm1")
        violations = self.model.counters()["mkey_violations"]
        self.opensm.running[STRANGER].send_signal(signal.SIGHUP)
        cluster.wait(lambda: self.model.counters()["mkey_violations"] > violations, "OpenSM to try a Set")
        end = time.monotonic() + 1.5 * LEASE_S

        def has_held():
            self.assertEqual(set(self.protection_levels()), {"1"})
            self.assertEqual([cluster.tenants(host) for host in ("h1", "h2")], [{1}, {1}])
            return time.monotonic() > end

        cluster.wait(has_held, "the leases to be outlasted")
        self.assert_cluster_rules()

    def test_derived_keys_keep_out_a_manager_that_comes_later(self):
        self.prepare_tenants(AUTO_KEYS)
        self.start_cluster()
        self.cluster.wait(lambda: self.sm_key_shown("sm1") == 0, "a secret SM_Key")
        self.start_opensm()
        self.assert_guarded_for_longer_than_the_lease()
        self.assertEqual(len(self.model.writers()), 1)

    def test_derived_keys_keep_out_a_manager_that_was_there_first(self):
        self.prepare_tenants(AUTO_KEYS)
        self.start_opensm_first()
        self.start_cluster()
        self.assert_guarded_for_longer_than_the_lease()

    def test_a_listed_opensm_takes_a_guarded_fabric_over_with_the_exported_files(self):
        cluster = self.prepare_tenants("m_key auto\nsm_key auto\n")
        self.start_cluster()
        cluster.wait(lambda: self.sm_key_shown("sm1") == 0, "a secret SM_Key")
        folder = self.fabric.dir / f"opensm-{STRANGER}"
        cluster.must_ctl("sm1", "export", folder)
        self.assertIn("Nothing to change", cluster.must_ctl("sm1", "policy", "apply", "-F", folder / "opensm.conf"))
        self.start_opensm(options=(folder / "opensm.conf").read_text() + POLLING, has_tenants=True)
        self.opensm.wait_for_state(STRANGER, "STANDBY")
        cluster.ctl("sm1", "policy", "set", "allowed_sm_guids", hex(self.model.port(STRANGER)["guid"]), "--timeout", 1)
        lid = self.model.port(STRANGER)["lid"]
        cluster.wait(lambda: all(port["sm_lid"] == lid for port in cluster.end_ports()), "OpenSM to have every port")
        self.assertEqual(set(self.protection_levels()), {"1"})
        cluster.wait_for_tenants(1)


if __name__ == "__main__":
    unittest.main()
