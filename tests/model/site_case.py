"""A site with a lone qsmd, and OpenSM's files."""

import json
import re
import subprocess

from model_case import ModelCase
from model_fabric import wait_for

DEFAULT = "Default=0x7fff, ipoib : ALL=full ;\n"


class SiteCase(ModelCase):
    def write(self, name, text):
        (self.fabric.folder / name).write_text(text)
        return name

    def guid(self, host):
        return f"0x{self.fabric.port(host)['guid']:016x}"

    def qsmd(self, *flags):
        return [self.fabric.build / "bin/qsmd", "--data-dir", "data", "--socket", "qsmd.sock", *flags]

    def start_qsmd(self, *flags):
        with open(self.fabric.folder / "qsmd.log", "a") as log:
            daemon = self.fabric.start("sm1", self.qsmd(*flags), cwd=self.fabric.folder, stderr=log)
        self.ctl("wait-up", "--timeout", "60")
        return daemon

    def stop(self, program):
        program.terminate()
        self.assertEqual(program.wait(60), 0)

    def read(self, name):
        path = self.fabric.folder / name
        return path.read_text() if path.exists() else ""

    def await_log(self, pattern, name="qsmd.log"):
        wait_for(lambda: re.search(pattern, self.read(name)), f"{pattern} in {name}")

    def ctl(self, *words, status=0):
        done = subprocess.run([self.fabric.build / "bin/qsmctl", "--socket", "qsmd.sock", *words], text=True,
                              cwd=self.fabric.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, status, done.stdout + self.read("qsmd.log"))
        return done.stdout

    def ask(self, *words, status=0):
        return json.loads(self.ctl("--json", *words, status=status))

    def pkeys(self, host, m_key=0):
        """By index, up to the last that is in use."""
        table = self.output(host, "smpquery", "-y", str(m_key), "-D", "pkeys", "0")
        keys = [int(word, 16) for word in re.findall(r"0x[0-9a-f]{4}\b", table)]
        while not keys[-1] & 0x7FFF:
            keys.pop()
        return keys
