"""The simulators that can stand in for a fabric. The rest of the harness uses only the public methods."""

import re
import subprocess
import sys
from glob import glob

import programs
from processes import Workspace, is_running
from waiting import wait_for

sys.path.append(str(programs.SOURCE / "tests/model"))
from model_fabric import ConsoleError, ModelFabric  # noqa: E402


class Ibsim:
    """Debian's ibsim. It ends with the workspace."""

    def __init__(self, workspace: Workspace, topology: str) -> None:
        self._env = {"IBSIM_SOCKNAME": workspace.dir.name}
        self._libraries = glob("/usr/lib/*/umad2sim/libumad2sim.so")
        if not self._libraries:
            raise RuntimeError("ibsim's library is missing; run scripts/install-packages sandbox")
        (workspace.dir / "topology").write_text(f"rtguid=0x300000\n{topology}")  # Or a router's GUID is 0.
        nodes, ports = topology.count("\n\n") + 64, 4 * topology.count("\n") + 4096
        sizes = ["-N", str(nodes), "-S", str(topology.count("Switch") + 1), "-P", str(ports), "-L", "49152"]
        self._log, self._answers = workspace.log("ibsim"), workspace.dir / "console"
        self._answers.touch()
        command = ["ibsim", "-s", "-f", self._answers, *sizes, "topology"]
        self._process = workspace.spawn("ibsim", command, self._env, stdin=subprocess.PIPE)
        self._answer(0)
        self._console("#")  # The first prompt comes before its sockets exist, the second after.

    def attach(self, host: str) -> dict[str, str]:
        """The variables that put a libibumad program on the first port of `host`."""
        return {**self._env, "SIM_HOST": host, "LD_PRELOAD": " ".join(self._libraries)}

    def pull_cable(self, node: str, port: int) -> None:
        self._order(f'Unlink "{node}"[{port}]')

    def plug_cable(self, node: str, port: int) -> None:
        self._order(f'ReLink "{node}"[{port}]')

    def set_mute(self, node: str, is_mute: bool) -> None:
        """A mute node keeps its links but answers nothing."""
        self._order(f'Error "{node}" {100 * is_mute}')

    def forget_dead_programs(self) -> None:
        """A kernel does this at once. In ibsim a killed program keeps IsSM and one of only ten slots."""
        for slot, pid in re.findall(r"Client (\d+): pid (\d+)", self._console("Attached")):
            if not is_running(int(pid)):
                self._console(f"X {slot}")

    def _order(self, line: str) -> None:
        if complaint := self._console(line).strip("# \n"):
            raise RuntimeError(f"ibsim refused {line}: {complaint}")

    def _console(self, line: str) -> str:
        start = self._answers.stat().st_size
        print(line, file=self._process.stdin, flush=True)
        return self._answer(start)

    def _answer(self, start: int) -> str:
        """What the console has printed from the offset `start` up to its next prompt."""

        def prompted() -> re.Match[str] | None:
            if self._process.poll() is not None:
                raise RuntimeError(f"ibsim has ended: {self._log.read_text(errors='replace')[-300:]}")
            with open(self._answers, errors="replace") as answers:
                answers.seek(start)
                return re.fullmatch(r"(.*)sim> ", answers.read(), re.DOTALL)

        return str(wait_for(prompted, "an answer from ibsim")[1])


class Model(ModelFabric):
    """The project's own strict model. It ends with the workspace."""

    def __init__(self, workspace: Workspace, topology: str) -> None:
        (workspace.dir / "topology").write_text(topology)
        super().__init__(workspace.dir / "topology", build=programs.model())
        workspace.cleanups.callback(self.close)
        self._library = workspace.dir / "libqsm-umad.so"  # LD_PRELOAD cannot hold a space, as the build's path may.
        self._library.symlink_to(self.build / "lib" / self._library.name)

    def attach(self, host: str) -> dict[str, str]:
        whole = self.environment(host)
        needed = {name: whole[name] for name in ("QSM_FABRIC_SOCKET", "SIM_HOST", "ASAN_OPTIONS")}
        return {**needed, "LD_PRELOAD": str(self._library)}

    def pull_cable(self, node: str, port: int) -> None:
        self._order(f'Unlink "{node}"[{port}]')

    def plug_cable(self, node: str, port: int) -> None:
        self._order(f'ReLink "{node}"[{port}]')

    def set_mute(self, node: str, is_mute: bool) -> None:
        self._order(f'Mute "{node}" {"on" if is_mute else "off"}')

    def forget_dead_programs(self) -> None:
        """The model does that by itself."""

    def _order(self, line: str) -> None:
        try:
            self.console(line)
        except ConsoleError as complaint:
            raise RuntimeError(f"the model refused {line}: {complaint}") from None


SIMULATORS = {"ibsim": Ibsim, "model": Model}
