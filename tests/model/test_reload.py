"""Changes of the policy at awkward times: before a cluster has formed, and without a quorum."""

import signal
import unittest

from live_cluster import ClusterCase


class Reload(ClusterCase):
    has_ethernet = False

    def test_reload_before_the_first_files_are_on_record_is_adopted(self):
        cluster = self.prepare()
        cluster.start("sm1")
        cluster.wait(lambda: cluster.status("sm1"), "sm1 to answer")
        cluster.partitions.write_text(cluster.tenant_file(2).read_text())
        cluster.running["sm1"].send_signal(signal.SIGHUP)
        for host in ("sm2", "sm3"):
            cluster.start(host)
        cluster.wait_for_tenants(2)
        self.assertNotIn("files not adopted", cluster.log_text("sm1"))

    def test_change_in_holdover_is_refused_at_once(self):
        cluster = self.bring_up()
        cluster.kill("sm2", "sm3")
        self.model.console('Unlink "leaf1"[3]')
        cluster.wait_for_status("sm1", holdover=True)
        (self.fabric.dir / "guid2lid").write_text("0x1234 0x77 0x77\n")
        for words in (("partition", "apply", cluster.tenant_file(1)), ("lids", "import", "guid2lid")):
            done = cluster.ctl("sm1", *words, "--timeout", 100000)
            self.assertEqual(done.returncode, 1, done.stderr)
            self.assertIn("no quorum", done.stderr)


if __name__ == "__main__":
    unittest.main()
