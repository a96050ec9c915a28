"""Runs qsm-fabric, and programs on its hosts.

    with ModelFabric("ft2 8") as fabric:
        fabric.start("sm1", ["qsmd", ...])
        fabric.wait_until_up()
        assert fabric.breaches("qsmd") == []
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Breach(NamedTuple):
    client: str  # as "qsmd[1234]@sm1"
    rule: str
    count: int
    why: str


class ConsoleError(Exception):
    pass


def wait_for(condition, what, seconds=60):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


def fields(line):
    """The key=value fields of a console line, with numbers as numbers."""
    pairs = re.findall(r'(\w+)=("[^"]*"\S*|\S*)', line)
    return {key: int(value, 0) if re.fullmatch(r"\d+|0x[0-9a-f]+", value) else value for key, value in pairs}


class ModelFabric:
    def __init__(self, topology, *commands, build=None, seed=1):
        """`topology` is a file or a shape, `commands` run before any client, and `build` defaults to $QSM_BUILD."""
        self.build = Path(build or os.environ["QSM_BUILD"]).resolve()
        self.folder = Path(tempfile.mkdtemp(prefix="qsm-fabric-"))
        self.socket = self.folder / "socket"
        self.programs = []
        self.server = subprocess.Popen(
            [self.build / "bin/qsm-fabric", f"--seed={seed}", *(f"--command={line}" for line in commands), topology],
            env=os.environ | {"QSM_FABRIC_SOCKET": str(self.socket)},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)
        if "ready\n" not in self.server.stdout:
            self.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Ends the programs and the server. Raises if the server failed, as it does for a sanitizer's finding."""
        for program in self.programs:
            program.kill()
            program.communicate()
        self.server.communicate()
        shutil.rmtree(self.folder)
        if self.server.returncode:
            raise RuntimeError(f"qsm-fabric ended with status {self.server.returncode}")

    def environment(self, host):
        """What attaches a libibumad program to `host`."""
        sanitizer = ":".join(filter(None, [os.environ.get("ASAN_OPTIONS"), "verify_asan_link_order=0"]))
        return os.environ | {
            "LD_PRELOAD": str(self.build / "lib/libqsm-umad.so"),
            "QSM_FABRIC_SOCKET": str(self.socket),
            "SIM_HOST": host,
            "ASAN_OPTIONS": sanitizer,
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "OSM_TMP_DIR": str(self.folder),
            "OSM_CACHE_DIR": str(self.folder / f"cache-{host}"),
        }

    def start(self, host, command, **options):
        """A program that `close` ends."""
        self.programs.append(subprocess.Popen(command, env=self.environment(host), text=True, **options))
        return self.programs[-1]

    def run(self, host, command, timeout=60):
        """The finished program, with both of its outputs in `stdout`."""
        return subprocess.run(command, env=self.environment(host), cwd=self.folder, timeout=timeout, text=True,
                              errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def console(self, line):
        """Returns the lines that a command prints, once it has taken effect."""
        print(line, file=self.server.stdin, flush=True)
        lines = []
        for answer in self.server.stdout:
            if answer == "ok\n":
                return lines
            if answer.startswith("error: "):
                raise ConsoleError(answer.removeprefix("error: ").strip())
            lines.append(answer.rstrip("\n"))
        raise ConsoleError("qsm-fabric has ended")

    def breaches(self, program=""):
        """Those of the clients whose names start with `program`."""
        found = (re.fullmatch(r"breach client=(.*?) rule=(\S+) count=(\d+) why=(.*)", line)
                 for line in self.console("Breaches"))
        return [Breach(one[1], one[2], int(one[3]), one[4]) for one in found if one[1].startswith(program)]

    def port(self, node, number=1):
        return fields(self.console(f'Dump "{node}"[{number}]')[0])

    def ports(self, pattern="*"):
        return [fields(line) for line in self.console(f'Dump "{pattern}"')]

    def hosts(self, pattern="*"):
        return [fields(line) for line in self.console(f'HostStatus "{pattern}"')]

    def counters(self):
        return fields(self.console("Counters")[0])

    def writers(self):
        """Who has sent Sets or SA replies, with a new item each time that changed."""
        return [fields(line) for line in self.console("Writers")]

    def verdict(self):
        return fields(self.console("Verify")[0])

    def wait_until_up(self, seconds=60):
        """Until every live link is Active and the end ports reach each other."""
        def is_up():
            verdict = self.verdict()
            return verdict["inactive"] == 0 and verdict["unreachable"] == 0
        wait_for(is_up, "the fabric to come up", seconds)
