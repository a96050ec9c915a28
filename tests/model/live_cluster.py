"""Three qsmd processes on the model, and the promises as checks of them."""

import collections
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

if build := os.environ.get("QSM_BUILD"):
    os.environ.setdefault("QSM_BIN", f"{build}/bin")
    os.environ.setdefault("YARDSTICK_BIN", f"{build}/tests/yardstick")
os.environ.setdefault("YARDSTICK_PATIENCE_S", "60")
sys.path.append(str(Path(__file__).resolve().parents[1] / "yardstick"))
from fabric import Fabric  # noqa: E402
from managers import DEFAULT_PARTITION, LoneQuorumSM, OpenSM, QuorumSM  # noqa: E402, F401
from namespaces import Ethernet  # noqa: E402
from processes import exit_on_signals  # noqa: E402
from tally import Tally  # noqa: E402
from topology import MEMBERS, capture, generate  # noqa: E402, F401
from waiting import PATIENCE_S, wait_for  # noqa: E402

SMALL_TREE = "ft2 4"  # sm1 and h1 on leaf0, h2 and h3 on leaf1, sm2 and h5 on leaf2, h6 and sm3 on leaf3.
PEER_PORT = 7471
TENANT_HOSTS = ("h1", "h2")
LINUX_HOSTS = 'Hosts "sm?" ipv6=1'  # The other hosts are left to fabprobe.


def require(condition, failure):
    if not condition:
        raise AssertionError(failure)


