"""ibnetdiscover sees the same nodes, GUIDs and cables on the model as on ibsim, and as in a site's capture."""

import os
import re
import subprocess
import unittest
from glob import glob
from pathlib import Path

from model_case import ModelCase
from model_fabric import wait_for

SAMPLES = Path(os.environ["QSM_SOURCE"]) / "../shared/samples/topologies"


def wiring(text):
    cables = set()
    for kind, ports, node, lines in re.findall(r'^(Switch|Ca|Rt)\s+(\d+) "(\S+)".*\n((?:\[.*\n?)+)', text, re.M):
        for cable in re.findall(r'^\[(\d+)\](\(\w+\))?\s*"(\S+)"\[(\d+)\]', lines, re.M):
            cables.add((kind, ports, node, *cable))
    return cables


class WiringTest(ModelCase):
    def as_ibsim_file(self):
        """The model's nodes in order, with no GUIDs, so that ibsim makes up its own."""
        nodes = {}
        for line in self.fabric.console("Dump *"):
            name, number, peer = re.fullmatch(r'port (".*?")\[(\d+)\].*?(?: peer=(.*))?', line).groups()
            nodes.setdefault(name, {})[int(number)] = peer
        return "".join(f'{"Switch" if 0 in ports else "Hca"}\t{max(ports)} {name}\n'
                       + "".join(f"[{number}]\t{peer}\n" for number, peer in ports.items() if peer) + "\n"
                       for name, ports in nodes.items())

    def discover_on_ibsim(self, topology):
        name = self.fabric.folder.name
        environment = os.environ | {"IBSIM_SOCKNAME": name, "PATH": os.environ["PATH"] + ":/usr/sbin"}
        with subprocess.Popen(["ibsim", "-s", "-n", topology], env=environment, stdin=subprocess.DEVNULL,
                              stdout=subprocess.DEVNULL) as ibsim:
            try:
                wait_for(lambda: f"@{name}:out9" in Path("/proc/net/unix").read_text(errors="replace"), "ibsim")
                environment |= {"LD_PRELOAD": glob("/usr/lib/*/umad2sim/libumad2sim.so")[0], "SIM_HOST": "sm1"}
                return subprocess.check_output(["ibnetdiscover"], env=environment, cwd=self.fabric.folder, text=True,
                                               timeout=60)
            finally:
                ibsim.kill()

    def test_shapes_and_their_files_are_wired_as_on_ibsim(self):
        for shape, cables in (("ft2 8", 64), ("ft3 4", 48), ("torus 4 4", 96), ("dragonfly 5 4", 80)):
            with self.subTest(shape):
                topology = self.serve(shape).folder / "topology"
                topology.write_text(self.as_ibsim_file())
                expected = wiring(self.discover_on_ibsim(topology))
                self.assertEqual(len(expected), 2 * cables)
                self.assertEqual(wiring(self.output("sm1", "ibnetdiscover")), expected)
                self.serve(topology)
                self.assertEqual(wiring(self.output("sm1", "ibnetdiscover")), expected)

    @unittest.skipUnless(SAMPLES.is_dir(), "no captures from real sites")
    def test_captures_come_back_as_they_went_in(self):
        for name in ("ufm-lab-small", "ibtopotool-3", "stage-sx6036", "dgx-ndr-2025"):
            with self.subTest(name):
                capture = SAMPLES / f"{name}.topo"
                self.serve(capture)
                seen = wiring(self.output("sm1", "ibnetdiscover"))
                self.assertGreater(len(seen), 10)
                self.assertEqual(seen, wiring(capture.read_text(errors="replace")))


if __name__ == "__main__":
    unittest.main()
