"""An Ethernet that can be cut, and disks that can fill, in namespaces that end with this process."""

import contextlib
import ctypes
import functools
import os
import subprocess
import unittest
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def tool(*command, script=None):
    environment = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
    subprocess.run(command, input=script, text=True, env=environment, check=True)


@functools.cache
def isolate():
    """Leaves the machine's network and mounts for good. Where that is not allowed, the test is skipped."""
    user, group = os.getuid(), os.getgid()
    try:
        check(libc.unshare(CLONE_NEWNS | CLONE_NEWNET | (CLONE_NEWUSER if user else 0)))
        if user:
            for name, text in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
                Path("/proc/self", name).write_text(text)
    except OSError as error:
        raise unittest.SkipTest(f"namespaces cannot be made here ({error.strerror}); run this as root") from None
    tool("mount", "--make-rprivate", "/")


@contextlib.contextmanager
def small_disk(folder, size):
    isolate()
    tool("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
    try:
        yield
    finally:
        tool("umount", "--lazy", folder)


class Ethernet:
    """A network namespace for each host, and one for the bridge between them."""

    def __init__(self, hosts):
        isolate()
        self.addresses = {host: f"10.0.0.{number}" for number, host in enumerate(hosts, 1)}
        self.spaces = {}
        self.home = os.open("/proc/self/ns/net", os.O_RDONLY)
        for name in (*hosts, "bridge"):
            check(libc.unshare(CLONE_NEWNET))
            self.spaces[name] = os.open("/proc/self/ns/net", os.O_RDONLY)
        script = "link add name bridge0 up type bridge\n"
        for host in hosts:
            script += f"link add name {host} up master bridge0 type veth peer name eth0 netns {self.path(host)}\n"
        with self.inside("bridge"):
            tool("ip", "-batch", "-", script=script)
        for host, address in self.addresses.items():
            with self.inside(host):
                tool("ip", "-batch", "-", script=f"address add {address}/24 dev eth0\nlink set eth0 up\n")

    def close(self):
        for descriptor in (self.home, *self.spaces.values()):
            os.close(descriptor)

    def path(self, host):
        return f"/proc/{os.getpid()}/fd/{self.spaces[host]}"

    @contextlib.contextmanager
    def inside(self, host):
        """Processes and sockets that are made in the block belong to `host`."""
        check(libc.setns(self.spaces[host], CLONE_NEWNET))
        try:
            yield
        finally:
            check(libc.setns(self.home, CLONE_NEWNET))

    def drop(self, directions):
        """Silently loses the packets of each (sender, receiver), and no others."""
        for host in self.addresses:
            rules = "".join(f"ip saddr {self.addresses[sender]} drop;" for sender, to in directions if to == host)
            chain = f"chain input {{ type filter hook input priority 0; {rules} }}"
            with self.inside(host):
                tool("nft", "-f", "-", script=f"table ip cuts\ndelete table ip cuts\ntable ip cuts {{\n{chain}\n}}\n")

    def cut_off(self, *hosts):
        self.drop([(a, b) for a in self.addresses for b in self.addresses if a != b and {a, b} & set(hosts)])

    def heal(self):
        self.drop([])
