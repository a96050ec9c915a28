"""The wiring of made-up fabrics."""

import itertools
import math
import random
from collections.abc import Callable
from typing import NamedTuple

Link = tuple[str, str]
Shape = tuple[list[Link], list[str]]  # switch-to-switch links; the switch of each host


def fat_tree2(radix: int) -> Shape:
    half = radix // 2
    links = [(f"leaf{i}", f"top{j}") for i in range(radix) for j in range(half)]
    return links, [f"leaf{i}" for i in range(radix) for _ in range(half)]


def fat_tree3(radix: int, pods: int = 0) -> Shape:
    half, links, hosts = radix // 2, [], []
    for pod, i, j in itertools.product(range(pods or radix), range(half), range(half)):
        links += [(f"leaf{pod}-{i}", f"mid{pod}-{j}"), (f"mid{pod}-{i}", f"top{i}-{j}")]
        hosts.append(f"leaf{pod}-{i}")
    return links, hosts


def torus(*sides: int) -> Shape:
    def name(at: tuple[int, ...]) -> str:
        return "t" + "-".join(map(str, at))

    points = list(itertools.product(*map(range, sides)))
    links = [
        (name(at), name((*at[:axis], (at[axis] + 1) % side, *at[axis + 1:])))
        for at in points
        for axis, side in enumerate(sides)
        if side > 2 or at[axis] == 0
    ]
    return links, [name(at) for at in points for _ in range(4)]


def dragonfly(groups: int, size: int) -> Shape:
    links = [
        (f"g{g}-{a}", f"g{g}-{b}")
        for g in range(groups)
        for a, b in itertools.combinations(range(size), 2)
    ]
    links += [
        (f"g{g}-{(h - 1) % size}", f"g{h}-{g % size}")
        for g, h in itertools.combinations(range(groups), 2)
    ]
    return links, [f"g{g}-{a}" for g in range(groups) for a in range(size) for _ in range(size // 2)]


def random_graph(switches: int, degree: int) -> Shape:
    links = []
    for _ in range(degree // 2):
        ring = random.sample(range(switches), switches)
        links += [(f"r{a}", f"r{b}") for a, b in zip(ring, ring[1:] + ring[:1])]
    return links, [f"r{i}" for i in range(switches) for _ in range(degree // 2)]


class Family(NamedTuple):
    usage: str
    wire: Callable[..., Shape]
    count_hosts: Callable[..., int]  # Without wiring them, so that too large a fabric is refused at once.


FAMILIES = {
    "ft2": Family("ft2 RADIX", fat_tree2, lambda radix: radix * (radix // 2)),
    "ft3": Family("ft3 RADIX [PODS]", fat_tree3, lambda radix, pods=0: (pods or radix) * (radix // 2) ** 2),
    "torus": Family("torus SIDE...", torus, lambda *sides: 4 * math.prod(sides)),
    "dragonfly": Family("dragonfly GROUPS SIZE", dragonfly, lambda groups, size: groups * size * (size // 2)),
    "random": Family("random SWITCHES DEGREE", random_graph, lambda switches, degree: switches * (degree // 2)),
}
