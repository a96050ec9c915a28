"""What real members do to their disks."""

import os
import subprocess
import sys
import time
import unittest
from pathlib import Path

from live_cluster import MEMBERS, SMALL_TREE, ClusterCase, Fabric, LoneQuorumSM, generate

HERE = Path(__file__).resolve().parent
SLOW_DISK = HERE.parent / "bench/slow-disk"
TIME_A_COMMIT = "from test_idle import time_a_commit; time_a_commit()"


def time_a_commit():
    with Fabric(generate(SMALL_TREE), "model") as fabric:
        member = LoneQuorumSM(fabric)
        member.start_cold()
        member.wait_up()
        start = time.monotonic()
        member.must_ctl("sm1", "partition", "add", "tenant=0x10")
        print(time.monotonic() - start)


class DiskTest(ClusterCase):
    has_ethernet = False

    def test_idle_cluster_writes_nothing_through_sweeps_and_audits(self):
        cluster = self.bring_up(options="sweep_interval 1\n")

        def written():
            return [cluster.written(host) for host in MEMBERS]

        def is_unchanged_over(gets):
            before, goal = written(), cluster.tallies["sm1"].read()["gets"] + gets
            cluster.wait(lambda: cluster.tallies["sm1"].read()["gets"] >= goal, f"{gets} more Gets")
            return written() == before

        # The first seconds may still see the bring-up's log lines.
        cluster.wait(lambda: is_unchanged_over(200), "several sweeps and audits with no write")
        before = cluster.written("sm1")
        cluster.must_ctl("sm1", "partition", "apply", cluster.tenant_file(1))
        cluster.wait(lambda: any(name == "log.db-wal" for name, _ in cluster.written("sm1") - before), "a write")

    def test_slow_disk_of_the_benchmarks_delays_a_commit(self):
        done = subprocess.run([SLOW_DISK, "--ms", "200", sys.executable, "-B", "-c", TIME_A_COMMIT], check=True,
                              env=os.environ | {"PYTHONPATH": str(HERE)}, stdout=subprocess.PIPE, text=True)
        self.assertGreaterEqual(float(done.stdout.split()[-1]), 0.2)


if __name__ == "__main__":
    unittest.main()
