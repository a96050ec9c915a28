"""Build QuorumSM, and run three members on a simulated fabric.

With a COMMAND, run it on a host of the fabric and exit with its status. Otherwise, on a terminal, open a shell there.
Otherwise kill the master, show the takeover, and exit 0 only if everything was kept.
"""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "yardstick"))
import programs  # noqa: E402
import topology  # noqa: E402
from events import as_hosts_see  # noqa: E402
from fabric import Fabric  # noqa: E402
from kernel_session import run_on_kernel  # noqa: E402
from managers import QuorumSM  # noqa: E402
from processes import exit_on_signals, no_orphans  # noqa: E402
from session import CommandError, Session, remove_abandoned, sysfs_copies  # noqa: E402
from shapes import FAMILIES  # noqa: E402
from simulators import SIMULATORS  # noqa: E402

FABRICS = (*SIMULATORS, "kernel")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run-sandbox",
        usage=f"%(prog)s [--fabric {'|'.join(FABRICS)}] [SHAPE | FILE] [-- COMMAND...]",
        description=__doc__,
        epilog=f"A SHAPE is one word, in quotes: {topology.USAGE}",
    )
    parser.add_argument(
        "--fabric", choices=FABRICS, default="ibsim", help="the simulator; kernel is the model with real Linux hosts"
    )
    parser.add_argument(
        "shape", nargs="?", default="ft2 8", metavar="SHAPE | FILE", help='"%(default)s", or output of ibnetdiscover'
    )
    split = [*sys.argv, "--"].index("--")
    args = parser.parse_args(sys.argv[1:split])
    args.command = sys.argv[split + 1:]
    if split == len(sys.argv) - 1:
        parser.error("-- needs a command after it")
    return args


def choose_topology(word: str) -> str:
    if os.path.exists(word):
        return topology.capture(Path(word))
    if word.partition(" ")[0] not in FAMILIES:
        raise topology.TopologyError(f'"{word}" is neither a file nor a shape; a shape is {topology.USAGE}')
    return topology.generate(word)


def show_takeover(cluster: QuorumSM) -> int:
    print("\nKilling the master, sm1, while hosts hold a multicast group and a service record.\n")
    seen = dict(as_hosts_see(cluster, lambda: cluster.stop("sm1", signal.SIGKILL), 1))
    print(cluster.ctl("sm2", "status").stdout)
    print(f"Longest wait for a path: {seen['sa_silence_s']} s (simulated)")
    print(f"Forwarding table writes: {seen['lft_sets']}")
    print(f"Tables changed:          {seen['changed']}")
    print(f"Records lost:            {seen['lost']}")
    print(f"Faults:                  {seen['faults']}")
    if seen["lft_sets"] or any(seen[figure] != "none" for figure in ("changed", "lost", "faults")):
        raise RuntimeError("the takeover did not keep everything")
    print("Everything was kept.")
    return 0


def run(fabric: Fabric, command: list[str]) -> int:
    cluster = QuorumSM(fabric)
    cluster.start_cold()
    cluster.wait_up()
    cluster.wait_for_standbys()
    # A command has the standard output to itself.
    print(cluster.ctl("sm1", "status").stdout, end="", file=sys.stderr if command else sys.stdout)
    if command:
        return Session(cluster).run(command)
    if sys.stdin.isatty() and sys.stdout.isatty():
        return Session(cluster).shell()
    return show_takeover(cluster)


def main() -> int:
    args = parse_arguments()
    wiring = choose_topology(args.shape)
    if args.fabric == "kernel":
        subprocess.run([programs.SOURCE / "scripts/install-packages", "kernel"], check=True)
        return run_on_kernel(wiring, args.command)
    earlier_copies = sysfs_copies()
    try:
        with no_orphans():
            programs.product()
            with Fabric(wiring, args.fabric) as fabric:
                try:
                    return run(fabric, args.command)
                except (TimeoutError, RuntimeError, subprocess.SubprocessError):
                    print(fabric.workspace.log_ends(), file=sys.stderr)
                    raise
    finally:
        remove_abandoned(sysfs_copies() - earlier_copies)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    exit_on_signals()
    try:
        sys.exit(main())
    except (topology.TopologyError, CommandError, OSError, RuntimeError, subprocess.SubprocessError) as failure:
        print(f"run-sandbox: {failure}", file=sys.stderr)
        sys.exit({topology.TopologyError: 2, CommandError: 127}.get(type(failure), 1))
