"""A simulated fabric, as its hosts see it."""

import json
import re
import subprocess
from typing import Any

import programs
from processes import Workspace
from simulators import SIMULATORS
from topology import HOST

FAULTS = ("lost_host_routes", "lost_host_switch_routes", "credit_loop", "inactive_ports", "bad_lids", "mute_links")
TABLES = ("lids", "lfts", "pkeys", "mfts")


def faults(check: dict[str, Any]) -> str:
    found = [name for name in FAULTS if check[name]] + ["several_sm_lids"] * (check["distinct_sm_lids"] > 1)
    return ",".join(found) or "none"


def changed(before: dict[str, Any], after: dict[str, Any]) -> str:
    return ",".join(table for table in TABLES if before[table] != after[table]) or "none"


class Fabric:
    """Leaving the `with` block ends the simulator and every process started in the workspace."""

    def __init__(self, topology: str, simulator: str = "ibsim") -> None:
        self.topology = topology
        self.fabprobe = programs.probes() / "fabprobe"
        self.workspace = Workspace()
        self.dir = self.workspace.dir
        try:
            self.sim = SIMULATORS[simulator](self.workspace, topology)
        except BaseException:
            self.workspace.close()
            raise

    def __enter__(self) -> "Fabric":
        return self

    def __exit__(self, *_: object) -> None:
        self.workspace.close()

    def run(self, host: str, *command: object) -> "subprocess.CompletedProcess[str]":
        return self.workspace.run([str(word) for word in command], self.sim.attach(host))

    def probe(self, host: str, *words: object) -> dict[str, Any]:
        done = self.run(host, self.fabprobe, *words)
        if done.returncode not in (0, 1) or not done.stdout:
            raise RuntimeError(f"fabprobe {words} on {host}: status {done.returncode}: {done.stderr[-300:]}")
        return dict(json.loads(done.stdout))

    def check(self, host: str = HOST) -> dict[str, Any]:
        return self.probe(host, "check")

    def guid(self, host: str) -> str:
        return str(self.probe(host, "local")["guid"])

    def pkeys(self, host: str) -> list[int]:
        return [pkey for pkey in self.probe(host, "local")["pkeys"] if pkey & 0x7FFF]

    def sm_state(self, host: str) -> str | None:
        """What the subnet manager on `host` says in SMInfo, if anything."""
        return self.probe(host, "sm-state")["state"]

    def is_served(self, host: str = HOST) -> bool:
        return bool(self.probe(host, "path")["ok"])

    def tree_joins(self, mlid: int, *hosts: str) -> bool:
        """Whether a multicast packet from each of `hosts` reaches the others once, and no other port."""
        guids = {host: self.guid(host) for host in hosts}
        for sender in guids:
            reach = self.probe(sender, "reach", mlid)
            if reach["loops"] or sorted(reach["ports"]) != sorted(guids[host] for host in guids if host != sender):
                return False
        return True

    def far_host(self) -> str:
        """The last host that programs can attach to."""
        return str(re.findall(r'Hca\t\d+ "(h\d+)"\n\[1\]', self.topology)[-1])

    def uplink(self) -> tuple[str, int] | None:
        """A cable from a leaf to another switch, away from the managers."""
        switches = re.findall(r'Switch\t\d+ "(\S+)".*\n((?:\[.*\n)+)', self.topology)
        leaves = [(name, ports) for name, ports in switches if '"h' in ports and '"sm' not in ports]
        if not leaves:
            return None
        name, ports = leaves[len(leaves) // 3]
        uplinks = re.findall(r'\[(\d+)\]\t"(?!h\d|an\d|rt\d)', ports)
        return (name, int(uplinks[-1])) if uplinks else None
