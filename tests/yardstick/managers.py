"""The subnet managers that the harness can run on a fabric."""

import contextlib
import functools
import json
import os
import signal
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import programs
from fabric import Fabric
from processes import process_stat
from tally import Tally
from topology import MEMBERS
from waiting import PATIENCE_S, wait_for

DEFAULT_PARTITION = "Default=0x7fff, ipoib : ALL=full ;\n"


class Manager:
    """Up to three instances of one subnet manager, on the hosts sm1, sm2 and sm3."""

    program = ""

    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self.priorities = dict(zip(MEMBERS, (14, 10, 6)))
        self.running: dict[str, subprocess.Popen[str]] = {}
        self.tally = Tally(fabric.dir / f"{self.program}.tally")
        self.partitions = fabric.dir / f"{self.program}-partitions.conf"
        self.partitions.write_text(DEFAULT_PARTITION)

    def command(self, host: str) -> list[str]:
        raise NotImplementedError

    def start_cold(self) -> None:
        """Starts what it takes to bring the fabric up."""
        self.start("sm1")

    def apply_partitions(self) -> None:
        raise NotImplementedError

    def restart(self, host: str) -> None:
        """What an operator does to run a newly installed build."""
        self.stop(host, signal.SIGTERM)
        self.start(host)

    def home(self, host: str) -> Path:
        return self.fabric.dir / f"{self.program}-{host}"

    def log(self, host: str) -> Path:
        return self.fabric.workspace.log(self.home(host).name)

    def environment(self, host: str) -> dict[str, str]:
        return self.tally.counting(self.fabric.sim.attach(host))

    def start(self, host: str, *flags: str) -> None:
        self.home(host).mkdir(exist_ok=True)
        self.fabric.sim.forget_dead_programs()
        command = [*self.command(host), *flags]
        self.running[host] = self.fabric.workspace.spawn(self.home(host).name, command, self.environment(host))

    def stop(self, host: str, how: signal.Signals) -> int:
        """Returns the exit status."""
        self.running[host].send_signal(how)
        return self.running.pop(host).wait(120)

    def require_running(self) -> None:
        for host, process in self.running.items():
            if process.poll() is not None:
                raise RuntimeError(f"{self.program} on {host} has ended with status {process.returncode}")

    def wait_for_state(self, host: str, *states: str) -> None:
        def has_state() -> bool:
            self.require_running()
            return self.fabric.sm_state(host) in states

        wait_for(has_state, f"{self.program} on {host} in the state {' or '.join(states)}")

    def wait_for_standbys(self, master: str = "sm1") -> None:
        for host in self.running:
            self.wait_for_state(host, "MASTER" if host == master else "STANDBY")

    def cpu_seconds(self, host: str) -> float:
        fields = process_stat(self.running[host].pid)
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self, host: str) -> int:
        status = Path(f"/proc/{self.running[host].pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024


class OpenSM(Manager):
    program = "opensm"
    TUNED = (
        "routing_engine ftree,updn\nuse_ucast_cache TRUE\nmax_wire_smps 32\nmax_wire_smps2 32\n"
        "sminfo_polling_timeout 200\npolling_retry_number 2\n"
    )

    def __init__(self, fabric: Fabric, options: str = "") -> None:
        super().__init__(fabric)
        (fabric.dir / "opensm.conf").write_text(options)

    def command(self, host: str) -> list[str]:
        files = ["-F", "opensm.conf", "-P", str(self.partitions), "-f", str(self.home(host) / "opensm.log")]
        return ["opensm", "-p", str(self.priorities[host]), *files]

    def environment(self, host: str) -> dict[str, str]:
        home = str(self.home(host))
        return {**super().environment(host), "OSM_CACHE_DIR": home, "OSM_TMP_DIR": home}

    def apply_partitions(self) -> None:
        self.running["sm1"].send_signal(signal.SIGHUP)


class LoneQuorumSM(Manager):
    """qsmd with no cluster, told only where to keep its files."""

    program = "qsmd"

    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self.bin = programs.product()

    def socket(self, host: str) -> str:
        return f"{host}.sock"  # Relative to the workspace, since a socket's path is short.

    def command(self, host: str) -> list[str]:
        return [str(self.bin / "qsmd"), "--data-dir", str(self.home(host)), "--socket", self.socket(host)]

    def ctl(self, host: str, *words: object) -> "subprocess.CompletedProcess[str]":
        command = [self.bin / "qsmctl", "--socket", self.socket(host), *map(str, words)]
        return self.fabric.workspace.run(command, {}, PATIENCE_S)

    def must_ctl(self, host: str, *words: object) -> str:
        done = self.ctl(host, *words)
        if done.returncode:
            raise RuntimeError(f"qsmctl {words} on {host}: status {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    def status(self, host: str) -> dict[str, Any]:
        """Empty if the member does not answer."""
        done = self.ctl(host, "status", "--json")
        return dict(json.loads(done.stdout)) if done.returncode in (0, 1, 2) and done.stdout else {}

    def wait_up(self, host: str = "sm1") -> None:
        def is_up() -> bool:
            self.require_running()
            return self.ctl(host, "wait-up", "--timeout", 2).returncode == 0

        wait_for(is_up, f"the subnet to be up, as {host} sees it")

    def apply_partitions(self) -> None:
        self.must_ctl("sm1", "partition", "apply", self.partitions)


class QuorumSM(LoneQuorumSM):
    """A cluster of three qsmd with their defaults."""

    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self.cluster = ",".join(f"{host}=127.0.0.1:{port}" for host, port in zip(MEMBERS, free_ports(len(MEMBERS))))
        self.key_file = fabric.dir / "cluster.key"
        self.must_ctl("sm1", "keygen", self.key_file)

    def command(self, host: str) -> list[str]:
        identity = ["--name", host, "--cluster", self.cluster, "--key-file", str(self.key_file)]
        return [*super().command(host), "-p", str(self.priorities[host]), "-P", str(self.partitions), *identity]

    def start_cold(self) -> None:
        for host in MEMBERS:
            self.start(host)

    def restart(self, host: str) -> None:
        self.must_ctl(host, "restart")


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


MANAGERS: dict[str, Callable[[Fabric], Manager]] = {
    "opensm": OpenSM,
    "opensm-tuned": functools.partial(OpenSM, options=OpenSM.TUNED),
    **{
        f"opensm-{engine}": functools.partial(
            OpenSM, options=OpenSM.TUNED.replace("ftree,updn", engine) + "nue_max_num_vls 1\n"
        )
        for engine in ("minhop", "updn", "dfsssp", "nue")
    },
    "qsm": QuorumSM,
}
