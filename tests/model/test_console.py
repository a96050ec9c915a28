"""The console of qsm-fabric, and its command line."""

import os
import subprocess
import unittest

from model_case import ModelCase
from model_fabric import ConsoleError, wait_for


class ConsoleTest(ModelCase):
    def setUp(self):
        self.serve("ft2 4")

    def answers(self, path):
        return self.fabric.run("sm1", ["smpquery", "-t", "100", "-D", "nodedesc", path]).returncode == 0

    def test_cables_take_ibsims_commands(self):
        for line, state in [('Unlink "leaf0"[2]', "Down"), ('ReLink "h1"', "Init"), ('Baselid "h1"[1] 9', "Init"),
                            ('clear "h1"', "Down"), ('Unlink "h2"', "Down"), ('Link "h1"[1] "leaf1"[1]', "Init")]:
            self.fabric.console(line)
            self.assertEqual(self.fabric.port("h1")["state"], state, line)
        self.assertEqual((self.fabric.port("h1")["lid"], self.fabric.port("h1")["peer"]), (0, '"leaf1"[1]'))

    def test_each_kind_of_silence_starts_and_ends(self):
        for start, end in [('Error "h1"[1] 100 16', 'Error "h1" 0'), ("Noise answers lose=100", "Noise"),
                           ("Mute h? on", "Mute * off"), ("MKey h1[1] 0x77 2", "MKey h1[1] 0"),
                           ("Reboot h1 3600000", "Reboot h1"), ("Flap h1[1] 3600000 1", "Flap h1[1] 0 0")]:
            self.fabric.console(start)
            self.assertFalse(self.answers("0,1,2"), start)
            self.fabric.console(end)
            wait_for(lambda: self.answers("0,1,2"), f"an answer after {end}")

    def test_limits_guids_and_training_show_in_the_ports(self):
        self.fabric.console("Limit h1 speed=FDR10 width=1 mtu=3")
        self.fabric.console("Guid h2[1] 0x1234")
        self.fabric.console("Twin h1 h2")
        self.assertEqual([self.fabric.port("h1")[key] for key in ("rate", "mtu", "guid")], ["1xFDR10", 1024, 0x1234])
        self.fabric.console("Timing train_us=3600000000")
        self.fabric.console("Reboot h1")
        self.assertEqual(self.fabric.port("h1")["state"], "Down")

    def test_bad_line_is_explained_and_changes_nothing(self):
        before = self.fabric.console("Dump *")
        for line, words in [("Explode", "see Help"), ('Unlink "h1', "quotes"), ("Unlink nobody", "no node"),
                            ("Unlink h1[2]", "0 to 1"), ("Unlink h1[0]", "no port 0"), ("Unlink h1 now", "too many"),
                            ("Limit h1 mtu=1 vls=9", "1 to 5"), ("Limit h1 hue=1", "lft_cap"), ("Flap h1 1 1", "port"),
                            ("Link h1[1] h2[1]", "free"), ("Error h1 101", "0 to 100"), ("Noise lose=101", "percent"),
                            ("Noise lose=", "number"), ("ReLink h1", "no cable"), ("Device h1 gone", "absent")]:
            with self.assertRaisesRegex(ConsoleError, words, msg=line):
                self.fabric.console(line)
        self.assertEqual(self.fabric.console("Dump *"), before)

    def test_quit_removes_the_socket_and_its_folder(self):
        self.output("h1", "ibstat")
        self.fabric.console("Quit")
        self.assertEqual(self.fabric.server.wait(30), 0)
        self.assertEqual(list(self.fabric.folder.iterdir()), [])

    def test_server_that_cannot_start_says_why_and_is_never_ready(self):
        for topology, socket, words in [("ft2 4", self.fabric.socket, "cannot listen"), ("ft2 4", "", "is not set"),
                                        ("ft9 4", "x", "not a shape"), ("no-such-file", "x", "No such file")]:
            result = subprocess.run([self.fabric.build / "bin/qsm-fabric", topology], cwd=self.fabric.folder,
                                    env=os.environ | {"QSM_FABRIC_SOCKET": str(socket)}, stdin=subprocess.DEVNULL,
                                    capture_output=True, text=True)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn(words, result.stderr)
        self.assertTrue(self.answers("0"))


if __name__ == "__main__":
    unittest.main()
