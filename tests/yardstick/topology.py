"""Fabrics in the topology format of ibsim: made up, or with the wiring of a real site.

Every fabric has the hosts sm1, sm2 and sm3, spread over it, and the hosts h1, h2, ...
"""

import argparse
import random
import re
import shlex
from pathlib import Path
from typing import NamedTuple, NoReturn

from shapes import FAMILIES, Link

MEMBERS = ("sm1", "sm2", "sm3")
HOST = "h1"
MIN_HOSTS = len(MEMBERS) + 1
MAX_LIDS, MAX_PORTS = 0xBFFF, 254
USAGE = " | ".join(family.usage for family in FAMILIES.values())


class TopologyError(Exception):
    """One line that names the cause and the remedy."""


class Node(NamedTuple):
    kind: str  # Switch, Hca or Rt
    port_count: int
    cables: dict[int, tuple[str, int]]  # For a port: the node and the port at the far end.
    note: str = ""


def write(nodes: dict[str, Node]) -> str:
    if len(nodes) > MAX_LIDS or any(node.port_count > MAX_PORTS for node in nodes.values()):
        raise TopologyError(f"a subnet has at most {MAX_LIDS} nodes of {MAX_PORTS} ports; use a smaller fabric")
    reached = [HOST]
    unreached = nodes.keys() - reached
    for name in reached:
        if name == HOST or nodes[name].kind == "Switch":
            peers = {peer for port, (peer, _) in nodes[name].cables.items() if name != HOST or port == 1} & unreached
            unreached -= peers
            reached += peers
    if unreached & set(MEMBERS):
        raise TopologyError("the fabric is in several pieces; use one whose hosts can all reach each other")
    lines = []
    for name, node in nodes.items():
        lines.append(f'{node.kind}\t{node.port_count} "{name}"{node.note}\n')
        lines += [f'[{port}]\t"{peer}"[{far}]\n' for port, (peer, far) in node.cables.items()] + ["\n"]
    return "".join(lines)


