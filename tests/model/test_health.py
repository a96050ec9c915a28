"""What `status`, `wait-up`, the page and the metrics say while hosts cannot talk."""

import os
import pty
import subprocess
import unittest
import urllib.request

import browser
from live_cluster import DEFAULT_PARTITION, MEMBERS, ClusterCase
from managers import free_ports
from model_fabric import wait_for
from site_case import DEFAULT, SiteCase

RED, GREEN = "\x1b[31m", "\x1b[32m"


class WithoutIpoib(ClusterCase):
    has_ethernet = False

    def setUp(self):
        cluster = self.prepare('Hosts "h*"')
        cluster.partitions.write_text("Default=0x7fff : ALL=full ;\n")
        port = next(port for port in free_ports(len(MEMBERS) + 1) if f":{port}" not in cluster.cluster)
        self.url = f"http://127.0.0.1:{port}"
        for host in MEMBERS:
            cluster.start(host, *(["--http", f"127.0.0.1:{port}"] if host == "sm3" else []))
        cluster.wait_for_master("sm1")
        cluster.wait_until_healthy()
        self.fabric_status = cluster.wait_for_status("sm3", fabric_health="critical")["fabric"]

    def get(self, path):
        """It fails unless the answer is 200."""
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path, timeout=30) as answer:
            return answer.read().decode()

    def first_line_on_a_terminal(self):
        screen, terminal = pty.openpty()
        with open(screen, "rb") as shown, open(terminal, "wb") as output:
            subprocess.run([self.cluster.bin / "qsmctl", "--socket", "sm3.sock", "status"], cwd=self.fabric.dir,
                           env={"TERM": "xterm"}, stdout=output, check=True)
            os.write(terminal, b"\n")
            return shown.readline().decode()

    def assert_critical_on_the_standby(self):
        self.assertTrue(self.first_line_on_a_terminal().startswith(f"{RED}Cluster healthy, fabric critical: "))
        self.assertEqual([self.cluster.ctl("sm3", "status", *flags).returncode for flags in ([], ["--fabric"])], [0, 1])
        self.assertIn("The fabric is critical", self.get("/health"))
        self.assertLessEqual({"qsm_healthy 1", "qsm_fabric_healthy 0", "qsm_fabric_critical 1"},
                             set(self.get("/metrics").splitlines()))

    def test_the_fault_outlasts_an_acknowledgement_and_a_failover_and_ends_with_its_cause(self):
        cluster = self.cluster
        (text,), (mark,) = self.fabric_status["faults"], self.fabric_status["fault_marks"]
        self.assertRegex(text, r'"h\d" port 1.*: no IPoIB in the partition "Default" .* the flag ipoib')
        self.assert_critical_on_the_standby()
        cluster.must_ctl("sm3", "fault", "ack", mark["id"], "1h")
        cluster.must_ctl("sm3", "failover", "--to", "sm2")
        status = cluster.wait_for_status("sm3", master="sm2", health="healthy", fabric_health="critical")
        self.assertEqual([each["id"] for each in status["fabric"]["fault_marks"]], [mark["id"]])
        self.assertIn("qsm_fabric_faults_critical 0\n", self.get("/metrics"))
        self.assert_critical_on_the_standby()

        cluster.partitions.write_text(DEFAULT_PARTITION)
        cluster.apply_partitions()
        cluster.wait_for_status("sm3", fabric_health="healthy")
        self.assertTrue(self.first_line_on_a_terminal().startswith(f"{GREEN}Healthy: "))
        cluster.must_ctl("sm3", "status", "--fabric")

    @unittest.skipUnless(browser.CHROMIUM, "Chromium is not installed")
    def test_the_page_is_red_and_marks_the_switches_of_the_hosts(self):
        self.cluster.wait(lambda: " more: " in self.cluster.must_ctl("sm3", "status"), "all hosts to be refused")
        page = browser.render(self.url).partition("<script>")[0]
        self.assertIn('class="critical">Cluster healthy, fabric critical: ', page)
        self.assertEqual(page.count('class="faulty"'), 2)  # h1, h2 and h3 are on two leaves.


class LoneSite(SiteCase):
    def start_without_waiting(self, *flags):
        with open(self.fabric.folder / "qsmd.log", "a") as log:
            return self.fabric.start("sm1", self.qsmd(*flags), cwd=self.fabric.folder, stderr=log)

    def test_a_default_partition_of_limited_members_needs_no_ipoib(self):
        self.serve("ft2 4", 'Hosts "h*"', 'Hosts "sm?"')
        self.start_qsmd("-P", self.write("rules", f"Default=0x7fff : ALL=limited, {self.guid('sm1')}=full ;\n"))
        wait_for(lambda: "ipoib" in self.ctl("status", "--fabric"), "the fault")
        self.assertEqual(self.ask("status")["fabric_health"], "healthy")

    def test_wait_up_names_the_ports_that_have_no_room_for_their_keys_unless_there_is_only_one(self):
        self.serve("ft2 4", 'Limit "leaf1" enforcement_cap=2')
        rules = DEFAULT + "a=1 : {0} ;\nb=2 : {0} ;\n"
        self.start_without_waiting("-P", self.write("rules", rules.format(f"{self.guid('h2')}, {self.guid('h3')}")))
        self.await_log("SUBNET UP")
        self.assertRegex(self.ctl("wait-up", "--timeout", "1", status=1), '"h2" port 1, .*"h3" port 1: P_Keys are with')
        self.ctl("status", "--fabric", status=1)
        self.ctl("partition", "revoke", "b", self.guid("h3"))
        self.ctl("wait-up")
        self.assertEqual(self.ask("status", "--fabric")["fabric_health"], "degraded")

    def test_wait_up_says_why_a_takeover_is_held(self):
        self.serve("ft2 4", 'Limit "leaf1" enforcement_cap=2')
        rules = self.write("rules", DEFAULT + "a=1 : ALL_CAS ;\nb=2 : ALL_CAS ;\n")
        self.output("sm1", *self.qsmd("-o", "-P", rules, "-F", self.write("options", "part_enforce off\n")))
        self.start_without_waiting("-P", rules, "--data-dir", "fresh")
        self.await_log("takeover stopped")
        self.assertIn("would lose a P_Key", self.ctl("wait-up", "--timeout", "1", status=1))
        self.assertEqual(self.ask("status", status=1)["fabric_health"], "critical")

    def test_once_ends_only_when_the_fabric_has_what_its_file_says(self):
        self.serve("ft2 4")
        for pkey in range(1, 9):
            self.output("sm1", *self.qsmd("-o", "-P", self.write("rules", DEFAULT + f"a={pkey} : ALL_CAS ;\n")))
            self.assertIn(pkey, self.pkeys("h1"))


if __name__ == "__main__":
    unittest.main()
