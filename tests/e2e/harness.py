"""What the end-to-end tests share."""

import sys
import unittest
from collections.abc import Callable
from typing import Any

import programs
from events import as_hosts_see
from fabric import Fabric, faults
from managers import QuorumSM
from topology import capture, generate
from waiting import wait_for

SMALL_TREE = "ft2 4"  # Eight hosts on four leaves.
SAMPLES = programs.SOURCE.parent / "shared/samples/topologies"
LARGE_SAMPLES = ["selene-compute.topo"]
needs_samples = unittest.skipUnless(SAMPLES.is_dir(), f"there are no samples in {SAMPLES}")


class FabricTest(unittest.TestCase):
    """Each test has a fabric of its own. One that fails prints the ends of the logs."""

    fabric: Fabric

    def run(self, result: Any = None) -> Any:
        known = len(result.failures + result.errors)
        self.has_failed = lambda: len(result.failures + result.errors) > known
        return super().run(result)

    def start_fabric(self, topology: str) -> Fabric:
        fabric = self.fabric = self.enterContext(Fabric(topology))
        self.addCleanup(lambda: self.has_failed() and print(f"\n{fabric.workspace.log_ends()}", file=sys.stderr))
        return fabric

    def start_cluster(self, topology: str | None = None) -> QuorumSM:
        """Three members with the subnet up, and sm1 as master."""
        cluster = QuorumSM(self.start_fabric(topology or generate(SMALL_TREE)))
        cluster.start_cold()
        cluster.wait_up()
        cluster.wait_for_standbys()
        return cluster

    def assert_no_faults(self, host: str = "h1") -> dict[str, Any]:
        """Also holds the routes between switches to the promises, which the benchmark only reports."""
        check = self.fabric.check(host)
        self.assertEqual(faults(check), "none", check)
        self.assertEqual((check["lost_switch_switch_routes"], check["credit_loop_with_switch_lids"]), (0, 0), check)
        return check

    def assert_paths_right(self, host: str = "h1", count: int = 2000) -> None:
        self.assertEqual(self.fabric.probe(host, "paths", count)["right"], count)

    def assert_comes_up(self, topology: str) -> None:
        cluster = self.start_cluster(topology)
        check = self.assert_no_faults()
        self.assertEqual(check["switches"], topology.count("Switch\t"))
        self.assertEqual(cluster.status("sm1")["fabric"]["switches"], check["switches"])
        self.assert_paths_right()

    def assert_samples_come_up(self, names: list[str]) -> None:
        self.assertTrue(names)
        for name in names:
            with self.subTest(name):
                self.assert_comes_up(capture(SAMPLES / name))
            self.doCleanups()

    def assert_takeover_keeps_all(self, cluster: QuorumSM, change: Callable[[], Any], master: str) -> None:
        before = cluster.tally.read()
        seen = dict(as_hosts_see(cluster, change, 1))
        kept = {"lft_sets": 0, "changed": "none", "lost": "none", "faults": "none"}
        self.assertEqual({figure: seen[figure] for figure in kept}, kept)
        self.assertEqual(cluster.tally.read()["link_downs"], before["link_downs"])
        self.assert_master(cluster, master)

    def assert_master(self, cluster: QuorumSM, master: str) -> None:
        """To the cluster, in SMInfo and to the hosts."""
        self.assertEqual(cluster.status(master)["master"], master)
        self.assertEqual([host for host in cluster.running if self.fabric.sm_state(host) == "MASTER"], [master])
        self.assertEqual(self.fabric.probe("h1", "local")["sm_lid"], self.fabric.probe(master, "local")["lid"])

    def wait_for_one_digest(self, cluster: QuorumSM) -> str:
        def digest() -> str | None:
            """Each member is asked about itself."""
            states = set()
            for host in cluster.running:
                own = [member for member in cluster.status(host).get("members", []) if member["name"] == host]
                states.add((own[0]["applied_index"], own[0]["digest"]) if own else (0, None))
            index, found = states.pop()
            return found if index and not states else None

        return str(wait_for(digest, "one digest on all members"))
