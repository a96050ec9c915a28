"""A change of master changes nothing else."""

import signal
import time

import events
from fabric import changed
from harness import FabricTest
from topology import MEMBERS

HOLD_DOWN_S = 10


class Failover(FabricTest):
    def test_crash_keeps_everything_and_the_master_returns_after_its_hold_down(self) -> None:
        cluster = self.start_cluster()
        self.assertTrue(dict(events.partition(cluster))["programmed"])
        epoch = cluster.status("sm1")["epoch"]
        self.assert_takeover_keeps_all(cluster, lambda: cluster.stop("sm1", signal.SIGKILL), "sm2")
        self.assertGreater(cluster.status("sm2")["epoch"], epoch)
        self.assertEqual(cluster.ctl("sm2", "status").returncode, 1, "degraded")
        self.assertEqual(cluster.ctl("sm1", "status").returncode, 3, "no answer")

        def come_back() -> None:
            started = time.monotonic()
            cluster.start("sm1")
            cluster.wait_for_state("sm1", "NOT-ACTIVE")
            cluster.wait_for_state("sm1", "MASTER")
            self.assertGreaterEqual(time.monotonic() - started, HOLD_DOWN_S)

        self.assert_takeover_keeps_all(cluster, come_back, "sm1")
        self.wait_for_one_digest(cluster)

    def test_sigterm_hands_over_and_every_member_exits_0(self) -> None:
        cluster = self.start_cluster()
        self.assert_takeover_keeps_all(cluster, lambda: self.assertEqual(cluster.stop("sm1", signal.SIGTERM), 0), "sm2")
        self.wait_for_one_digest(cluster)
        self.assertEqual([cluster.stop(host, signal.SIGTERM) for host in ("sm3", "sm2")], [0, 0])

    def test_failover_moves_the_role_to_the_best_standby(self) -> None:
        cluster = self.start_cluster()

        def fail_over() -> None:
            cluster.must_ctl("sm1", "failover")
            self.assertEqual(self.fabric.sm_state("sm2"), "MASTER")

        self.assert_takeover_keeps_all(cluster, fail_over, "sm2")

    def test_failover_moves_the_role_to_the_named_member_only_if_it_exists(self) -> None:
        cluster = self.start_cluster()
        refused = cluster.ctl("sm1", "failover", "--to", "nobody")
        self.assertNotEqual(refused.returncode, 0)
        self.assertIn("nobody", refused.stdout + refused.stderr)
        self.assert_master(cluster, "sm1")
        self.assert_takeover_keeps_all(cluster, lambda: cluster.must_ctl("sm2", "failover", "--to", "sm3"), "sm3")
        self.wait_for_one_digest(cluster)

    def test_killing_and_starting_all_three_changes_no_lid_or_route(self) -> None:
        cluster = self.start_cluster()
        self.assertTrue(dict(events.partition(cluster))["programmed"])
        events.make_records(cluster, 1)
        before = self.fabric.check()

        def restart_all() -> None:
            for host in reversed(MEMBERS):
                cluster.stop(host, signal.SIGKILL)
            cluster.start_cold()
            cluster.wait_up()
            cluster.wait_for_standbys()

        cost = cluster.tally.measure(restart_all, None, is_done=self.fabric.is_served)
        self.assertEqual((cost["lft_sets"], cost["link_downs"]), (0, 0))
        self.assertEqual(changed(before, self.assert_no_faults()), "none")
        self.assertEqual(events.lost_records(cluster, 1), "none")
        self.wait_for_one_digest(cluster)
