"""Runs the commands that the manual shows, taken from its pages. tests/deploy runs those that need systemd."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from live_cluster import MEMBERS, ClusterCase, generate
from model_fabric import wait_for
from site_case import DEFAULT, SiteCase

DOCS = Path(__file__).resolve().parents[2] / "docs"
BIN = Path(os.environ["QSM_BUILD"], "bin").resolve()
FENCED = re.compile(r"^ *```\w*\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return FENCED.findall((DOCS / page).read_text())


def commands(page):
    """Without prompts and remarks. In a block that has prompts, the other lines are output."""
    for block in blocks(page):
        for line in block.splitlines():
            if line.startswith("$ ") or not block.startswith("$ "):
                yield re.split(r" {3,}| #", line.strip().removeprefix("$ "))[0]


def inside(folder, line):
    """With the site's paths moved into `folder`."""
    return re.sub(r"(?<=[ =])/(etc|var|root|run)\b", rf"{folder}/\1", line)


class Mentions(unittest.TestCase):
    """With no daemon, so that only the usage is judged."""

    def ask(self, line):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        words = shlex.split(inside(folder, re.sub(r" --timeout \S+", "", line)))[1:]
        words += ["--data-dir", "data"] if words[:1] == ["restore"] else []
        done = subprocess.run([BIN / "qsmctl", "--json", *words], cwd=folder, capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, env=os.environ | {"QSM_SOCKET": "none", "QSM_TIMEOUT": "0.01"})
        return done.returncode, json.loads(done.stdout)["message"]

    def help(self, *words):
        return subprocess.run([BIN / "qsmctl", *words, "--help"], capture_output=True, text=True, check=True).stdout

    def test_every_example_in_the_help_is_understood_and_answers_in_json(self):
        examples = re.findall(r"^  (qsmctl .*)", self.help().partition("Examples:")[2], re.MULTILINE)
        self.assertGreater(len(examples), 50)
        for example in examples:
            status, message = self.ask(example)
            self.assertIn(status, (0, 1, 3), f"{example}: {message}")

    def test_every_command_that_a_page_mentions_exists_with_its_options(self):
        names = re.findall(r"^  ([a-z][a-z-]*(?: [a-z-]+(?![|a-z]))*)", self.help().partition("Examples:")[0], re.M)
        pages = [*DOCS.glob("*.md"), DOCS.with_name("README.md")]
        mentions = {mention for page in pages
                    for mention in re.findall(r"`(qsmctl [a-z][^`]*)`", FENCED.sub("", page.read_text()))}
        mentions |= {line for page in DOCS.glob("*.md") for line in commands(page) if re.match("qsmctl [a-z]", line)}
        self.assertGreater(len(mentions), 40)
        for mention in mentions:
            line = re.sub(r"[][]|\.\.\.| &&.*| --help", "", " ".join(mention.split()))
            if not any(f"{name} ".startswith(line.removeprefix("qsmctl ") + " ") for name in names):
                status, message = self.ask(line)
                is_incomplete = re.search(" is missing; |^Missing argument", message)
                self.assertTrue(status != 64 or is_incomplete, f"{mention}: {message}")


