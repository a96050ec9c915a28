"""What a subnet manager is put through. Each event yields its figures."""

import json
import signal
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

from fabric import changed, faults
from managers import Manager
from topology import HOST, MEMBERS
from waiting import wait_for

Figures = Iterator[tuple[str, Any]]
PATH_QUERIES = 200_000
TENANT_PKEY = 0x8042
UNUSED_RECORD = 999


def pick(figures: dict[str, Any], *names: str) -> Figures:
    return ((name, figures[name]) for name in names)


def cold(manager: Manager) -> Figures:
    yield from pick(manager.tally.measure(manager.start_cold, "activations"), "seconds", "gets", "sets")
    yield "peak_mib", manager.peak_mib("sm1")
    check = manager.fabric.check()
    yield "faults", faults(check)
    yield from pick(check, "hosts", "switches", "lost_switch_switch_routes", "credit_loop_with_switch_lids")
    yield from pick(check, "busiest_link_routes", "shift_bandwidth", "random_bandwidth")


def paths(manager: Manager) -> Figures:
    """PathRecord queries from one host. ibsim bounds the rate, so the master's CPU time is given too."""
    before = manager.cpu_seconds("sm1")
    yield from pick(manager.fabric.probe(HOST, "paths", PATH_QUERIES), "right", "per_second")
    yield "cpu_us_each", round((manager.cpu_seconds("sm1") - before) * 1e6 / PATH_QUERIES, 1)


def link(manager: Manager) -> Figures:
    """Pulls a cable between two switches, away from the managers, and puts it back."""
    fabric = manager.fabric
    if not (cable := fabric.uplink()):
        return
    for event, change in (("down", fabric.sim.pull_cable), ("up", fabric.sim.plug_cable)):
        cost = manager.tally.measure(lambda: change(*cable), "lft_sets", "last_lft_ns")
        check = fabric.check()
        for figure, value in (*pick(cost, "seconds", "lft_sets"), *pick(check, "shift_bandwidth")):
            yield f"{event}.{figure}", value
        yield f"{event}.gets", cost["gets_at_last_lft"]
        yield f"{event}.faults", faults(check)


def tenant(manager: Manager) -> str:
    """A line for the partitions file: h1 and h2 as full members of a partition of their own."""
    guids = ",".join(manager.fabric.guid(host) for host in ("h1", "h2"))
    return f"tenant={TENANT_PKEY & 0x7FFF:#x}, defmember=full : {guids} ;\n"


def partition(manager: Manager) -> Figures:
    manager.partitions.write_text(manager.partitions.read_text() + tenant(manager))
    cost = manager.tally.measure(manager.apply_partitions, "pkey_sets", "last_pkey_ns")
    yield from pick(cost, "seconds", "gets", "sets")
    yield "programmed", TENANT_PKEY in manager.fabric.pkeys("h2")


def make_records(manager: Manager, record: int) -> None:
    """Leaves the SA with a group of two hosts, its tree written, and a service."""
    fabric = manager.fabric
    hosts = (HOST, fabric.far_host())

    def make() -> None:
        for host, verb in (*((host, "join-group") for host in hosts), (HOST, "add-service")):
            wait_for(lambda: fabric.probe(host, verb, record)["ok"], verb)

    def has_tree() -> bool:
        group = fabric.probe(HOST, "has-group", record)
        return group["ok"] and fabric.tree_joins(group["mlid"], *hosts)

    manager.tally.measure(make, None, is_done=has_tree)


def lost_records(manager: Manager, record: int) -> str:
    def has(kind: str, number: int) -> bool:
        return bool(manager.fabric.probe(HOST, f"has-{kind}", number)["ok"])

    kinds = ("group", "service")
    if any(has(kind, UNUSED_RECORD) for kind in kinds):
        raise RuntimeError("the SA has a record that nobody made")
    return ",".join(kind for kind in kinds if not has(kind, record)) or "none"


def as_hosts_see(manager: Manager, change: Callable[[], Any], record: int, sign: str | None = "port_sets") -> Figures:
    """What hosts see while `change` disturbs the master, and what they find afterwards."""
    fabric = manager.fabric
    make_records(manager, record)
    before = fabric.check()
    command = [fabric.fabprobe, "watch", "1800"]
    watches = [
        fabric.workspace.spawn("watch", command, fabric.sim.attach(host), stdout=subprocess.PIPE)
        for host in (HOST, fabric.far_host())
    ]
    for watch in watches:
        watch.stdout.readline()  # It has begun.
    cost = manager.tally.measure(change, sign, is_done=fabric.is_served)
    for watch in watches:
        watch.terminate()
    silences = [json.loads(line)["silence_s"] for watch in watches for line in watch.stdout]
    if any(watch.wait() for watch in watches):
        raise RuntimeError("a watching host died")
    after = fabric.check()
    yield "sa_silence_s", max(silences, default=0)
    yield from pick(cost, "seconds", "gets", "sets", "lft_sets", "reregisters")
    yield "changed", changed(before, after)
    yield "lost", lost_records(manager, record)
    yield "faults", faults(after)


def start_standbys(manager: Manager) -> None:
    for host in MEMBERS:
        if host not in manager.running:
            manager.start(host)
    manager.wait_for_standbys()


def crash(manager: Manager) -> Figures:
    """SIGKILL for the master."""
    fabric = manager.fabric
    start_standbys(manager)
    yield from as_hosts_see(manager, lambda: manager.stop("sm1", signal.SIGKILL), 1)
    # Its priority brings the role back.
    manager.tally.measure(
        lambda: manager.start("sm1"),
        "port_sets",
        is_done=lambda: fabric.sm_state("sm1") == "MASTER" and fabric.is_served(),
    )


def upgrade(manager: Manager) -> Figures:
    """Restarts every instance, the master last."""

    def roll() -> None:
        for host in reversed(MEMBERS):
            manager.restart(host)
            manager.wait_for_state(host, "MASTER" if host == "sm1" else "STANDBY")

    start_standbys(manager)
    yield from ((name, value) for name, value in as_hosts_see(manager, roll, 3, None) if name != "seconds")


def stop(manager: Manager) -> Figures:
    """SIGTERM for the master."""
    start_standbys(manager)
    yield from as_hosts_see(manager, lambda: manager.stop("sm1", signal.SIGTERM), 2)


EVENTS = {event.__name__: event for event in (paths, link, partition, crash, upgrade, stop)}