def spread(count: int) -> dict[int, str]:
    """Which of `count` hosts run the managers."""
    return dict(zip((0, count // 2, count - 1), MEMBERS))


def wire(links: list[Link], switches_of_hosts: list[str], cut: float, shuffle: bool) -> dict[str, Node]:
    members = spread(len(switches_of_hosts))
    hosts = {members.get(i, f"h{i}"): switch for i, switch in enumerate(switches_of_hosts)}
    missing = set(random.sample(range(len(links)), round(len(links) * cut / 100)))
    cables = [(*cable, False) for cable in hosts.items()] + [(*link, i in missing) for i, link in enumerate(links)]
    if shuffle:
        random.shuffle(cables)
    used: dict[str, int] = {}
    ends: dict[str, dict[int, tuple[str, int]]] = {}
    for a, b, is_missing in cables:
        here = used[a] = used.get(a, 0) + 1
        there = used[b] = used.get(b, 0) + 1
        if not is_missing:
            ends.setdefault(a, {})[here] = (b, there)
            ends.setdefault(b, {})[there] = (a, here)
    return {
        name: Node("Hca" if name in hosts else "Switch", used[name], ends.get(name, {}))
        for name in sorted(used, key=lambda name: name not in hosts)
    }


def read_capture(path: Path) -> dict[str, Node]:
    """The nodes in the output of ibnetdiscover. Lines about anything else, such as its warnings, are passed over."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise TopologyError(f"{path}: {error.strerror}; name a file with the output of ibnetdiscover") from None
    nodes: dict[str, Node] = {}
    places: dict[tuple[str, int], int] = {}
    name = None

    def refuse(number: int, cause: str) -> NoReturn:
        raise TopologyError(f"{path}:{number}: {cause}; use the whole output of one run of ibnetdiscover")

    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if header := re.match(r'(Switch|Ca|Hca|Rt)\s*(\d{1,3})\s*"([^"]+)"(.*)', line):
            kind, port_count, name, note = header.groups()
            if name in nodes:
                refuse(number, f'"{name}" is listed twice')
            nodes[name] = Node("Hca" if kind == "Ca" else kind, int(port_count), {}, note)
        elif cable := re.match(r'\[(\d{1,3})\][^"]*"([^"]+)"\s*\[(\d{1,3})\]', line):
            port = int(cable[1])
            if not name or not 1 <= port <= nodes[name].port_count or port in nodes[name].cables:
                refuse(number, f"port {port} does not fit the node above it")
            nodes[name].cables[port] = (cable[2], int(cable[3]))
            places[name, port] = number
        elif re.match(r'\[\d+\](?:\(|\[|\s*")|(?:Switch|Ca|Hca|Rt)\s+\d', line):
            refuse(number, "this node or port cannot be read")
    if not nodes:
        raise TopologyError(f"{path}: no node is listed; use the output of ibnetdiscover, saved as UTF-8")
    for (name, port), number in places.items():
        peer, far = nodes[name].cables[port]
        if peer not in nodes or nodes[peer].cables.get(far) != (name, port):
            refuse(number, f'the other end of this cable, "{peer}"[{far}], is not listed')
    return nodes


def capture(path: Path) -> str:
    """Keeps the wiring of a real site, under the harness's names and with no GUIDs or LIDs."""
    nodes = read_capture(path)
    prefixes = {"Switch": "s", "Hca": "an", "Rt": "rt"}
    names = {name: f"{prefixes[node.kind]}{i}" for i, (name, node) in enumerate(nodes.items())}
    hosts = [name for name, node in nodes.items() if node.kind == "Hca" and "Aggregation Node" not in node.note]
    # ibsim attaches programs to a host's first port, so hosts cabled elsewhere come last.
    usable = [host for host in hosts if 1 in nodes[host].cables]
    if len(usable) < MIN_HOSTS:
        raise TopologyError(
            f"{path}: three members and a client need {MIN_HOSTS} hosts cabled on port 1, and this fabric has "
            f'{len(usable)}; use a larger one, or a shape such as "ft2 4"'
        )
    members = {usable[i]: member for i, member in spread(len(usable)).items()}
    others = sorted((host for host in hosts if host not in members), key=lambda host: 1 not in nodes[host].cables)
    names |= members | {host: f"h{i}" for i, host in enumerate(others, 1)}
    renamed = {}
    for name, node in sorted(nodes.items(), key=lambda item: item[1].kind):
        note = ' # "Mellanox Technologies Aggregation Node"' * ("Aggregation Node" in node.note)
        note += f' # "{names[name]}" enhanced port 0' * ("enhanced port 0" in node.note)
        cables = {port: (names[peer], far) for port, (peer, far) in node.cables.items()}
        renamed[names[name]] = node._replace(cables=cables, note=note)
    return write(renamed)


class ShapeParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TopologyError(f"{message}; a shape is {USAGE}")


def generate(shape: str) -> str:
    """The topology for gen-fabric's arguments, such as "ft3 16 --cut 2"."""
    parser = ShapeParser(prog="gen-fabric", description=__doc__, epilog=f"{USAGE} | capture FILE")
    parser.add_argument("shape", choices=[*FAMILIES, "capture"])
    parser.add_argument("sizes", nargs="+")
    parser.add_argument("--cut", type=float, default=0, help="percent of switch-to-switch links left out")
    parser.add_argument("--shuffle", action="store_true", help="random port numbers and GUID order")
    parser.add_argument("--seed", type=int, default=1)
    try:
        args = parser.parse_args(shlex.split(shape))
        if args.shape == "capture":
            return capture(Path(args.sizes[0]))
        family, sizes = FAMILIES[args.shape], [int(size) for size in args.sizes]
        host_count = family.count_hosts(*sizes)
    except (TypeError, ValueError):
        parser.error(f'"{shape}" cannot be read')
    if min(sizes) < 1 or not MIN_HOSTS <= host_count <= MAX_LIDS or not 0 <= args.cut <= 100:
        raise TopologyError(f'"{shape}" is out of range; use {MIN_HOSTS} to {MAX_LIDS} hosts and a cut of 0 to 100')
    random.seed(args.seed)
    return write(wire(*family.wire(*sizes), args.cut, args.shuffle))
