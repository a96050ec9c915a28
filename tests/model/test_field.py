"""What operators meet at a site: faults that stay for days, several rails, and a log that nobody reads."""

import os
import pty
import re
import subprocess
import unittest

from live_cluster import MEMBERS, ClusterCase, Fabric, QuorumSM, wait_for

HOSTS = (*MEMBERS, "h1", "h2")
TWO_RAILS = "".join(
    f'Switch 8 "rail{rail}"\n' + "".join(f'[{at}] "{host}"[{rail}]\n' for at, host in enumerate(HOSTS, 1)) + "\n"
    for rail in (1, 2)) + "".join(f'Hca 2 "{host}"\n\n' for host in HOSTS)


class Faults(ClusterCase):
    has_ethernet = False

    def wait_for_faults(self, **counts):
        """As a standby tells them. Returns their marks, each with its sentence."""
        def listed():
            fabric = self.cluster.status("sm3").get("fabric")
            return fabric and counts.items() <= fabric["fault_counts"].items() and fabric

        fabric = self.cluster.wait(listed, f"the faults {counts}")
        return [{**mark, "text": text} for mark, text in zip(fabric["fault_marks"], fabric["faults"])]

    def test_vanished_link_is_listed_and_acknowledged_under_any_master_until_it_returns(self):
        cluster = self.bring_up()
        self.model.console('Unlink "leaf1"[3]')
        fault, = self.wait_for_faults(all=1, warning=1)
        self.assertRegex(fault["text"], "the link to .* has vanished")
        for words in (("ack", fault["id"], "soon"), ("ack", fault["id"], "366d"), ("ack", "x", "1h"), ("dismiss", "x")):
            self.assertEqual(cluster.ctl("sm2", "fault", *words).returncode, 1, words)
        cluster.must_ctl("sm2", "fault", "ack", fault["id"], "12h")
        acknowledged = self.wait_for_faults(warning=0, acknowledged=1)
        self.assertIn("(acknowledged until 2", cluster.must_ctl("sm3", "status"))

        cluster.kill("sm1")
        cluster.wait_for_status("sm3", master="sm2", subnet_up=True)
        self.assertEqual(self.wait_for_faults(all=1), acknowledged)
        cluster.must_ctl("sm3", "fault", "ack", fault["id"], "0")
        self.assertEqual(self.wait_for_faults(warning=1), [fault])
        cluster.must_ctl("sm3", "fault", "ack", fault["id"], "1s")
        cluster.wait(lambda: cluster.status("sm2")["fabric"]["fault_counts"]["warning"], "the second to pass")
        self.model.console('ReLink "leaf1"[3]')
        self.wait_for_faults(all=0)

    def test_vanished_switch_is_one_critical_fault_until_it_is_dismissed(self):
        cluster = self.bring_up()
        self.model.console('Unlink "leaf1"')
        fault, = self.wait_for_faults(all=1, critical=1)
        self.assertIn('"leaf1": the switch has vanished', fault["text"])
        self.assertNotIn("\x1b", cluster.must_ctl("sm1", "status"))
        self.assertIn(f"\x1b[31m  {fault['id']} critical ", self.status_on_a_terminal())
        self.assertNotIn("\x1b", self.status_on_a_terminal(NO_COLOR="1"))

        cluster.must_ctl("sm3", "fault", "dismiss", fault["id"])
        self.wait_for_faults(all=0)
        cluster.must_ctl("sm3", "failover", "--to", "sm3")
        self.assertEqual(cluster.status("sm3")["fabric"]["faults"], [])

    def status_on_a_terminal(self, **variables):
        screen, terminal = pty.openpty()
        with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
            subprocess.run([self.cluster.bin / "qsmctl", "--socket", "sm1.sock", "status"], cwd=self.fabric.dir,
                           env={"TERM": "xterm", **variables}, stdout=output, check=True)
            os.write(terminal, b"\0")
            return b"".join(iter(lambda: shown.read(1), b"\0")).decode()


class Rail(QuorumSM):
    def __init__(self, fabric, number):
        self.program, self.number = f"rail{number}", number
        super().__init__(fabric)

    def socket(self, host):
        return f"{self.program}-{host}.sock"

    def command(self, host):
        return [*super().command(host), "-g", f"{self.fabric.sim.port(host, self.number)['guid']:#x}"]

    def ports(self):
        return [self.fabric.sim.port(host, self.number) for host in HOSTS]

    def wait_for_master(self, master):
        def is_served():
            self.require_running()
            status, lid = self.status("sm3"), self.fabric.sim.port(master, self.number)["lid"]
            return (status.get("master") == master and status["subnet_up"]
                    and {(port["state"], port["sm_lid"]) for port in self.ports()} == {("Active", lid)})

        wait_for(is_served, f"{self.program} under {master}")


class Rails(unittest.TestCase):
    def test_two_rails_run_side_by_side_on_the_same_hosts(self):
        fabric = self.enterContext(Fabric(TWO_RAILS, "model"))
        rails = []
        for number in (1, 2):
            rails.append(rail := Rail(fabric, number))
            rail.start_cold()
            rail.wait_for_master("sm1")
            wait_for(lambda: rail.status("sm1").get("health") == "healthy", "a healthy cluster")
            rail.key_file.rename(fabric.dir / f"{rail.program}.key")
        first, second = rails
        epoch = second.status("sm1")["epoch"]

        first.must_ctl("sm2", "partition", "add", "tenant=0x5", f"{first.ports()[-1]['guid']:#x}")
        first.running.pop("sm1").kill()
        first.wait_for_master("sm2")
        second.wait_for_master("sm1")
        self.assertEqual([bool(re.search("0x[08]005", rail.ports()[-1]["pkeys"])) for rail in rails], [True, False])
        self.assertEqual(second.status("sm1")["epoch"], epoch)
        # The model takes all its nodes for one subnet, but each rail has LIDs of its own.
        self.assertEqual([breach for breach in fabric.sim.breaches("qsmd") if breach.rule != "duplicate-lid"], [])
        self.assertEqual([len({port["lid"] for port in rail.ports()}) for rail in rails], [len(HOSTS)] * 2)


class Log(ClusterCase):
    has_ethernet = False

    def test_log_that_blocks_or_is_full_leaves_the_fabric_managed(self):
        cluster = self.prepare()
        os.mkfifo(pipe := self.fabric.dir / "unread")
        self.addCleanup(os.close, end := os.open(pipe, os.O_RDWR | os.O_NONBLOCK))
        with self.assertRaises(BlockingIOError):
            while True:
                os.write(end, bytes(4096))
        cluster.start("sm1", "-f", str(pipe))
        cluster.start("sm2", "-f", "/dev/full")
        cluster.start("sm3")
        cluster.wait_for_master("sm1")
        cluster.kill("sm1")
        cluster.wait_for_master("sm2")
        self.assertNotIn("SUBNET UP", cluster.log_text("sm1"))


if __name__ == "__main__":
    unittest.main()
