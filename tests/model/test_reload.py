"""Changes of the policy at awkward times: before a cluster has formed, and without a quorum."""

import os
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

    def test_reload_applies_the_edit_beside_the_work_of_commands_and_fails_on_a_conflict(self):
        cluster = self.bring_up()
        plain = cluster.partitions.read_text()
        h1, h2 = (hex(self.model.port(host)["guid"]) for host in ("h1", "h2"))

        def reload(member, rules, status=0):
            cluster.partitions.write_text(plain + rules)
            done = cluster.ctl(member, "reload")
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
            return done.stdout + done.stderr

        def tenants():
            return [sorted(cluster.tenants(host)) for host in ("h1", "h2")]

        reload("sm2", f"old=0x7a0 : {h1} ;")
        cluster.must_ctl("sm1", "partition", "add", "other=0x7a1", h2)
        self.assertIn("no new edit", reload("sm2", f"old=0x7a0 : {h1} ;"))
        self.assertIn("remove old", reload("sm2", ""))
        self.assertEqual(tenants(), [[], [0x7A1]])

        self.assertIn("have changed other (0x07a1)", reload("sm2", f"other=0x7a1 : {h1} ; new=0x7a2 : {h1} ;", 1))
        self.assertEqual(tenants(), [[], [0x7A1]])
        advice = " ".join(cluster.status("sm1")["differing_files"])
        self.assertRegex(advice, "files of sm2 [^;]*; they have an edit")
        self.assertNotIn("apply", advice)
        self.assertIn(str(cluster.partitions), reload("sm2", "nonsense", 1))

        reload("sm2", f"new=0x7a2 : {h1} ;")
        self.assertEqual(tenants(), [[0x7A2], [0x7A1]])

    def test_edit_that_reaches_a_second_member_late_revives_nothing(self):
        cluster = self.bring_up()
        for member in ("sm1", "sm2"):
            cluster.must_ctl(member, "reload")
        plain = cluster.partitions.read_text()
        cluster.partitions.write_text(plain + "red=0x7a0 : ALL ;")
        self.assertIn("add red", cluster.must_ctl("sm1", "reload"))
        cluster.must_ctl("sm1", "partition", "remove", "red")
        self.assertIn("no new edit", cluster.must_ctl("sm2", "reload"))
        cluster.partitions.write_text(plain)
        cluster.must_ctl("sm2", "reload")
        cluster.partitions.write_text(plain + "red=0x7a0 : ALL ;")
        self.assertIn("add red", cluster.must_ctl("sm2", "reload"))

    def test_several_edits_that_a_second_member_reads_at_once_revive_nothing(self):
        cluster = self.bring_up()
        plain = cluster.partitions.read_text()
        h1, h2, h3 = (hex(self.model.port(host)["guid"]) for host in ("h1", "h2", "h3"))

        def reload(rules, *members):
            cluster.partitions.write_text(plain + rules)
            for member in members:
                cluster.must_ctl(member, "reload")
            return [sorted(cluster.tenants(host)) for host in ("h1", "h2", "h3")]

        reload(f"red=1 : {h1} ; gone=4 : {h3} ;", "sm1", "sm2", "sm3")
        reload(f"red=1 : {h1}, {h2} ;", "sm1")
        edited = f"red=1 : {h1}, {h2} ; blue=2 : {h3} ;"
        reload(edited, "sm1")
        cluster.must_ctl("sm1", "partition", "revoke", "red", h2)
        cluster.must_ctl("sm1", "partition", "grant", "blue", h1)
        cluster.must_ctl("sm1", "partition", "add", "gone=4", h3 + "=limited")
        cluster.must_ctl("sm2", "restart")
        cluster.must_ctl("sm2", "wait-up")
        self.assertEqual(reload(edited, "sm2"), [[1, 2], [], [2, 4]])
        self.assertEqual(reload(edited + f"new=3 : {h2} ;", "sm3"), [[1, 2], [3], [2, 4]])

    def test_grant_that_a_stopped_member_finds_after_its_timeout_is_dropped(self):
        cluster = self.bring_up()
        h1, h2 = (hex(self.model.port(host)["guid"]) for host in ("h1", "h2"))
        cluster.must_ctl("sm1", "partition", "add", "blue=0x7a0")
        cluster.freeze("sm3")
        self.assertEqual(cluster.ctl("sm3", "--timeout", 0.1, "partition", "grant", "blue", h1).returncode, 3)
        cluster.must_ctl("sm2", "partition", "revoke", "blue", h1)
        cluster.running["sm3"].send_signal(signal.SIGCONT)
        cluster.wait_until_healthy()
        cluster.must_ctl("sm3", "partition", "grant", "blue", h2)
        self.assertEqual([cluster.tenants(host) for host in ("h1", "h2")], [set(), {0x7A0}])
        self.assertEqual(cluster.log_text("sm3").count("partition grant"), 1)

    def test_master_serves_and_stops_while_a_file_does_not_come(self):
        cluster = self.bring_up()
        before, text = cluster.status("sm2"), cluster.partitions.read_text()
        cluster.partitions.unlink()
        os.mkfifo(cluster.partitions)
        cluster.running["sm1"].send_signal(signal.SIGHUP)
        with open(cluster.partitions, "w") as pipe:  # This returns once qsmd reads.
            cluster.must_ctl("sm1", "--timeout", 20, "policy", "set", "sweep_interval", "7")
            self.assertEqual(cluster.ctl("sm1", "--timeout", 0.1, "wait-up").returncode, 3)
            pipe.write(text + "red=0x7a0 : ALL ;")
        cluster.must_ctl("sm1", "wait-up")
        self.assertEqual((cluster.tenants("h1"), cluster.status("sm2")["epoch"]), ({0x7A0}, before["epoch"]))
        cluster.running["sm1"].send_signal(signal.SIGHUP)
        with open(cluster.partitions, "w"):
            cluster.running["sm1"].terminate()
            self.assertEqual(cluster.running.pop("sm1").wait(60), 0)

    def test_change_in_holdover_is_refused_at_once(self):
        cluster = self.bring_up()
        cluster.kill("sm2", "sm3")
        self.model.console('Unlink "leaf1"[3]')
        cluster.wait_for_status("sm1", holdover=True)
        (self.fabric.dir / "guid2lid").write_text("0x1234 0x77 0x77\n")
        for words in (("partition", "apply", cluster.tenant_file(1)), ("lids", "import", "guid2lid"), ("reload",)):
            done = cluster.ctl("sm1", *words, "--timeout", 100000)
            self.assertEqual(done.returncode, 1, done.stderr)
            self.assertIn("no quorum", done.stderr)


if __name__ == "__main__":
    unittest.main()