class LiveCluster(QuorumSM):
    """With `options` as every member's opensm.conf. With `has_ethernet`, each member has a network namespace."""

    def __init__(self, fabric, options="", has_ethernet=True):
        super().__init__(fabric)
        self.model = fabric.sim
        self.ethernet = Ethernet(MEMBERS) if has_ethernet else None
        if self.ethernet:
            fabric.workspace.cleanups.callback(self.ethernet.close)
            self.cluster = ",".join(f"{host}={at}:{PEER_PORT}" for host, at in self.ethernet.addresses.items())
        self.flags = ["-F", "qsmd.conf"] if options else []
        (fabric.dir / "qsmd.conf").write_text(options)
        self.tallies = {host: Tally(fabric.dir / f"{host}.tally") for host in MEMBERS}
        self.lives = []  # The pid, the host, and where its part of the log starts.
        self.frozen = set()
        self.fights_opensm = False  # One that is not allowed writes too, and that is no fault of the members.
        self.freezes = collections.Counter()

    def command(self, host):
        return [*super().command(host), *self.flags]

    def environment(self, host):
        return self.tallies[host].counting(self.model.attach(host))

    def start(self, host, *flags):
        offset = len(self.log_text(host))
        with self.ethernet.inside(host) if self.ethernet else contextlib.nullcontext():
            super().start(host, *flags)
        self.lives.append((self.running[host].pid, host, offset))

    def kill(self, *hosts):
        self.require_running()
        for host in hosts:
            self.running[host].kill()
        for host in hosts:
            self.running.pop(host).wait()
            self.frozen.discard(host)

    def terminate(self, host):
        """A sanitizer's finding, a leak included, gives another exit status."""
        status = self.stop(host, signal.SIGTERM)
        require(status == 0, f"{host} ended with status {status}")

    def freeze(self, host):
        self.running[host].send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.running[host].pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.frozen.add(host)
        self.freezes[self.running[host].pid] += 1

    def thaw(self, host):
        self.running[host].send_signal(signal.SIGCONT)
        self.frozen.remove(host)

    def awake(self):
        return sorted(set(self.running) - self.frozen)

    def log_file(self, host):
        """The file that the member's Raft log was last written to, and where its data ends."""
        path = self.home(host) / "raft/log.db-wal"
        return path, len(path.read_bytes().rstrip(b"\0"))

    def processor_s(self, host):
        """Finer than cpu_seconds. The number is the one that clock_getcpuclockid gives."""
        return time.clock_gettime(~self.running[host].pid << 3 | 2)

    def written(self, host):
        """A set of the files in its data folder and its log, each with the time of its last write."""
        marks = set()
        for path in [self.log(host), *self.home(host).rglob("*")]:
            with contextlib.suppress(FileNotFoundError):
                marks.add((path.name, path.stat().st_mtime_ns))
        return marks

    def log_text(self, host):
        return self.log(host).read_text(errors="replace") if self.log(host).exists() else ""

    def wait(self, condition, what, seconds=PATIENCE_S):
        def is_met():
            self.require_running()
            return condition()

        return wait_for(is_met, what, seconds)

    def wait_for_log(self, host, phrase):
        self.wait(lambda: phrase in self.log_text(host), f'"{phrase}" in the log of {host}')

    def wait_for_status(self, host, **wanted):
        def matching():
            status = self.status(host)
            return wanted.items() <= status.items() and status

        return self.wait(matching, f"{wanted} in the status of {host}")

    def note(self, member, asked=None):
        members = self.status(asked or member).get("members", [])
        return next((each["note"] for each in members if each["name"] == member), "")

    def serving_master(self):
        """The one member that says that it is master, if the fabric is whole and points at it."""
        statuses = {host: self.status(host) for host in self.awake()}
        masters = [host for host, status in statuses.items() if status.get("master") == host]
        if len(masters) != 1 or not statuses[masters[0]]["subnet_up"]:
            return None
        verdict, lid = self.model.verdict(), self.model.port(masters[0])["lid"]
        is_whole = not (verdict["inactive"] or verdict["unreachable"] or verdict["credit_loop"])
        ends = [port for port in self.end_ports() if port["state"] == "Active"]
        return masters[0] if is_whole and all(port["sm_lid"] == lid for port in ends) else None

    def wait_for_master(self, *candidates):
        def master():
            found = self.serving_master()
            return found if found in (candidates or MEMBERS) else None

        return self.wait(master, f"a whole fabric under {' or '.join(candidates) or 'one master'}")

    def wait_until_healthy(self, seconds=PATIENCE_S):
        """Until all three agree on the master and on the database. Returns the master."""
        def master():
            statuses = [self.status(host) for host in MEMBERS]
            if any(status.get("health") != "healthy" for status in statuses):
                return None
            replicas = {(each["applied_index"], each["digest"]) for status in statuses for each in status["members"]}
            return len(replicas) == 1 and self.serving_master()

        return self.wait(master, "a healthy cluster with one digest", seconds)

    def wait_for_hosts(self):
        """Until every Linux host has joined and has had a path from the present master."""
        def are_served():
            sm_lid = self.model.port("h1")["sm_lid"]
            return all(host["carrier"] and host["paths"] and host["sa_lid"] == sm_lid for host in self.model.hosts())

        require(self.model.hosts(), "there are no Linux hosts")
        self.wait(are_served, "every host to be served")

    def end_ports(self):
        return [port for port in self.model.ports() if port["lid"]]

    def lids(self):
        lids = {port["guid"]: port["lid"] for port in self.end_ports()}
        require(len(set(lids.values())) == len(lids), f"a LID has two owners: {lids}")
        return lids

    def tenant_file(self, pkey):
        guids = ",".join(f"{self.model.port(host)['guid']:#x}" for host in TENANT_HOSTS)
        path = self.fabric.dir / f"tenant-{pkey}.conf"
        path.write_text(f"{DEFAULT_PARTITION}tenant={pkey:#x}, defmember=full : {guids} ;\n")
        return path

    def tenants(self, host):
        keys = {int(key, 16) & 0x7FFF for key in re.findall(r"0x\w+", self.model.port(host)["pkeys"])}
        return keys - {0, 0x7FFF}

    def wait_for_tenants(self, *pkeys):
        self.wait(lambda: all(self.tenants(host) == set(pkeys) for host in TENANT_HOSTS), f"the tenants {pkeys}")

    def ask(self, host, verb, number):
        """Repeats a request to the SA until it is granted."""
        return self.wait(lambda: (answer := self.fabric.probe(host, verb, number))["ok"] and answer, f"{verb} {number}")

    def has(self, kind, number):
        """Repeats a query until the SA answers it."""
        def answer():
            found = self.fabric.probe("h1", f"has-{kind}", number)
            return found["status"] >= 0 and found

        return self.wait(answer, "an answer from the SA")["ok"]

    def describe(self):
        statuses = (f"--- {host}: {self.ctl(host, 'status').stdout}" for host in self.awake())
        return "\n".join(["", self.fabric.workspace.log_ends(40), *statuses])

    def require_one_writer(self):
        """A process that another has written after must become master again before it writes."""
        turns, last, strays = collections.Counter(), None, collections.Counter()
        history = [turn for turn in self.model.writers() if not (self.fights_opensm and "opensm" in turn["client"])]
        for turn in history:
            pid = int(re.search(r"\[(\d+)\]", turn["client"])[1])
            # A freeze can catch one Set and one reply that are past the fence.
            if pid != last and max(turn["sets"], turn["replies"]) <= 1 and strays[pid] < self.freezes[pid]:
                strays[pid] += 1
                continue
            turns[pid] += pid != last
            last = pid
        ends = {}
        for pid, host, offset in reversed(self.lives):
            tenures = self.log_text(host)[offset:ends.get(host)].count("Entering MASTER state")
            ends[host] = offset
            # A kill can lose the last lines of a log.
            tenures += pid not in (process.pid for process in self.running.values())
            require(turns[pid] <= tenures, f"two writers: {host}[{pid}] wrote without being master: {history[-12:]}")

    def require_no_breach(self):
        require(not (breaches := self.model.breaches("qsmd")), f"qsmd broke a rule of the fabric: {breaches}")


