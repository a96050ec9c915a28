"""What "cmake --install" put into $QSM_NEW and, from an earlier commit, $QSM_OLD. deploy/check-builds runs it."""

import os
import shutil
from pathlib import Path

import test_upgrade
from harness import SMALL_TREE, FabricTest
from live_cluster import MEMBERS, QuorumSM, generate, wait_for

OLD, NEW = (Path(os.environ[name]) / "bin" for name in ("QSM_OLD", "QSM_NEW"))


class Installed(FabricTest):
    def test_three_members_serve_and_fail_over_on_ibsim(self):
        cluster = QuorumSM(self.start_fabric(generate(SMALL_TREE)))
        cluster.bin = NEW
        cluster.start_cold()
        wait_for(lambda: all(cluster.status(host).get("health") == "healthy" for host in MEMBERS), "a healthy cluster")
        self.assert_no_faults()
        cluster.must_ctl("sm1", "failover", "--to", "sm2")
        self.assertIn("PathRecord", self.fabric.run("h1", "saquery", "--src-to-dst", "1:2").stdout)


class TwoBuilds(test_upgrade.UpgradeCase):
    def test_upgrade_and_downgrade_disturb_no_host(self):
        old, new = ((folder / "qsmd").read_bytes() for folder in (OLD, NEW))
        self.assertTrue(old != new, "the two builds are the same")
        cluster = self.prepare('Hosts "sm?" ipv6=1 path_ms=20')
        self.install(old)
        cluster.start_cold()
        cluster.wait_for_master("sm1")
        cluster.wait_until_healthy()
        cluster.wait_for_hosts()
        self.remember()
        self.wait_for_more_paths()
        before = self.disturbances()

        for program in (new, old, new):
            self.install(program)
            cluster.must_ctl("sm2", "upgrade", "roll")
            self.assertTrue(all(map(self.runs_installed_program, MEMBERS)))
            self.assertEqual(cluster.wait_until_healthy(), "sm1")
            self.wait_for_more_paths()
            self.assertEqual(self.disturbances(), before)
        cluster.must_ctl("sm3", "upgrade", "finalize")
        self.assert_remembered()

    def test_member_that_the_new_build_set_up_can_go_back_even_after_a_kill(self):
        old, new = ((folder / "qsmd").read_bytes() for folder in (OLD, NEW))
        cluster = self.prepare()
        self.install(old)
        cluster.start_cold()
        cluster.wait_until_healthy()
        self.remember()
        self.install(new)
        cluster.terminate("sm3")
        shutil.rmtree(cluster.home("sm3"))
        cluster.start("sm3")
        cluster.wait(lambda: "log converted to=segments" in cluster.log_text("sm3"), "the old kind of files")
        cluster.wait_until_healthy()
        cluster.kill("sm3")
        self.install(old)
        cluster.start("sm3")
        cluster.wait_until_healthy()
        self.assertFalse((cluster.home("sm3") / "raft.discarded").exists())