class Cluster(ClusterCase):
    has_ethernet = False

    def shell(self, line):
        variables = {"PATH": f"{BIN}:{self.fabric.workspace.env['PATH']}", "QSM_SOCKET": "sm2.sock"}
        done = self.fabric.workspace.run(["bash", "-c", inside(self.fabric.dir, line)],
                                         {**self.model.attach("h1"), **variables}, 120)
        self.assertEqual(done.returncode, 0, f"{line}: {done.stdout}{done.stderr}")
        return done.stdout

    def test_upgrade_backup_and_restore(self):
        cluster = self.bring_up()
        cluster.must_ctl("sm1", "partition", "add", "blue=0x10")
        *running, restore = (line for line in commands("upgrade.md") if line.startswith("qsmctl"))
        for line in running:
            self.shell(line)
        cluster.kill(*MEMBERS)
        for host in MEMBERS:
            shutil.rmtree(cluster.home(host))
            self.shell(f"{restore} --data-dir {cluster.home(host)}")
        cluster.start_cold()
        cluster.wait_until_healthy()
        self.assertIn("blue", cluster.must_ctl("sm1", "partition", "list"))

    def test_partitions_qos_and_the_replacement_of_an_adapter(self):
        self.bring_up()
        session = next(block for block in blocks("partitions.md") if block.startswith("$ ")).splitlines()
        shown = [re.sub(r"\(node.*?\)", "(absent)", line) for line in session[1:]]
        self.assertEqual(self.shell(session[0][2:]).splitlines(), shown)
        (self.fabric.dir / "rules").write_text(blocks("partitions.md")[0])
        (self.fabric.dir / "qos").write_text(blocks("qos.md")[0])
        self.shell("qsmctl policy apply -P rules -Y qos")
        self.shell(next(line for line in commands("membership.md") if line.startswith("qsmctl port replace")))

    def test_plan_and_options(self):
        self.bring_up(topology=generate("ft2 36").replace('"top', '"spine'))
        (self.fabric.dir / "opensm.conf").write_text("lmc 1\n")
        for line in (*commands("fabric-tools.md"), *commands("options.md")):
            self.shell(line)
        self.assertIn("\nlmc 1\n", (self.fabric.dir / "effective.conf").read_text())


class Migration(SiteCase):
    def script(self, line):
        folder = self.fabric.folder
        line = inside(folder, line).replace("FLAGS-OF-OPENSM", "-p 14")
        line = re.sub("^qsmd ", f"qsmd --data-dir {folder}/var/lib/quorumsm --socket qsmd.sock ", line)
        return ["bash", "-c", f"cd {folder}; export PATH={BIN}:$PATH QSM_SOCKET=qsmd.sock "
                              f"OSM_CACHE_DIR={folder}/var/cache/opensm; {line}"]

    def run_opensm(self, line):
        (self.fabric.folder / "opensm.log").unlink(missing_ok=True)
        opensm = self.fabric.start("sm1", self.script(f"exec env {line} -f opensm.log -d2"), stdout=subprocess.DEVNULL)
        self.await_log("SUBNET UP", "opensm.log")
        return opensm

    def tables(self):
        return [(port["lid"], port["pkeys"]) for port in self.fabric.ports("h*")]

    def test_from_opensm_and_back(self):
        self.serve("ft2 4")
        for name in ("etc/opensm", "var/cache", "root"):
            (self.fabric.folder / name).mkdir(parents=True)
        self.write("etc/opensm/partitions.conf", f"{DEFAULT}blue=0x10 : {self.guid('h1')}=full ;\n")
        self.write("etc/opensm/opensm.conf", "partition_config_file etc/opensm/partitions.conf\n")
        manager = self.run_opensm("opensm -F /etc/opensm/opensm.conf")
        wait_for(lambda: self.read("var/cache/opensm/guid2lid"), "OpenSM's cache")
        before = self.tables()
        packaged = next(block for block in blocks("migrating.md") if "/etc/quorumsm" in block).splitlines()
        for line in (line for line in commands("migrating.md") if line not in packaged):
            if line.startswith("systemctl disable") or "export --data-dir" in line:
                self.stop(manager)
            if line.startswith("qsmd -F"):
                manager = self.fabric.start("sm1", self.script(line), stderr=subprocess.DEVNULL)
            elif " opensm -F" in line:
                manager = self.run_opensm(line)
            elif not line.startswith("systemctl"):
                self.output("sm1", *self.script(line))
            self.assertEqual(self.tables(), before, line)
        self.assertIn("root/back.conf", Path(f"/proc/{manager.pid}/cmdline").read_text())


if __name__ == "__main__":
    unittest.main()
