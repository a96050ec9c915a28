"""qsmctl's commands about who is master, and peers that do not belong."""

import contextlib
import json
import random
import socket
import unittest

from live_cluster import PATIENCE_S, PEER_PORT, ClusterCase


class Operator(ClusterCase):
    def setUp(self):
        self.bring_up().wait_for_standbys()

    def assert_refused(self, host, *words, because):
        done = self.cluster.ctl(host, *words)
        self.assertEqual(done.returncode, 1, done)
        self.assertIn(because, done.stdout + done.stderr)

    def changes(self):
        events = json.loads(self.cluster.must_ctl("sm3", "events", "--json"))["events"]
        return [(event["master"], event["reason"]) for event in events if event["event"] == "master changed"]

    def test_drain_moves_the_role_and_undrain_lets_it_return(self):
        cluster = self.cluster
        cluster.must_ctl("sm3", "drain", "sm1")
        cluster.wait_for_master("sm2")
        cluster.wait_for_state("sm1", "NOT-ACTIVE")
        self.assert_refused("sm2", "failover", "--to", "sm1", because="drained")
        cluster.must_ctl("sm1", "drain", "sm3")
        self.assert_refused("sm1", "drain", "sm2", because="no other member")
        self.assert_refused("sm2", "ok-to-stop", "sm2", because="no other member")
        self.assert_refused("sm1", "drain", "sm9", because="sm9")
        cluster.must_ctl("sm3", "undrain", "sm1")
        cluster.wait_for_master("sm1")
        cluster.wait_until_healthy()
        self.assertEqual(self.changes()[-2:], [("sm2", "sm1 gave way: drained"), ("sm1", "it outranks sm2")])

    def test_priority_moves_the_role_unless_it_is_paused(self):
        cluster = self.cluster
        self.assert_refused("sm1", "priority", "sm3", 16, because="0 to 15")
        epoch = cluster.status("sm1")["epoch"]
        cluster.must_ctl("sm2", "pause")
        cluster.wait_for_status("sm3", paused=True)
        cluster.must_ctl("sm1", "priority", "sm3", 15)
        cluster.wait(lambda: cluster.status("sm1")["members"][2]["priority"] == 15, "sm1 to hear of the priority")
        self.remember()  # A claim would have been committed before these.
        self.assertEqual(cluster.status("sm3")["epoch"], epoch)
        cluster.must_ctl("sm2", "resume")
        cluster.wait_for_master("sm3")
        self.assertEqual(self.changes()[-1], ("sm3", "it outranks sm1"))
        self.assert_remembered()

    def test_ok_to_stop_guards_the_quorum(self):
        cluster = self.cluster
        for host in ("sm1", "sm2", "sm3"):
            cluster.must_ctl("sm2", "ok-to-stop", host)
        cluster.terminate("sm3")
        cluster.wait_for_status("sm1", health="degraded", quorum=True)
        for host in ("sm1", "sm2"):
            self.assert_refused("sm1", "ok-to-stop", host, because="no quorum")
        cluster.must_ctl("sm1", "ok-to-stop", "sm3")


class Strangers(ClusterCase):
    def call_sm1(self, payload):
        with self.cluster.ethernet.inside("sm3"):
            call = socket.create_connection((self.cluster.ethernet.addresses["sm1"], PEER_PORT), PATIENCE_S)
        with call, contextlib.suppress(ConnectionError):
            call.sendall(payload)
            while call.recv(4096):
                pass

    def complaints(self, since):
        return [line.partition("no link ")[2] for line in self.cluster.log_text("sm1")[since:].splitlines()
                if "no link " in line]

    def test_rubbish_is_logged_once(self):
        cluster = self.bring_up()
        since = len(cluster.log_text("sm1"))
        for seed in range(20):
            self.call_sm1(b"GET / HTTP/1.1\r\n" + random.Random(seed).randbytes(2000))
        self.remember()
        self.assertEqual(cluster.wait_until_healthy(), "sm1")
        self.assertEqual(len(self.complaints(since)), 1, self.complaints(since))

    def test_wrong_key_is_logged_once_and_harms_nothing(self):
        cluster = self.bring_up()
        cluster.must_ctl("sm1", "partition", "apply", cluster.tenant_file(2))  # The first tenant needs every member.
        cluster.terminate("sm3")
        since = len(cluster.log_text("sm1"))
        cluster.key_file = self.fabric.dir / "other.key"
        cluster.must_ctl("sm1", "keygen", cluster.key_file)
        cluster.start("sm3")
        cluster.wait(lambda: any("key" in line for line in self.complaints(since)), "a complaint about the key")
        # It hears no master that it can trust, so it claims the role, finds sm1 by SMInfo and must stand by.
        cluster.wait(lambda: "another subnet manager" in cluster.note("sm3"), "sm3 to stand by")
        self.remember()
        self.assertEqual(len(self.model.writers()), 1)
        complaints = self.complaints(since)
        self.assertEqual(len(complaints), len(set(complaints)), complaints)


if __name__ == "__main__":
    unittest.main()
