"""Three hosts under systemd, and an operator who types the manual's commands. $QSM_PACKAGE is the package."""

import functools
import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from hosts import Host
from model_fabric import ModelFabric, wait_for
from namespaces import Ethernet, isolate, tool

MEMBERS = ("sm1", "sm2", "sm3")
PACKAGE = Path(os.environ["QSM_PACKAGE"])
DOCS = Path(__file__).resolve().parents[3] / "docs"


def blocks(page, heading):
    """The lines of each block of commands between that heading and the next."""
    section = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(^#+ |\Z)", (DOCS / page).read_text(), re.S | re.M)[1]
    return [block.splitlines() for block in re.findall(r"^```\w*\n(.*?)^```", section, re.S | re.M)]


@functools.cache
def leave_the_machine():
    isolate()
    tool("mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run")
    tempfile.tempdir = "/run"
    os.umask(0o022)


class SiteUnderSystemd(unittest.TestCase):
    def setUp(self):
        self.assertEqual(os.getuid(), 0, "containers need root")
        leave_the_machine()
        folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp")))
        ethernet = Ethernet(MEMBERS)
        self.addCleanup(ethernet.close)
        self.fabric = self.enterContext(ModelFabric("ft2 4"))
        self.fabric.folder.chmod(0o755)
        self.fabric.socket.chmod(0o666)
        self.hosts = {}
        # sm1 gets the highest GUID, so that the first master is not the host on which the files were written.
        for name, node in zip(MEMBERS, reversed(MEMBERS)):
            host = self.hosts[name] = Host(name, folder / name, ethernet, self.fabric, node)
            self.addCleanup(host.close)
            shutil.copy(PACKAGE, host.path("/root"))
            host.power_on()
        for host in self.hosts.values():
            host.await_unit("multi-user.target")

    def attempt(self, name, line, given=b""):
        done = self.hosts[name].run(line, given)
        return done.returncode, (done.stdout + done.stderr).decode(errors="replace")

    def must(self, name, line):
        given = b""
        if piped := re.fullmatch(r"(.*) \| ssh (\w+) (.*)", line):
            given, name, line = self.hosts[name].run(piped[1]).stdout, piped[2], piped[3]
        status, said = self.attempt(name, line, given)
        if status:
            self.fail(f"{name}: {line}: {status}\n{said}\n{self.journal(name)}")
        return said

    def follow(self, block, names=("sm1",)):
        for name in names:
            for line in block:
                self.must(name, line.replace("FLAGS-OF-OPENSM", "--lmc 1"))

    def journal(self, name):
        return self.attempt(name, "journalctl --sync; journalctl -u 'qsmd*' -u 'opensm*' -u ethernet -o cat")[1]

    def unit(self, name, key, unit="qsmd"):
        return self.must(name, f"systemctl show --value -p {key} {unit}").strip()

    def status(self, name="sm1"):
        return json.loads(self.hosts[name].run("qsmctl status --json").stdout)

    def await_health(self):
        try:
            wait_for(lambda: all(self.attempt(name, "qsmctl status")[0] == 0 for name in MEMBERS), "a healthy cluster")
        except TimeoutError:
            self.fail(self.attempt("sm1", "qsmctl status")[1] + self.journal("sm1"))

    def guid(self, node):
        return f"0x{self.fabric.port(node)['guid']:016x}"

    def tables(self):
        return {port["guid"]: (port["lid"], port["pkeys"]) for port in self.fabric.ports("h*") if port["lid"]}

    def install(self, names=MEMBERS):
        self.follow(blocks("install.md", "1. Install")[-1], names)

    def configure(self, more_lines=()):
        first, _, last = blocks("install.md", "2. Configure")
        self.follow([*first, *more_lines, *last])

    def start(self):
        start, (wait, status), _ = blocks("install.md", "3. Start")
        self.follow(start, reversed(MEMBERS))
        self.must("sm1", wait)
        self.await_health()
        self.must("sm1", status)

    def bring_up(self, more_lines=()):
        """Returns the master."""
        self.install()
        self.configure(more_lines)
        self.start()
        return self.status()["master"]
