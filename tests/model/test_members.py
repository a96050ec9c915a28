"""Members are added, removed and replaced, with real processes."""

import json
import shutil
import unittest
from pathlib import Path

from live_cluster import SMALL_TREE, ClusterCase, Fabric, LiveCluster, generate
from managers import LoneQuorumSM, free_ports

HOSTS = ("sm1", "sm2", "sm3", "h1", "h2")  # The last two sort first, so their own lists would seat them wrongly.
WAYS_TO_NAME = ("127.0.0.1", "localhost", "127.0.0.1", "localhost", "127.0.0.1")


class Changing(LiveCluster):
    """Each host has a configuration file of its own, which is written once and then goes stale."""

    def __init__(self, fabric):
        super().__init__(fabric, has_ethernet=False)
        self.tallies |= {host: self.tally for host in HOSTS[3:]}
        self.addresses = {host: f"{way}:{port}" for host, way, port in zip(HOSTS, WAYS_TO_NAME, free_ports(5))}
        self.configure("sm1", "")

    def configure(self, host, options):
        (self.fabric.dir / f"{host}.conf").write_text(f"sm_priority {self.priorities.get(host, 2)}\n{options}")

    def list_in_file(self, host, *others):
        listed = ",".join(map(self.entry, (host, *others)))
        self.configure(host, f"member_name {host}\ncluster {listed}\nkey_file {self.key_file}\n")

    def entry(self, host):
        return f"{host}={self.addresses[host]}"

    def command(self, host):
        return [*LoneQuorumSM.command(self, host), "-F", f"{host}.conf"]

    def join(self, host, known):
        self.list_in_file(host, known)
        self.start(host)

    def wait_for_members(self, *names):
        def agree():
            statuses = [self.status(host) for host in names]
            return all(status.get("health") == "healthy" and
                       sorted(member["name"] for member in status["members"]) == sorted(names) for status in statuses)

        self.wait(agree, f"a healthy cluster of {names}")

    def remove(self, asked, host):
        process = self.running.pop(host)
        self.must_ctl(asked, "member", "remove", host)
        return process.wait(60)


class MembersTest(ClusterCase):
    def setUp(self):
        self.fabric = self.enterContext(Fabric(generate(SMALL_TREE), "model"))
        self.model = self.fabric.sim
        self.cluster = Changing(self.fabric)
        self.addCleanup(self.report)
        self.addCleanup(self.cluster.require_one_writer)
        self.addCleanup(self.cluster.require_no_breach)
        self.cluster.start("sm1")
        self.cluster.wait_up()
        self.remember()
        self.assert_remembered()

    def grow(self, *hosts):
        cluster = self.cluster
        self.assertIn("has no address", cluster.ctl("sm1", "member", "add", cluster.entry("sm2")).stderr)
        cluster.list_in_file("sm1")
        cluster.must_ctl("sm1", "restart")
        for count, host in enumerate(hosts, 1):
            added = json.loads(cluster.must_ctl("sm1", "member", "add", cluster.entry(host), "--json"))
            self.assertEqual(added["cluster"], ",".join(map(cluster.entry, ("sm1", *hosts[:count]))))
            cluster.join(host, "sm1")
            cluster.wait_for_members("sm1", *hosts[:count])

    def test_a_lone_member_grows_to_five_and_back_with_no_set(self):
        cluster, sets = self.cluster, self.model.counters()["sets"]
        self.grow(*HOSTS[1:])
        self.assertIn("5 of 5 answer, and a quorum is 3", cluster.must_ctl("h2", "member", "list"))
        cluster.must_ctl("h1", "upgrade", "roll")
        for host in HOSTS[1:]:
            self.assertEqual(cluster.remove("sm1", host), 0)
        cluster.wait_for_members("sm1")
        cluster.configure("sm1", "member_name sm1\n")
        cluster.must_ctl("sm1", "restart")
        self.assertEqual(self.model.counters()["sets"], sets)
        self.assert_remembered()

    def test_a_folder_from_running_alone_is_refused_in_a_cluster(self):
        cluster = self.cluster
        cluster.terminate("sm1")
        cluster.join("sm1", "sm2")
        self.assertEqual(cluster.running.pop("sm1").wait(60), 1)
        self.assertIn("it belongs to a lone member", cluster.log_text("sm1"))

    def test_a_removed_master_hands_over_and_cannot_start_again(self):
        cluster = self.cluster
        self.grow("sm2", "sm3")
        self.assertEqual(cluster.remove("sm3", "sm1"), 0)
        cluster.wait_for_master("sm2")
        cluster.start("sm1")
        self.assertEqual(cluster.running.pop("sm1").wait(60), 64)
        self.assertIn("sm1 was removed from the cluster", cluster.log_text("sm1"))
        cluster.kill("sm2", "sm3")
        for host in ("sm2", "sm3"):  # Their files name sm1, and not each other.
            cluster.start(host)
        cluster.wait_for_members("sm2", "sm3")
        self.assert_remembered()

    def test_the_old_host_of_a_replaced_member_stops_when_it_returns(self):
        cluster = self.cluster
        self.grow("sm2", "sm3")
        sets, old_home = self.model.counters()["sets"], self.fabric.dir / "old"
        cluster.kill("sm3")
        shutil.move(cluster.home("sm3"), old_home)
        self.assertIn("listed twice", cluster.ctl("sm2", "member", "replace", "sm3", "sm2=localhost:1").stderr)
        cluster.addresses["sm3"] = f"127.0.0.1:{free_ports(1)[0]}"
        cluster.must_ctl("sm2", "member", "replace", "sm3", cluster.entry("sm3"))
        cluster.join("sm3", "sm2")
        cluster.wait_for_members("sm1", "sm2", "sm3")

        cluster.configure("h1", (self.fabric.dir / "sm3.conf").read_text())
        shutil.move(old_home, cluster.home("h1"))
        cluster.start("h1")
        self.assertEqual(cluster.running.pop("h1").wait(60), 0)
        self.assertIn("this member was removed", cluster.log_text("h1"))
        cluster.wait_for_members("sm1", "sm2", "sm3")
        self.assertEqual(self.model.counters()["sets"], sets)


class KeptFolderTest(unittest.TestCase):
    def test_folder_of_format_2_is_taken_up(self):
        """It is that of sm1, with h1 and h2 in a tenant, after sm2 was added and removed."""
        fabric = self.enterContext(Fabric(generate(SMALL_TREE), "model"))
        lone = LoneQuorumSM(fabric)
        shutil.unpack_archive(Path(__file__).with_name("folders") / "format-2.tar.xz", lone.home("sm1"))
        lone.start("sm1", "--name", "sm1")
        lone.wait_up()
        self.assertIn("1 of 1 answer", lone.must_ctl("sm1", "member", "list"))
        self.assertIn("0x8001", fabric.sim.port("h1")["pkeys"])
        self.assertTrue(fabric.probe("h1", "has-service", 1)["ok"])


if __name__ == "__main__":
    unittest.main()
