"""The guest's files, as an initramfs. The guest's clock would run on while it waited for a disk or a shared folder."""

import functools
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import programs

HERE = Path(__file__).resolve().parent
LINUX = programs.SOURCE / "build/linux"  # From scripts/fetch-kernel.
HELPERS = ("kill-member", "stop-member", "start-member", "pull-cable", "plug-cable", "fabric", "on")
TOOLS = ("bash", "nsenter", "ip", "ibstat", "ibaddr", "iblinkinfo", "ibnetdiscover", "ibportstate", "ibroute",
         "ibtracert", "saquery", "sminfo", "smpquery")


def bed_build() -> Path:
    """The build folder that has the bed. $QSM_BUILD names one. Without that it is built in build/."""
    if folder := os.environ.get("QSM_BUILD"):
        return Path(folder).resolve()
    programs.build(programs.SOURCE, programs.BUILD, "kernel_bed")
    return programs.BUILD


def installed(name: str) -> Path:
    if not (found := shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")):
        raise RuntimeError(f"{name} is missing; run scripts/install-packages tests")
    return Path(found)


@functools.cache
def libraries(program: Path) -> list[Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [Path(found) for found in re.findall(r"(/.*) \(0x", listing)]


class Image:
    """`product` is the folder of qsmd and qsmctl, and `build` is from bed_build()."""

    def __init__(self, product: Path, build: Path) -> None:
        self.entries: dict[PurePosixPath, tuple[int, bytes | Path]] = {}
        for folder in ("/proc", "/sys", "/dev", "/run", "/tmp"):
            self.add_folder(folder)
        self.add_link("/var/run", "/run")
        self.add_text("/etc/passwd", "root:x:0:0::/tmp:/bin/bash\n")
        self.add_text("/etc/hosts", "127.0.0.1 localhost\n")
        self.add_file("/init", HERE / "guest/init")
        for script in (HERE / "guest").iterdir():
            self.add_file(f"/bed/{script.name}", script)
        for module in (*(LINUX / "modules").iterdir(), build / "sim/kernel/module/qsm_hca.ko"):
            self.add_file(f"/lib/modules/{module.name}", module)
        self.add_commands(product, build)

    def add_commands(self, product: Path, build: Path) -> None:
        for applet in subprocess.check_output([LINUX / "busybox", "--list"], text=True).split():
            self.add_link(f"/bin/{applet}", "busybox")
        for helper in HELPERS:
            self.add_link(f"/bin/{helper}", "/bed/helper")
        own = [build / "bin" / name for name in ("qsm-bridge", "ping-host", "watch-host")]
        for program in (LINUX / "busybox", product / "qsmd", product / "qsmctl", *own, *map(installed, TOOLS)):
            self.add_program(f"/bin/{program.name}", program)
        self.add_link("/bin/sh", "bash")  # BusyBox would run its own ip, which lacks IPoIB.
        self.add_link("/usr/bin", "/bin")
        # glibc loads this by itself when a thread is cancelled.
        libc = next(library for library in libraries(installed("bash")) if library.name.startswith("libc.so"))
        self.add_file(libc.with_name("libgcc_s.so.1"), libc.with_name("libgcc_s.so.1"))

    def add(self, path: str | Path, mode: int, content: bytes | Path) -> None:
        place = PurePosixPath(os.path.normpath(path))
        for folder in reversed(place.parents[:-1]):
            self.entries.setdefault(folder, (stat.S_IFDIR | 0o755, b""))
        self.entries[place] = (mode, content)

    def has(self, path: Path) -> bool:
        return PurePosixPath(re.sub("^/usr/bin/", "/bin/", str(path))) in self.entries

    def add_folder(self, path: str | Path) -> None:
        if not self.has(Path(path)):
            self.add(path, stat.S_IFDIR | 0o755, b"")

    def add_link(self, path: str, target: str) -> None:
        self.add(path, stat.S_IFLNK | 0o777, target.encode())

    def add_text(self, path: str, text: str) -> None:
        self.add(path, stat.S_IFREG | 0o644, os.fsencode(text))

    def add_file(self, path: str | Path, source: Path) -> None:
        self.add(path, stat.S_IFREG | stat.S_IMODE(source.stat().st_mode), source)

    def add_program(self, path: str | Path, source: Path) -> None:
        self.add_file(path, source)
        for library in libraries(source):
            self.add_file(library, library)

    def write(self, archive: BinaryIO) -> None:
        """In cpio's "newc" format, which the kernel reads."""
        entries = [*self.entries.items(), ("TRAILER!!!", (0, b""))]
        for inode, (path, (mode, content)) in enumerate(entries, 1):
            name = os.fsencode(path).lstrip(b"/") + b"\0"
            data = content.read_bytes() if isinstance(content, Path) else content
            fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
            for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, data):
                archive.write(part + bytes(-len(part) % 4))
