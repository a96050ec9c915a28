"""The model with hosts that load the SA (tests/bench/commands.h), and subnet managers on it."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

from model_fabric import ModelFabric, fields, wait_for

MEMBERS = ("sm1", "sm2", "sm3")
METHODS = {"Set": 0x02, "Delete": 0x15}


class SaFabric(ModelFabric):
    def __init__(self, topology, *commands, build=None):
        build = Path(build or os.environ["QSM_BUILD"]).resolve()
        super().__init__(topology, *commands, build=build / "tests/bench")
        self.build = build
        self.partitions = self.folder / "partitions.conf"
        self.partitions.write_text("Default=0x7fff, ipoib : ALL=full;\n")

    def start_logged(self, host, command):
        with (self.folder / f"{host}.log").open("a") as log:
            return self.start(host, command, stdout=log, stderr=log)

    def log(self, host):
        return (self.folder / f"{host}.log").read_text()

    def start_opensm(self, *flags):
        return self.start_logged("sm1", ["opensm", "-F", "/dev/null", "-f", "stdout", "-d", "2", "-P", self.partitions,
                                         *flags])

    def start_qsmd(self, host="sm1", *flags):
        return self.start_logged(host, [self.build / "bin/qsmd", "-P", self.partitions, "--data-dir",
                                        self.folder / host, "--socket", self.folder / f"{host}.sock", *flags])

    def start_cluster(self):
        """The members by name. The first is the master."""
        key = self.folder / "key"
        subprocess.run([self.build / "bin/qsmctl", "keygen", key], check=True, stdout=subprocess.DEVNULL)
        with contextlib.ExitStack() as held:
            ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in MEMBERS]
        cluster = ",".join(f"{host}=127.0.0.1:{port}" for host, port in zip(MEMBERS, ports))
        return {host: self.start_qsmd(host, "--name", host, "--cluster", cluster, "--key-file", key, "-p", str(9 - i))
                for i, host in enumerate(MEMBERS)}

    def status(self, host):
        return self.run(host, [self.build / "bin/qsmctl", "--socket", self.folder / f"{host}.sock", "status"])

    def ask(self, host, method, attribute, mask, record):
        """Returns the status of the answer. `record` is in hexadecimal."""
        def answers():
            return [int(line.split()[1], 16) for line in self.console("Heard") if line.startswith("answer")]
        earlier = len(answers())
        self.console(f'Ask {host}[1] {METHODS[method]} {attribute} {mask} {record}')
        return wait_for(lambda: answers()[earlier:], "an answer")[0]

    def show(self, command):
        return fields("".join(self.console(command)))

    def wait_for_sa(self, seconds=60):
        wait_for(lambda: "SUBNET UP" in self.log("sm1"), "the subnet", seconds)
        wait_for(lambda: "ff12:401b:ffff" in self.run("h1", ["saquery", "-g"]).stdout, "the broadcast group", seconds)
