"""A lone member's trust in a policy that has never isolated, with real folders, files and signals.

"format-2-open-cluster" has the folders of three members that version 0.2.0 founded on the small tree, with no tenant.
"""

import json
import shutil
import signal
import unittest
from pathlib import Path

from live_cluster import MEMBERS, ClusterCase

FOLDERS = Path(__file__).resolve().with_name("folders")
TRUSTED, WITHHELD = "0:0xffff", "0:0x7fff"


class Trust(ClusterCase):
    has_ethernet = False

    def keys_from_lone_member(self, host):
        """After the whole site has lost power. The others then return too."""
        cluster = self.cluster
        cluster.kill(*cluster.running)
        self.model.console('Reboot "*" 50')
        cluster.start(host)
        cluster.wait_for_master(host)
        keys = self.model.port("h3")["pkeys"]
        for other in set(MEMBERS) - {host}:
            cluster.start(other)
        cluster.wait_until_healthy()
        return keys

    def test_cluster_of_format_2_earns_the_trust_when_it_is_finalized_and_not_before(self):
        cluster = self.prepare()
        shutil.unpack_archive(FOLDERS / "format-2-open-cluster.tar.xz", self.fabric.dir / "old")
        for host in MEMBERS:
            (self.fabric.dir / "old" / host).rename(cluster.home(host))
        cluster.start_cold()
        cluster.wait_until_healthy()
        self.assertTrue(cluster.status("sm1")["finalize_due"])
        self.assertIn("trusts the policy", cluster.must_ctl("sm2", "upgrade", "finalize", "--dry-run"))
        self.assertEqual(self.keys_from_lone_member("sm1"), WITHHELD)

        told = cluster.must_ctl("sm2", "upgrade", "finalize")
        self.assertRegex(told, r"\A[^\n]*trusts the policy[^\n]*\nAll members")
        self.assertEqual(self.keys_from_lone_member("sm1"), TRUSTED)
        self.assertFalse(cluster.status("sm1")["finalize_due"])
        self.assertEqual(json.loads(cluster.must_ctl("sm3", "upgrade", "finalize", "--json"))["changes"], [])

    def test_cluster_that_is_founded_with_a_tenant_has_no_trust(self):
        cluster = self.prepare()
        shutil.copy(cluster.tenant_file(1), cluster.partitions)
        cluster.start_cold()
        cluster.wait_until_healthy()
        self.assertEqual(self.keys_from_lone_member("sm1"), WITHHELD)

    def test_restored_cluster_is_judged_by_its_backup(self):
        cluster = self.bring_up()
        cluster.must_ctl("sm1", "backup", "open.backup")
        cluster.must_ctl("sm1", "partition", "apply", cluster.tenant_file(1))
        cluster.must_ctl("sm1", "backup", "tenant.backup")
        held = cluster.tenants("h1")
        for backup, keys in (("tenant.backup", WITHHELD), ("open.backup", TRUSTED)):
            cluster.kill(*MEMBERS)
            for host in MEMBERS:
                shutil.rmtree(cluster.home(host))
                cluster.must_ctl(host, "restore", "--data-dir", cluster.home(host), backup)
            cluster.start_cold()
            cluster.wait_until_healthy()
            if backup == "open.backup":  # The fabric still has the tenant.
                self.assertEqual(cluster.tenants("h1"), held)
                cluster.must_ctl("sm1", "recover", "--trust-policy")
            cluster.must_ctl("sm1", "upgrade", "finalize")  # It returns once the members have stored their trust.
            self.assertEqual(self.keys_from_lone_member("sm1"), keys)

    def test_reload_waits_for_the_member_that_is_away(self):
        cluster = self.bring_up()
        cluster.must_ctl("sm2", "wait-up")
        cluster.kill("sm3")
        shutil.copy(cluster.tenant_file(1), cluster.partitions)
        cluster.running["sm2"].send_signal(signal.SIGHUP)
        cluster.wait_for_log("sm2", "files not adopted yet")
        self.assertIn("sm3 does not answer", cluster.log_text("sm2").partition("files not adopted yet")[2])
        self.assertIn("add tenant", cluster.must_ctl("sm2", "policy", "diff", "--files"))
        self.assertEqual(cluster.ctl("sm2", "policy", "apply", "--dry-run").returncode, 1)
        self.assertEqual(cluster.tenants("h1"), set())
        cluster.start("sm3")
        cluster.wait_for_tenants(1)

    def test_files_that_are_read_at_a_start_wait_too_and_the_operator_can_override(self):
        cluster = self.bring_up()
        cluster.must_ctl("sm1", "wait-up")
        cluster.kill(*MEMBERS)
        shutil.copy(cluster.tenant_file(1), cluster.partitions)
        cluster.start("sm1")
        cluster.start("sm2")
        cluster.wait_for_log("sm1", "files not adopted yet")
        self.assertEqual(cluster.tenants("h1"), set())
        self.assertIn("Wipe the data folder of sm3", cluster.must_ctl("sm1", "policy", "apply", "--without", "sm3"))
        self.assertEqual(cluster.tenants("h1"), {1})
        cluster.must_ctl("sm1", "wait-up")
        shutil.rmtree(cluster.home("sm3"))
        self.assertEqual(self.keys_from_lone_member("sm1"), WITHHELD)


if __name__ == "__main__":
    unittest.main()