def keep_logs(fabric, folder):
    os.makedirs(folder, exist_ok=True)
    for log in fabric.dir.glob("*.log"):
        shutil.copy(log, folder)


def long_run(body, hosts, shape=SMALL_TREE):
    """Gives `body` a healthy cluster. Returns an exit status, and keeps the logs of a failure."""
    exit_on_signals()
    with Fabric(generate(shape), "model") as fabric:
        fabric.sim.console(hosts)
        try:
            cluster = LiveCluster(fabric)
        except unittest.SkipTest as reason:
            sys.exit(str(reason))
        try:
            cluster.start_cold()
            cluster.wait_for_master("sm1")
            cluster.wait_until_healthy()
            body(cluster)
        except (AssertionError, OSError, RuntimeError, subprocess.SubprocessError) as failure:
            kept = tempfile.mkdtemp(prefix="qsm-failure-")
            keep_logs(fabric, kept)
            print(cluster.describe(), f"Failed: {failure}. The whole logs are in {kept}.", sep="\n", file=sys.stderr)
            return 1
    print("Passed.")
    return 0


class ClusterCase(unittest.TestCase):
    """Every test also checks for one writer, no broken rule and no crash. One that fails prints the logs."""

    has_ethernet = True

    def run(self, result=None):
        known = len(result.failures + result.errors)
        self.has_failed = lambda: len(result.failures + result.errors) > known
        return super().run(result)

    def prepare(self, *commands, topology=None, options=""):
        """A fabric, and a cluster that has not started."""
        self.fabric = self.enterContext(Fabric(topology or generate(SMALL_TREE), "model"))
        self.model = self.fabric.sim
        for command in commands:
            self.model.console(command)
        self.cluster = LiveCluster(self.fabric, options, self.has_ethernet)
        self.addCleanup(self.report)
        for check in (self.cluster.require_running, self.cluster.require_one_writer, self.cluster.require_no_breach):
            self.addCleanup(check)
        return self.cluster

    def report(self):
        if self.has_failed():
            print(self.cluster.describe(), file=sys.stderr)

    def bring_up(self, *commands, **settings):
        """A healthy cluster with sm1 as master."""
        cluster = self.prepare(*commands, **settings)
        cluster.start_cold()
        cluster.wait_for_master("sm1")
        cluster.wait_until_healthy()
        return cluster

    def remember(self, asked="sm1"):
        """Gives the cluster a tenant, a group and a service to keep."""
        self.cluster.must_ctl(asked, "partition", "apply", self.cluster.tenant_file(1))
        self.cluster.ask("h1", "add-service", 1)
        self.mlid = self.cluster.ask("h1", "join-group", 101)["mlid"]
        self.cluster.ask("h6", "join-group", 101)
        self.known_lids = self.cluster.lids()

    def assert_remembered(self, tenant=1):
        self.assertLessEqual(self.known_lids.items(), self.cluster.lids().items())
        self.assertTrue(self.cluster.has("service", 1))
        self.assertEqual(self.cluster.ask("h1", "has-group", 101)["mlid"], self.mlid)
        self.cluster.wait(lambda: self.fabric.tree_joins(self.mlid, "h1", "h6"), "the group's tree")
        self.cluster.wait_for_tenants(tenant)

    @contextlib.contextmanager
    def held_up(self, node, attribute):
        """Loses the requests for one attribute. Yields a function that waits until the master is stuck at one."""
        def wait_for_a_try():
            lost = self.model.counters()["lost"]
            self.cluster.wait(lambda: self.model.counters()["lost"] > lost, f"a request for {attribute:#x}")

        self.model.console(f'Error "{node}" 100 {attribute}')
        yield wait_for_a_try
        self.model.console(f'Error "{node}" 0')
