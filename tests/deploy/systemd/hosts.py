"""Debian hosts that boot this machine's systemd in containers, with a private Ethernet and the fabric model.

A host sees the machine's /usr and list of packages under an overlay, and has its own /etc, /var and /dev. So it starts
none of the machine's services, reaches none of its adapters, and leaves nothing behind.
"""

import os
import shutil
import subprocess
from pathlib import Path

from model_fabric import wait_for
from namespaces import tool

PATIENCE_S = 120
BORROWED = ("alternatives", "dpkg", "login.defs", "os-release", "pam.d", "security")
FOLDERS = ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/apt/sources.list.d", "var/cache/apt/archives/partial",
           "var/lib/apt/lists/partial", "var/log/apt", "var/log/journal", "root", "home")

# The container's control groups lie below this process's own, and it sees no others.
LAUNCH = """echo $$ >"$0/cgroup.procs" && exec unshare --cgroup --pid --kill-child --mount-proc sh -c '
    umount --recursive /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@"' - "$@"
"""

# What a site's network manager does: the link is up between network.target's start and its end.
NETWORK = """[Unit]
Wants=network.target
Before=network.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip link set eth0 up
ExecStop=ip link set eth0 down
"""


def own_control_group():
    mount = subprocess.check_output(["findmnt", "-fnt", "cgroup2", "-o", "TARGET"], text=True).strip()
    return Path(mount + Path("/proc/self/cgroup").read_text().split("0::")[1].strip())


class Host:
    def __init__(self, name, folder, ethernet, fabric, node):
        """`node` has its adapter. The fabric's folder must lie outside /tmp, which the unit hides."""
        self.name, self.root, self.ethernet, self.fabric = name, folder / "root", ethernet, fabric
        self.console = folder / "console"
        self.container = None
        self.group = own_control_group() / f"qsm-{os.getpid()}-{name}"
        self.variables = {"LD_PRELOAD": "/opt/libqsm-umad.so", "QSM_FABRIC_SOCKET": fabric.socket, "SIM_HOST": node}
        self.root.mkdir(parents=True)
        tool("mount", "--bind", self.root, self.root)
        self.lay_out(folder)

    def lay_out(self, folder):
        for lower in ("usr", "var/lib/dpkg"):
            upper, work = folder / "upper" / lower, folder / "work" / lower
            for path in (upper, work, self.root / lower):
                path.mkdir(parents=True)
            tool("mount", "-t", "overlay", "-o", f"lowerdir=/{lower},upperdir={upper},workdir={work}", "none",
                 self.root / lower)
        for name in FOLDERS:
            (self.root / name).mkdir(parents=True)
        for link in Path("/").iterdir():
            if link.is_symlink() and str(link.readlink()).startswith("usr/"):
                (self.root / link.name).symlink_to(link.readlink())
        tool("cp", "--archive", *(f"/etc/{name}" for name in BORROWED), self.root / "etc")
        for name in ("passwd", "group"):
            shutil.copy(f"/usr/share/base-passwd/{name}.master", self.root / "etc" / name)
        self.write("/var/lib/dpkg/statoverride", "")  # It names the machine's users.
        self.write("/etc/machine-id", os.urandom(16).hex() + "\n")
        self.write("/etc/hosts", "".join(f"{address} {name}\n" for name, address in self.ethernet.addresses.items()))
        self.write("/etc/systemd/system/ethernet.service", NETWORK)
        self.write("/etc/systemd/system/multi-user.target.d/ethernet.conf", "[Unit]\nWants=ethernet.service\n")
        self.plug_in_adapter()

    def plug_in_adapter(self):
        settings = "".join(f"Environment={name}={value}\n" for name, value in self.variables.items())
        for unit in ("qsmd", "qsmd@", "opensm", "opensm@"):
            # OpenSM's units look for the driver in /sys, where systemd does not see the model's.
            self.write(f"/etc/systemd/system/{unit}.service.d/model.conf",
                       f"[Unit]\nConditionPathExists=\n[Service]\n{settings}")

    def path(self, name):
        return self.root / name.lstrip("/")

    def write(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)

    def power_on(self):
        self.group.mkdir()
        command = ["systemd-nspawn", "--boot", "--keep-unit", "--register=no", "--link-journal=no", "--resolv-conf=off",
                   "--timezone=off", "--console=read-only", f"--directory={self.root}", f"--machine={self.name}",
                   "--network-namespace-path=/proc/self/ns/net", f"--bind={self.fabric.folder}",
                   f"--bind-ro={self.fabric.build}/lib/libqsm-umad.so:/opt/libqsm-umad.so",
                   "--capability=CAP_NET_ADMIN", "systemd.unit=multi-user.target"]
        with self.console.open("a") as console, self.ethernet.inside(self.name):
            self.container = subprocess.Popen(["setpriv", "--pdeathsig=KILL", "sh", "-c", LAUNCH, self.group, *command],
                                              stdin=subprocess.DEVNULL, stdout=console, stderr=console)

    def init(self):
        """The id that the host's first process has on this machine, or None."""
        if self.container.poll() is not None:
            raise RuntimeError(f"{self.name} has stopped: {self.console.read_text()}")
        ids = "".join(file.read_text() for file in self.group.glob("*/init.scope/cgroup.procs")).split()
        return min(map(int, ids), default=None)

    def await_unit(self, unit):
        self.pid = wait_for(self.init, f"systemd on {self.name}", PATIENCE_S)
        wait_for(lambda: self.run(f"systemctl is-active {unit}").returncode == 0, f"{unit} on {self.name}", PATIENCE_S)

    def run(self, line, given=b""):
        """A line for root's shell, with no terminal."""
        variables = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "LC_ALL": "C.UTF-8", **self.variables}
        command = ["nsenter", f"--target={self.pid}", "--mount", "--uts", "--ipc", "--net", "--pid", "env", "-i", "-C",
                   "/root", *(f"{name}={value}" for name, value in variables.items()), "bash", "-eo", "pipefail", "-c"]
        return subprocess.run([*command, line], input=given, capture_output=True, timeout=PATIENCE_S)

    def shut_down(self):
        self.run("systemctl poweroff")
        self.container.wait(PATIENCE_S)
        self.remove_group()

    def remove_group(self):
        for folder, _, _ in os.walk(self.group, topdown=False):
            os.rmdir(folder)

    def close(self):
        if self.group.exists():
            (self.group / "cgroup.kill").write_text("1")
            self.container.wait()
            wait_for(lambda: "populated 0" in (self.group / "cgroup.events").read_text(), f"the end of {self.name}")
            self.remove_group()
        tool("umount", "--recursive", "--lazy", self.root)
