"""Listings, metrics and health, as an operator and Prometheus see them."""

import datetime
import http.client
import json
import re
import signal
import socket
import subprocess
import unittest

import browser
from live_cluster import MEMBERS, ClusterCase
from managers import free_ports

SECRET = "1badc0de5ec2e7aa"
MARKUP = "<img src=x>\x1b[2J"
LISTINGS = ("status", "events", "nodes", "links", "groups", "services", "partitions", "topology", "lookup?what=h1")


class Watching(ClusterCase):
    has_ethernet = False

    def prepare(self, **settings):
        cluster = super().prepare(**settings)
        unused = (port for port in free_ports(2 * len(MEMBERS)) if f":{port}" not in cluster.cluster)
        self.ports = dict(zip(MEMBERS, unused))
        return cluster

    def watch(self):
        cluster = self.prepare(options=f"m_key 0x{SECRET}\n")
        for host in MEMBERS:
            cluster.start(host, "--http", f"127.0.0.1:{self.ports[host]}")
        cluster.wait_for_master("sm1")
        cluster.wait_until_healthy()
        return cluster

    def get(self, host, path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[host], timeout=30)
        self.addCleanup(connection.close)
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def metrics(self, host):
        lines = self.get(host, "/metrics")[1].splitlines()
        return {name: int(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}

    def ask(self, *words):
        return json.loads(self.cluster.must_ctl("sm2", *words, "--json"))

    def test_a_standby_lists_the_fabric_and_finds_a_host_by_any_name(self):
        cluster = self.watch()
        self.remember()
        cluster.wait_until_healthy()
        self.assertEqual({int(row["port_guid"], 16): row["lid"] for row in self.ask("nodes")["nodes"]}, cluster.lids())
        self.assertEqual([row["name"] for row in self.ask("nodes", "H6")["nodes"]], ["h6"])
        self.assertEqual([row["state"] for row in self.ask("links")["links"]], ["Active"] * 16)
        self.assertEqual([row["members"] for row in self.ask("groups", f"{self.mlid:#x}")["groups"]], [2])
        self.assertEqual([row["host"] for row in self.ask("services")["services"]], ["h1"])
        tiers = {row["name"]: row["tier"] for row in json.loads(self.get("sm2", "/api/topology")[1])["topology"]}
        self.assertEqual(tiers, {"leaf0": 1, "leaf1": 1, "leaf2": 1, "leaf3": 1, "top0": 2, "top1": 2})

        port, found = self.model.port("h2"), self.ask("lookup", "h2")
        self.assertEqual((found["lid"], found["peer"]), (port["lid"], "leaf1"))
        self.assertEqual({row["partition"] for row in found["partitions"]}, {"Default", "tenant"})
        for what in (port["lid"], hex(port["guid"]), found["gid"]):
            self.assertEqual(self.ask("lookup", what), found)
        by_epid = self.ask("lookup", "--epid", hex(port["lid"] << 16 | 2 << 14 | 37 << 8 | 9 << 4 | 3))
        self.assertEqual(by_epid.pop("endpoint"), dict(lid=port["lid"], subcontext=2, context=37, sl=9, hca_type=3))
        self.assertEqual(by_epid, found)
        self.assertEqual(cluster.ctl("sm2", "lookup", "h99").returncode, 1)

        names = self.fabric.dir / "names"
        names.write_text(f'# The site\n{found["node_guid"]} "{MARKUP}" # Rack 4\n{found["peer_guid"]} edge\n')
        table = cluster.must_ctl("sm2", "lookup", "--node-name-map", names, MARKUP)
        self.assertRegex(table, r"(?s)<img src=x>\?\[2J +host .*\nedge .*\ntenant ")
        names.write_text("\nleaf1 0x1\n")
        self.assertIn(f"{names}:2:1: ", cluster.ctl("sm2", "nodes", "--node-name-map", names).stderr)

        for path in ("/", "/metrics", *(f"/api/{name}" for name in LISTINGS)):
            code, body = self.get("sm1", path)
            self.assertEqual(code, 200, path)
            self.assertNotRegex(body, f"{SECRET}|{int(SECRET, 16)}")
        self.assertEqual(self.get("sm1", "/api/lookup")[0], 404)
        self.assertEqual(self.get("sm1", "/api/pause")[0], 404)
        self.assertEqual(self.get("sm1", "/api/status", "POST")[0], 405)
        self.assertFalse(cluster.status("sm1")["paused"])

        report = self.fabric.dir / "report.json"
        cluster.must_ctl("sm2", "report", report)
        self.assertEqual(json.loads(report.read_text())["links"], self.ask("links"))
        self.assertNotIn(SECRET, report.read_text())
        cluster.terminate("sm2")

    def test_metrics_health_and_events_follow_a_failover_despite_stalled_clients(self):
        cluster = self.watch()
        for host in MEMBERS * 8:
            self.enterContext(socket.create_connection(("127.0.0.1", self.ports[host]))).sendall(b"GET /metr")
        before = self.metrics("sm2")
        self.assertLessEqual({"qsm_healthy": 1, "qsm_is_master": 0, "qsm_quorum": 1, "qsm_fabric_switches": 6,
                              'qsm_member_sm_state{member="sm1",state="MASTER"}': 1}.items(), before.items())
        text = self.get("sm1", "/metrics")[1]
        self.assertEqual(set(re.findall(r"^# TYPE (\w+)", text, re.M)), set(re.findall(r"^qsm_\w+", text, re.M)))
        self.assertEqual([self.get(host, "/health/master")[0] for host in MEMBERS], [200, 503, 503])
        self.assertEqual([self.get("sm2", path)[0] for path in ("/health", "/leader", "/liveness", "/readiness")],
                         [200, 503, 200, 200])

        command = [cluster.bin / "qsmctl", "--socket", cluster.socket("sm2"), "events", "--follow", "--json"]
        follower = self.enterContext(subprocess.Popen(command, cwd=self.fabric.dir, stdout=subprocess.PIPE, text=True))
        self.addCleanup(follower.kill)
        events = map(json.loads, follower.stdout)
        self.assertEqual(next(event for event in events if event.get("epoch") == before["qsm_epoch"])["master"], "sm1")
        cluster.terminate("sm1")
        cluster.wait_for_master("sm2")
        event = next(event for event in events if event.get("master") == "sm2")
        age = datetime.datetime.now(datetime.timezone.utc) - datetime.datetime.fromisoformat(event["time"])
        self.assertLess(abs(age), datetime.timedelta(minutes=5))

        cluster.wait(lambda: self.metrics("sm2")['qsm_member_up{member="sm1"}'] == 0, "sm1 to be missed")
        after = self.metrics("sm2")
        self.assertLessEqual({"qsm_healthy": 0, "qsm_is_master": 1}.items(), after.items())
        self.assertEqual(after["qsm_failovers_total"], before["qsm_failovers_total"] + 1)
        self.assertGreater(after["qsm_epoch"], before["qsm_epoch"])
        self.assertEqual([self.get("sm2", f"/health{kind}")[0] for kind in ("", "/live", "/ready")], [503, 200, 200])

    def test_metrics_tell_of_faults_and_of_the_wait_for_a_commit(self):
        cluster = self.watch()
        for number in range(20):
            cluster.ask("h1", "add-service", number + 1)
        self.model.console('Unlink "leaf1"')
        cluster.wait(lambda: self.metrics("sm2").get("qsm_fabric_faults_critical"), "the vanished switch")
        self.assertGreater(self.metrics("sm1")["qsm_sa_latency_milliseconds_total"], 0)
        self.assertEqual(self.metrics("sm2")["qsm_sa_latency_milliseconds_total"], 0)

    @unittest.skipUnless(browser.CHROMIUM, "Chromium is not installed")
    def test_page_draws_the_fabric_with_its_faults_and_shows_names_as_text(self):
        cluster = self.watch()
        cluster.must_ctl("sm1", "partition", "add", "<img src>=0x10")
        self.model.console('Unlink "leaf1"[3]')
        cluster.wait(lambda: self.ask("events", "has vanished")["events"], "the fault")
        page = browser.render(f"http://127.0.0.1:{self.ports['sm2']}/").partition("<script>")[0]
        self.assertEqual((page.count("<rect "), page.count('class="faulty"')), (6, 1))
        self.assertRegex(page, "(?s)class=\"degraded\">Cluster healthy, fabric degraded: sm1 is master"
                         ".*<td>fault</td>.*<td>master changed</td>")
        self.assertIn("<td>&lt;img src&gt;</td>", page)
        self.assertNotIn("<img", page)

    def test_a_restart_in_place_serves_http_again_and_survives_a_bad_address(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        cluster = self.prepare(options="lmc 0\n")
        port, options = self.ports["sm1"], self.fabric.dir / "qsmd.conf"
        for host in ("sm2", "sm3"):
            cluster.start(host, "--http", f"127.0.0.1:{self.ports[host]}")
        options.write_text(f"http localhost:{port}\n")
        cluster.start("sm1")
        cluster.wait_until_healthy()
        self.enterContext(socket.create_connection(("127.0.0.1", port))).sendall(b"GET /metr")
        cluster.restart("sm1")
        self.assertEqual(self.get("sm1", "/health/live")[0], 200)
        cluster.wait_until_healthy()
        options.write_text("http somewhere:7472\n")
        self.assertIn("is no address and port", cluster.ctl("sm1", "restart").stderr)
        options.write_text(f"http 127.0.0.1:{taken}\n")
        self.assertEqual(self.metrics("sm1")["qsm_pending_restart"], 0)
        cluster.running["sm1"].send_signal(signal.SIGHUP)
        cluster.wait(lambda: self.metrics("sm1")["qsm_pending_restart"], "the new option to be noticed")
        cluster.restart("sm1")
        cluster.wait_for_log("sm1", "HTTP not served")

    def test_a_bad_or_busy_address_stops_the_start(self):
        cluster = self.prepare()
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        for address, cause in (("7472", "is no address and port"), (f"127.0.0.1:{taken}", "already in use")):
            cluster.start("sm1", "--http", address)
            self.assertNotEqual(cluster.running.pop("sm1").wait(), 0)
            self.assertIn(cause, cluster.log_text("sm1"))


if __name__ == "__main__":
    unittest.main()
