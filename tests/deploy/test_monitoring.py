"""The alert rules and the dashboard, against promtool and the runbook. deploy/check runs it, with $PROMTOOL."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from typing import Any

import programs

ALERTS = programs.SOURCE / "deploy/monitoring/alerts.yml"
DASHBOARD = programs.SOURCE / "deploy/monitoring/dashboard.json"
NAMES = re.findall(r"alert: (\w+)", ALERTS.read_text())
MINUTES = 730  # Longer than any alert waits.

# A healthy cluster, with a value for each member, or "START+STEP" for each minute. A standby drops every SA request.
HEALTHY = {
    **dict.fromkeys(["up", "qsm_has_master", "qsm_quorum", "qsm_healthy", "qsm_subnet_up"], "1 1 1"),
    **dict.fromkeys(["qsm_paused", "qsm_failovers_total", "qsm_member_lag_entries"], "0 0 0"),
    "qsm_is_master": "1 0 0",
    **dict.fromkeys(["qsm_fabric_faults_critical", "qsm_fabric_faults_warning"], "0 0 0"),
    "qsm_sa_dropped_total": "0 0+6000 0+6000",
}
STORIES = [
    ({}, []),
    ({"qsm_has_master": "0 0 0"}, ["QsmNoMaster"]),
    ({"qsm_has_master": "1 1 0", "qsm_quorum": "1 1 0", "qsm_healthy": "1 1 0"}, ["QsmDegraded"]),
    ({"up": "1 1 0"}, ["QsmMemberDown"]),
    ({"up": "0 0 0"}, ["QsmMemberDown", "QsmAllMembersDown"]),
    ({"qsm_is_master": "1 1 0", "qsm_sa_dropped_total": "0 0 0"}, ["QsmSeveralMasters"]),
    ({"qsm_subnet_up": "0 0 0"}, ["QsmSubnetNotUp"]),
    ({"qsm_quorum": "0 0 0"}, ["QsmNoQuorum"]),
    ({"qsm_member_lag_entries": "0 0 5000"}, ["QsmMemberLagging"]),
    ({"qsm_failovers_total": "0+0.1 0+0.1 0"}, ["QsmFrequentFailovers"]),
    ({"qsm_paused": "1 1 1"}, ["QsmPaused"]),
    ({"qsm_fabric_faults_warning": "2 2 2"}, ["QsmFabricFaults"]),
    ({"qsm_fabric_faults_critical": "1 1 1"}, ["QsmCriticalFaults"]),
    ({'qsm_vl15_timed_out_total,queue="sweep"': "0+600 0 0"}, ["QsmSmpTimeouts"]),
    ({"qsm_sa_over_share_total": "0+6000 0 0"}, ["QsmSaOverloaded"]),
    ({'qsm_mads_dropped_total,queue="traps"': "0+600 0 0"}, ["QsmMadsDropped"]),
]


def story_test(changes: dict[str, str], alerts: list[str], only: str = "") -> dict[str, Any]:
    series = [
        {"series": f'{{job="quorumsm",instance="sm{number}",__name__="{name}"{comma}{labels}}}',
         "values": f"{value if re.search('[+-]', value) else value + '+0'}x{MINUTES}"}
        for metric, values in {**HEALTHY, **changes}.items()
        for name, comma, labels in [metric.partition(",")]
        for number, value in enumerate(values.split(), 1)
    ]
    firing = {"expr": f'group by (alertname) (ALERTS{{alertstate="firing"{only}}})', "eval_time": f"{MINUTES}m"}
    firing["exp_samples"] = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts]
    return {"name": str(changes), "interval": "1m", "input_series": series, "promql_expr_test": [firing]}


class Monitoring(unittest.TestCase):
    def promtool(self, verb: str, contents: dict[str, Any]) -> None:
        with tempfile.NamedTemporaryFile("w") as file:
            print(json.dumps(contents), file=file, flush=True)
            done = subprocess.run([os.environ["PROMTOOL"], verb, "rules", file.name], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_each_fault_fires_its_alerts_and_no_other(self) -> None:
        self.assertEqual({alert for _, alerts in STORIES for alert in alerts}, set(NAMES))
        tests = [story_test(*story) for story in STORIES]
        self.promtool("test", {"rule_files": [str(ALERTS)], "evaluation_interval": "5m", "tests": tests})

    def test_a_critical_fault_gives_a_critical_alert_and_a_warning_does_not(self) -> None:
        tests = [story_test({"qsm_fabric_faults_critical": "1 1 1"}, ["QsmCriticalFaults"], ',severity="critical"'),
                 story_test({"qsm_fabric_faults_warning": "1 1 1"}, [], ',severity="critical"')]
        self.promtool("test", {"rule_files": [str(ALERTS)], "evaluation_interval": "5m", "tests": tests})

    def test_dashboard_queries_are_valid(self) -> None:
        panels = json.loads(DASHBOARD.read_text().replace("$__rate_interval", "1m"))["panels"]
        queries = [target["expr"] for panel in panels for target in panel["targets"]]
        rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
        self.promtool("check", {"groups": [{"name": "dashboard", "rules": rules}]})

    def test_runbook_has_an_entry_for_each_alert(self) -> None:
        entries = re.findall(r"^### (\w+)", (programs.SOURCE / "docs/runbook.md").read_text(), re.MULTILINE)
        self.assertEqual(entries, NAMES)
