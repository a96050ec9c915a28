"""Follows docs/install.md on ibsim with the files of the package at $QSM_PACKAGE. deploy/check runs it.

Nothing is installed. A folder stands for each host, "nobody" for the package's user, and this test for a systemd
that hangs. The tests in systemd/ have the real one.
"""

import contextlib
import http.client
import os
import pwd
import re
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

import programs
from harness import SMALL_TREE, FabricTest
from managers import free_ports
from topology import generate
from waiting import wait_for

HOSTS = ("sm1", "sm2", "sm3")
PACKAGE = Path(os.environ["QSM_PACKAGE"])
IS_ROOT = os.getuid() == 0
USER = pwd.getpwnam("nobody") if IS_ROOT else pwd.getpwuid(os.getuid())
PATIENCE_S = 60


class Package(FabricTest):
    def setUp(self) -> None:
        self.dir = self.start_fabric(generate(SMALL_TREE)).dir
        self.dir.chmod(0o1777)  # ibsim's library makes a folder here for each program.
        self.root = self.dir / "package"
        subprocess.run(["dpkg-deb", "--extract", PACKAGE, self.root], check=True)
        for host in HOSTS:
            (self.dir / host / "etc").mkdir(parents=True)
        self.daemons: dict[str, subprocess.Popen[str]] = {}
        self.notices: dict[str, socket.socket] = {}

    def on(self, host: str, text: str) -> str:
        """`text` with the paths and the user that stand for the real ones."""
        text = re.sub(r"ssh (\w+) tar -C /etc", rf"tar -C {self.dir}/\1/etc", text)
        text = re.sub(r"(?<= )/(etc|var|run)\b", rf"{self.dir}/{host}/\1", text)
        text = re.sub(r"(^|(?<= ))/usr/", f"{self.root}/usr/", text)
        return text.replace("-g quorumsm", f"-g {USER.pw_gid}").replace("chown quorumsm", f"chown {USER.pw_uid}")

    def shell(self, host: str, line: str, socket_folder: str = "quorumsm") -> "subprocess.CompletedProcess[str]":
        variables = {"PATH": f"{self.root}/usr/bin:{os.defpath}"}
        variables["QSM_SOCKET"] = f"{self.dir}/{host}/run/{socket_folder}/qsmd.sock"
        if host in self.daemons:
            variables["MAINPID"] = str(self.daemons[host].pid)
        return self.fabric.workspace.run(["bash", "-o", "pipefail", "-c", self.on(host, line)], variables, PATIENCE_S)

    def must(self, host: str, line: str, socket_folder: str = "quorumsm") -> str:
        done = self.shell(host, line, socket_folder)
        self.assertEqual(done.returncode, 0, f"{line}: {done.stdout}{done.stderr}")
        return done.stdout

    def setting(self, key: str, instance: str = "") -> list[str]:
        unit = self.root / "usr/lib/systemd/system" / ("qsmd@.service" if instance else "qsmd.service")
        return re.findall(rf"^{key}=(.*)", unit.read_text().replace("%i", instance), re.MULTILINE)

    def start_unit(self, host: str, instance: str = "") -> None:
        for key, parent in (("StateDirectory", "var/lib"), ("RuntimeDirectory", "run")):
            folder = self.dir / host / parent / self.setting(key, instance)[0]
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, USER.pw_uid, USER.pw_gid)
        notices = self.notices[host] = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        notices.bind(f"\0{self.dir}/{host}")
        notices.settimeout(PATIENCE_S)

        command = [*shlex.split(self.on(host, self.setting("ExecStart", instance)[0])), "--name", host]
        if IS_ROOT:
            hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
            drop = ["setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups", "--pdeathsig=keep"]
            command = ["unshare", "--mount", "sh", "-c", hide, "-", PACKAGE.parent, programs.SOURCE, *drop, *command]
        # The pings soon fill the socket, as when systemd hangs. That must not hold up qsmd.
        variables = {**self.fabric.sim.attach(host), "NOTIFY_SOCKET": f"@{self.dir}/{host}", "WATCHDOG_USEC": "4000"}
        self.daemons[host] = self.fabric.workspace.spawn(host, command, variables)
        self.assertEqual(self.next_notice(host), b"READY=1")

    def next_notice(self, host: str) -> bytes:
        """But for the status line, which may come at any time."""
        while (notice := self.notices[host].recv(1000)).startswith(b"STATUS="):
            pass
        return notice

    def wait_until_healthy(self) -> None:
        wait_for(lambda: all(self.shell(host, "qsmctl status").returncode == 0 for host in HOSTS), "a healthy cluster")

    def master(self, asked: str) -> str:
        return str(re.findall(r'"master": ?"(\w+)"', self.shell(asked, "qsmctl status --json").stdout)[0])

    def put_in_addresses(self) -> None:
        file = self.dir / "sm1/etc/quorumsm/qsmd.conf"
        text = file.read_text()
        for host, port in zip(HOSTS, free_ports(len(HOSTS))):
            text = text.replace(f"{host}:7471", f"127.0.0.1:{port}")
        file.write_text(self.on("sm1", f"{text}member_name sm1\n"))

    def follow_manual(self) -> None:
        manual = (self.root / "usr/share/doc/quorumsm/install.md").read_text()
        for line in "".join(re.findall(r"```sh\n(.*?)```", manual.partition("## 2.")[2], re.DOTALL)).splitlines():
            line = line.removeprefix("runuser -u quorumsm -- ")
            if line == "systemctl enable --now qsmd":
                for host in HOSTS:
                    self.start_unit(host)
                continue
            if line.startswith("qsmctl check"):
                self.put_in_addresses()
            if line == "qsmctl status":
                self.wait_until_healthy()
            self.must("sm1", line)
            if copied := re.search(r"ssh (\w+)", line):
                file = self.dir / copied[1] / "etc/quorumsm/qsmd.conf"
                file.write_text(file.read_text().replace("/sm1/", f"/{copied[1]}/"))
        self.wait_until_healthy()

    def hear_watchdog(self, host: str) -> None:
        self.assertEqual([self.next_notice(host) for _ in range(2)], [b"WATCHDOG=1"] * 2)

    def test_manual_brings_up_three_members_that_restart_reload_and_hand_over(self) -> None:
        self.follow_manual()
        master = self.master("sm1")
        self.assertEqual(Path(f"/proc/{self.daemons[master].pid}").stat().st_uid, USER.pw_uid)
        self.assertRegex(self.fabric.run("h1", "sminfo").stdout, "priority 15 .*MASTER")
        self.assertIn("PathRecord", self.fabric.run("h1", "saquery", "--src-to-dst", "1:2").stdout)
        self.hear_watchdog(master)

        self.must(master, "qsmctl restart")
        self.wait_until_healthy()
        self.assertEqual((self.master("sm1"), self.daemons[master].poll()), (master, None))
        wait_for(lambda: self.next_notice(master) == b"READY=1", "readiness after the restart")
        self.hear_watchdog(master)

        reload = " && ".join(self.setting("ExecReload"))
        self.must("sm1", "echo 'blue=0x10 : ALL=full ;' >> /etc/quorumsm/partitions.conf")
        self.must("sm1", reload)
        wait_for(lambda: "blue" in self.must(master, "qsmctl partition list"), "the new partition")
        self.must("sm1", "echo nonsense >> /etc/quorumsm/partitions.conf")
        self.assertEqual(self.shell("sm1", reload).returncode, 1)

        self.must(master, f"qsmctl ok-to-stop {master}")
        self.daemons[master].terminate()
        self.assertEqual(self.daemons[master].wait(PATIENCE_S), 0)
        self.assertNotEqual(self.master(next(host for host in HOSTS if host != master)), master)

    def test_instance_has_its_own_folders_and_warns_of_data_in_memory(self) -> None:
        memory = self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm"))
        os.chmod(memory, 0o755)
        (self.dir / "sm1/var").symlink_to(memory)
        self.must("sm1", "install -D -m 644 /dev/null /etc/quorumsm/rail1.conf")
        self.start_unit("sm1", "rail1")
        self.must("sm1", "qsmctl wait-up", "quorumsm-rail1")
        self.assertRegex(self.fabric.workspace.log("sm1").read_text(), "data folder at risk .*quorumsm-rail1.* memory")

    def test_alerts_and_dashboard_use_only_metrics_that_are_served(self) -> None:
        address = f"127.0.0.1:{free_ports(1)[0]}"
        self.must("sm1", f"install -D -m 644 <(echo http {address}) /etc/quorumsm/qsmd.conf")
        self.start_unit("sm1")
        self.must("sm1", "qsmctl wait-up")
        with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE_S)) as connection:
            connection.request("GET", "/metrics")
            served = set(re.findall(r"^qsm_\w+", connection.getresponse().read().decode(), re.MULTILINE))
        for name in ("alerts.yml", "dashboard.json"):
            used = set(re.findall(r"qsm_\w+", (self.root / "usr/share/quorumsm/monitoring" / name).read_text()))
            self.assertEqual(used & served, used)

    def test_completion_offers_commands_and_their_options(self) -> None:
        def complete(*words: str) -> list[str]:
            setup = f"COMP_WORDS=({shlex.join(['qsmctl', *words])}); COMP_CWORD={len(words)}"
            script = f". /usr/share/bash-completion/completions/qsmctl; {setup}; _qsmctl qsmctl"
            return self.must("sm1", script + '; echo "${COMPREPLY[@]}"').split()

        self.assertEqual(complete("parti"), ["partition"])
        self.assertEqual(complete("--timeout", "5", "partition", "re"), ["remove", "revoke"])
        self.assertEqual(complete("failover", "--t"), ["--timeout", "--to"])
        self.assertEqual(complete("keygen", ""), [])
