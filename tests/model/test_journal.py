"""qsmd under systemd's journal. The test stands in for it, on a /run of its own."""

import os
import socket
import unittest

import namespaces
from site_case import SiteCase

FOLDER = "/run/systemd/journal"


class Journal(SiteCase):
    def test_lines_go_to_the_journal_with_their_priority_and_no_time(self):
        self.enterContext(namespaces.small_disk("/run", "1m"))
        os.makedirs(FOLDER)
        entries = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        listener, stream = (self.enterContext(socket.socket(socket.AF_UNIX)) for _ in range(2))
        entries.bind(f"{FOLDER}/socket")
        entries.settimeout(60)
        listener.bind(f"{FOLDER}/stdout")
        listener.listen()
        stream.connect(f"{FOLDER}/stdout")

        self.serve("ft2 4").start("sm1", self.qsmd("--perfmgr"), cwd=self.fabric.folder, stderr=stream)
        priorities = {}
        while "sm: SUBNET UP" not in priorities:
            fields = dict(line.split("=", 1) for line in entries.recv(65536).decode().splitlines())
            priorities[fields["MESSAGE"].partition("=")[0].rpartition(" ")[0]] = fields["PRIORITY"]
        self.assertEqual((priorities["qsmd: option not followed"], priorities["sm: SUBNET UP"]), ("4", "6"))


if __name__ == "__main__":
    unittest.main()
