"""Runs a shell or a command on a host of the sandbox, and carries out the helper commands that it calls."""

import contextlib
import json
import re
import select
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from managers import QuorumSM
from processes import is_running
from topology import HOST, MEMBERS

HELPERS = {
    "kill-member": "NAME",
    "stop-member": "NAME",
    "start-member": "NAME",
    "pull-cable": "NODE PORT",
    "plug-cable": "NODE PORT",
}
TICK_S = 0.25


class Session:
    def __init__(self, cluster: QuorumSM) -> None:
        self.cluster, self.fabric = cluster, cluster.fabric
        self.control_socket = self.fabric.dir / "qsm.sock"
        tools = self.fabric.dir / "bin"
        tools.mkdir()
        for name in HELPERS:
            (tools / name).symlink_to(Path(__file__).resolve().with_name("helper"))
        (tools / "qsmctl").symlink_to(cluster.bin / "qsmctl")
        (tools / "fabprobe").symlink_to(self.fabric.fabprobe)
        self.env = {
            **self.fabric.workspace.env,
            **self.fabric.sim.attach(HOST),
            "PATH": f"{tools}:{self.fabric.workspace.env['PATH']}",
            "QSM_SANDBOX": str(self.fabric.dir),
            "QSM_SOCKET": str(self.control_socket),
        }

    def shell(self) -> int:
        cable = "{} {}".format(*self.fabric.uplink() or (self.fabric.far_host(), 1))
        hints = {
            "qsmctl status": "the cluster, as a running member sees it",
            "sminfo, iblinkinfo, ibroute LID": "the fabric, as this host sees it",
            "kill-member sm1": "SIGKILL for a member; stop-member sends SIGTERM",
            "start-member sm1": "start it again",
            f"pull-cable {cable}": "take a link down",
            f"plug-cable {cable}": "put it back",
            "tail $QSM_SANDBOX/qsmd-*.log": "the members' logs",
            "exit": "end the sandbox",
        }
        print(f"\nThis shell is on the host {HOST}. Try:", *(f"  {a:34}{b}" for a, b in hints.items()), sep="\n")
        startup = self.fabric.dir / "bashrc"
        startup.write_text(f"PS1='sandbox {HOST}\\$ '\nunset HISTFILE\n")
        return self.run(["bash", "--rcfile", str(startup), "-i"])

    def run(self, command: list[str]) -> int:
        """Returns the exit status as a shell would."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(str(self.fabric.dir / "helpers.sock"))
            listener.listen()
            self.tidy()
            try:
                process = subprocess.Popen(command, env=self.env)
            except OSError as error:
                raise CommandError(f"{command[0]}: {error.strerror}") from None
            while process.poll() is None:
                if select.select([listener], [], [], TICK_S)[0]:
                    with listener.accept()[0] as caller, contextlib.suppress(OSError, ValueError):
                        caller.settimeout(5)
                        caller.send(json.dumps(self.answer(*json.loads(caller.recv(65536)))).encode())
                self.tidy()
        return process.returncode if process.returncode >= 0 else 128 - process.returncode

    def tidy(self) -> None:
        """Notices what has ended, by a helper or otherwise, and keeps $QSM_SOCKET pointing at a running member."""
        running = self.cluster.running
        for host in [host for host in running if running[host].poll() is not None]:
            del running[host]
        if running:
            link = self.control_socket.with_suffix(".new")
            link.symlink_to(self.cluster.socket(next(iter(running))))  # The one that has run longest.
            link.replace(self.control_socket)
        self.fabric.sim.forget_dead_programs()

    def answer(self, name: str, *words: str) -> tuple[bool, str]:
        try:
            if len(words) != len(HELPERS[name].split()):
                raise RuntimeError(f"usage: {name} {HELPERS[name]}")
            message = self.change_cable(name, *words) if name.endswith("cable") else self.change_member(name, *words)
            self.tidy()
        except (RuntimeError, subprocess.SubprocessError) as error:
            return False, str(error)
        return True, message

    def change_cable(self, name: str, node: str, port: str) -> str:
        ports = re.search(rf'^\w+\t\d+ "{re.escape(node)}".*\n((?:\[.*\n)*)', self.fabric.topology, re.MULTILINE)
        if not ports or port not in re.findall(r"^\[(\d+)\]", ports[1], re.MULTILINE):
            raise RuntimeError(f"{node} has no cable on port {port}; $QSM_SANDBOX/topology lists the cables")
        if name == "pull-cable":
            self.fabric.sim.pull_cable(node, int(port))
            return f"Pulled the cable from port {port} of {node}."
        self.fabric.sim.plug_cable(node, int(port))
        return f"Plugged the cable into port {port} of {node}."

    def change_member(self, name: str, host: str) -> str:
        if host not in MEMBERS:
            raise RuntimeError(f"{host} is not a member; use one of {', '.join(MEMBERS)}")
        if name == "start-member":
            if host in self.cluster.running:
                raise RuntimeError(f"{host} is running already")
            self.cluster.start(host)
            return f"Started {host}."
        if host not in self.cluster.running:
            raise RuntimeError(f"{host} is not running; start-member {host} starts it")
        how = signal.SIGKILL if name == "kill-member" else signal.SIGTERM
        self.cluster.stop(host, how)
        return f"Ended {host} with {how.name}."


class CommandError(Exception):
    """The command could not be started."""


def sysfs_copies() -> set[Path]:
    """ibsim's library keeps a made-up sysfs in the current folder, and a killed program leaves its copy behind."""
    return {found.parents[2] for found in Path.cwd().glob("sys-[0-9]*/sys/class/infiniband_mad")}


def remove_abandoned(copies: set[Path]) -> None:
    for copy in copies:
        pid = copy.name.removeprefix("sys-")
        if pid.isdigit() and not is_running(int(pid)):
            shutil.rmtree(copy, ignore_errors=True)
