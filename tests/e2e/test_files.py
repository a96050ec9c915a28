"""Which member's files win, and that qsmctl check takes what sites have."""

import signal
import subprocess
import unittest

import programs
from harness import SAMPLES, SMALL_TREE, FabricTest, needs_samples
from managers import DEFAULT_PARTITION, QuorumSM
from topology import MEMBERS, generate
from waiting import wait_for


class WhichFileWins(FabricTest):
    def reload(self, cluster: QuorumSM, host: str, phrase: str) -> None:
        """Waits for one more line with the phrase in that member's log."""
        known = cluster.log(host).read_text().count(phrase)
        cluster.running[host].send_signal(signal.SIGHUP)
        wait_for(lambda: cluster.log(host).read_text().count(phrase) > known, f"{phrase} on {host}")

    def test_changed_file_is_adopted_and_a_stale_bad_or_emptied_one_is_not(self) -> None:
        cluster = QuorumSM(self.start_fabric(generate(SMALL_TREE)))
        options = {host: self.fabric.dir / f"{host}.conf" for host in MEMBERS}
        qos = self.fabric.dir / "qos.conf"
        qos.write_text("qos-ulps\ndefault : 0\nend-qos-ulps\n")
        for host, file in options.items():
            file.write_text("subnet_timeout 17\nqos TRUE\n")
            cluster.start(host, "-v", "-F", str(file), "-Y", str(qos))
        cluster.wait_up()
        for host in MEMBERS:
            wait_for(lambda: "files accepted" in cluster.log(host).read_text(), f"the first offer of {host}")

        def policy() -> str:
            return cluster.must_ctl("sm3", "policy", "show")

        options["sm2"].write_text("subnet_timeout 16\nqos TRUE\n")
        qos.write_text("qos-ulps\ndefault : 1\nend-qos-ulps\n")
        self.reload(cluster, "sm2", "files accepted")
        self.assertRegex(policy(), r"(?s)subnet_timeout 16.*default : 1")

        cluster.must_ctl("sm2", "partition", "add", "blue", self.fabric.guid("h1"))
        newest = policy()
        self.reload(cluster, "sm3", f"in options ({options['sm3']}) and partitions")
        cluster.partitions.write_text(DEFAULT_PARTITION + "red=0x1 : ALL ;\n")
        self.reload(cluster, "sm2", "have changed blue (0x0001)")
        cluster.partitions.write_text(DEFAULT_PARTITION)
        options["sm2"].write_text("")
        self.reload(cluster, "sm2", "the file is gone or empty")
        options["sm2"].write_text("subnet_timeout soon\n")
        self.reload(cluster, "sm2", "sm2.conf:1:1: subnet_timeout")
        self.assertEqual(policy(), newest)

        cluster.partitions.write_text(DEFAULT_PARTITION + "red=0x20 : ALL ;\n")
        self.assertIn("remove blue", cluster.must_ctl("sm3", "policy", "diff", "--files"))
        cluster.must_ctl("sm3", "policy", "apply")
        self.assertRegex(policy(), r"(?s)subnet_timeout 17.*red=0x0020")
        self.reload(cluster, "sm3", "files accepted")


class Check(unittest.TestCase):
    @needs_samples
    def test_files_of_real_sites_are_accepted(self) -> None:
        for flag, pattern in [("-F", "opensm-conf/*"), ("-P", "partitions/*"), ("-Y", "other/*qos*")]:
            files = list(SAMPLES.parent.glob(pattern))
            self.assertTrue(files)
            for file in files:
                command = [programs.product() / "qsmctl", "check", flag, file]
                done = subprocess.run(command, capture_output=True, text=True)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertNotIn("is no option", done.stdout)
