"""What the Ansible role writes. deploy/check runs it."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import programs

ROLE = programs.SOURCE / "deploy/ansible/roles/quorumsm"


def options(file: Path) -> dict[str, str]:
    return dict(line.split(" ", 1) for line in file.read_text().splitlines() if line and not line.startswith("#"))


class Role(unittest.TestCase):
    def test_its_defaults_are_those_of_the_packaged_example(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "hosts").write_text("[quorumsm]\nsm1\nsm2\nsm3\n")
        done = subprocess.run(["ansible", "sm1", "--connection=local", "--inventory=hosts", "--module-name=template",
                               f"--args=src='{ROLE}/templates/qsmd.conf.j2' dest=qsmd.conf",
                               f"--extra-vars=@{ROLE}/defaults/main.yml"],
                              cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(options(folder / "qsmd.conf"),
                         {"member_name": "sm1", **options(programs.SOURCE / "deploy/example/qsmd.conf")})
