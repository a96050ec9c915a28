"""Boots Debian's kernel in QEMU, with no accelerator and no network, and runs one job there."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

from image import LINUX, Image, installed
from processes import PR_SET_PDEATHSIG, Workspace, prctl

PREFERRED_HOSTS = ("h1", "h5", "h20")  # In "ft2 8": one beside sm1, and two on leaves that have no member.
KERNEL_FLAGS = (
    "console=ttyS0 quiet panic=-1 oops=panic",
    "norandmaps nokaslr",  # QEMU would translate a program anew for each address that it is loaded at.
    "mitigations=off cryptomgr.notests init_on_alloc=0 audit=0 lsm=capability no_timer_check tsc=reliable",
)


def real_hosts(topology: str) -> list[str]:
    """Up to three beside the members. A virtual adapter has only port 1."""
    usable = re.findall(r'Hca\t\d+ "(h\d+)".*\n\[1\]', topology)
    chosen = [host for host in PREFERRED_HOSTS if host in usable]
    others = [host for host in sorted(usable, key=lambda host: -int(host[1:])) if host not in chosen]
    return (chosen + others)[:len(PREFERRED_HOSTS)]


def copy_stream(source: int, target: int) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(source, 65536):
            while data:
                data = data[os.write(target, data):]


def feed(channel: socket.socket) -> None:
    if not os.isatty(0):  # A job in the background would be stopped for reading it.
        copy_stream(0, channel.fileno())
    with contextlib.suppress(OSError):
        channel.shutdown(socket.SHUT_WR)


def drain(channel: socket.socket, target: int) -> None:
    copy_stream(channel.fileno(), target)
    with open(os.devnull, "wb") as nowhere:  # The reader has left, and the guest must not wait for it.
        copy_stream(channel.fileno(), nowhere.fileno())


class Guest:
    def __init__(self, image: Image, topology: str) -> None:
        self.image = image
        self.variables = {"QSM_HOSTS": " ".join(real_hosts(topology))}
        self.folder = Path("/tmp")  # Where the job starts.
        self.memory_mib = 512 + topology.count("Switch") * 4
        image.add_text("/bed/topology", topology)

    def write_job(self, command: list[str], has_terminal: bool) -> None:
        lines = ["set -e", *(f"export {name}={shlex.quote(value)}" for name, value in self.variables.items())]
        if has_terminal:
            columns, rows = os.get_terminal_size()
            lines += [f"stty rows {rows or 24} cols {columns or 80}",
                      f"export TERM={shlex.quote(os.environ.get('TERM', 'dumb'))}"]
            self.image.add_text("/bed/has-terminal", "")
        lines += [". /bed/site.sh", "make_hosts", f"cd {shlex.quote(str(self.folder))}"]
        self.image.add_folder(self.folder)
        self.image.add_text("/bed/job", "\n".join([*lines, f"exec nsenter -n/run/netns/h1 -F {shlex.join(command)}\n"]))

    def qemu(self, channels: dict[str, str], has_terminal: bool) -> list[str]:
        # The clock counts instructions, so a busy machine changes no verdict. It skips idle time unless somebody types.
        clock = ["-icount", f"shift=0,sleep={'on' if has_terminal else 'off'}", "-rtc", "clock=vm"]
        command = [str(installed("qemu-system-x86_64")), "-accel", "tcg", *clock, "-m", str(self.memory_mib),
                   "-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
                   "-kernel", str(LINUX / "vmlinux"), "-initrd", "initramfs", "-append", " ".join(KERNEL_FLAGS),
                   "-serial", "file:console.log", "-device", "virtio-serial,max_ports=8"]
        if has_terminal:
            command += ["-chardev", "stdio,id=terminal,signal=off", "-device", "virtconsole,chardev=terminal"]
        for name, backend in channels.items():
            command += ["-chardev", f"{backend},id={name}", "-device", f"virtserialport,chardev={name},name={name}"]
        return command

    def boot(self, workspace: Workspace, has_terminal: bool) -> None:
        pairs = {} if has_terminal else {name: socket.socketpair() for name in ("input", "output", "errors")}
        channels = {"status": "file,path=status", "kept": "file,path=kept.tar"}
        channels |= {name: f"socket,fd={theirs.fileno()}" for name, (_, theirs) in pairs.items()}
        with workspace.log("qemu").open("w") as log:
            qemu = subprocess.Popen(
                self.qemu(channels, has_terminal), cwd=workspace.dir, stderr=log,
                pass_fds=[theirs.fileno() for _, theirs in pairs.values()],
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM)),
                **({} if has_terminal else {"stdin": subprocess.DEVNULL, "stdout": log, "process_group": 0}))
        drains = []
        try:
            for name, (ours, theirs) in pairs.items():
                theirs.close()
                if name == "input":
                    threading.Thread(target=feed, args=(ours,), daemon=True).start()
                else:
                    drains.append(threading.Thread(target=drain, args=(ours, 1 + (name == "errors")), daemon=True))
                    drains[-1].start()
            qemu.wait()
        finally:
            qemu.terminate()  # It then puts the terminal back as it was.
            qemu.wait()
        for thread in drains:
            thread.join()

    def run(self, command: list[str], has_terminal: bool = False, keep_in: Path | None = None) -> int:
        """Runs it on h1, with this process's streams, and returns its status. /run/kept is copied to `keep_in`."""
        self.write_job(command, has_terminal)
        sys.stdout.flush()
        with contextlib.closing(Workspace()) as workspace:
            with (workspace.dir / "initramfs").open("wb") as archive:
                self.image.write(archive)
            self.boot(workspace, has_terminal)
            status, kept = workspace.dir / "status", workspace.dir / "kept.tar"
            if not status.exists() or not status.read_text().strip():
                raise RuntimeError(f"the guest ended before its job did\n{workspace.log_ends(60)}")
            if keep_in and kept.stat().st_size:
                with tarfile.open(kept) as logs:
                    logs.extractall(keep_in)
            return int(status.read_text())
