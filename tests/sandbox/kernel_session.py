"""The sandbox on a real kernel. All of it runs in the guest: tests/kernel/guest/sandbox is the other half."""

import os
import re
import sys
from pathlib import Path

import programs

sys.path.append(str(programs.SOURCE / "tests/kernel"))
from guest import Guest  # noqa: E402
from image import Image, bed_build  # noqa: E402


def a_cable(topology: str) -> str:
    """For the shell's hints: one between two switches, or else that of h1."""
    switches = re.findall(r'Switch\t\d+ "(\S+)".*\n((?:\[.*\n)+)', topology)
    names = {name for name, _ in switches}
    cables = (f"{name} {port}" for name, ports in switches
              for port, peer in re.findall(r'\[(\d+)\]\t"(\S+)"', ports) if peer in names)
    return next(cables, "h1 1")


def bring_files(guest: Guest, command: list[str]) -> None:
    """The guest has no other file of this machine, so those that the command names are copied to the same place."""
    guest.folder = Path.cwd()
    for path in (Path(os.path.abspath(word)) for word in command if os.path.isfile(word)):
        if not guest.image.has(path):
            guest.image.add_program(path, path)


def run_on_kernel(topology: str, command: list[str]) -> int:
    build = bed_build()
    guest = Guest(Image(programs.product(), build), topology)
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    print("Booting Linux in QEMU.", file=sys.stderr)
    if command:
        bring_files(guest, command)
        return guest.run(["/bed/sandbox", "command", *command], has_terminal)
    return guest.run(["/bed/sandbox", *(["shell", a_cable(topology)] if has_terminal else ["demonstration"])],
                     has_terminal)
