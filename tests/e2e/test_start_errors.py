"""A member that cannot start says why in one line."""

import signal

from harness import SMALL_TREE, FabricTest
from managers import LoneQuorumSM, QuorumSM
from topology import generate
from waiting import PATIENCE_S, wait_for

# Members stay on the simulator even here: without it they would find the real ports of the machine.
NO_SUCH_PORT = ("-g", "0xdeadbeef")


class StartErrors(FabricTest):
    def setUp(self) -> None:
        self.start_fabric(generate(SMALL_TREE))

    def assert_refuses(self, manager: LoneQuorumSM, host: str, flags: tuple[str, ...], cause: str) -> None:
        manager.log(host).write_text("")
        manager.start(host, *flags)
        self.assertGreater(manager.running.pop(host).wait(PATIENCE_S), 0)
        lines = manager.log(host).read_text().splitlines()
        self.assertEqual(len(lines), 1, lines)
        self.assertIn(cause, lines[0])
        self.assertIn("; ", lines[0], "a remedy follows the cause")

    def test_bad_or_missing_key_file_is_refused(self) -> None:
        cluster = QuorumSM(self.fabric)
        cluster.key_file.chmod(0o600)
        cluster.key_file.write_text("not a key\n")
        self.assert_refuses(cluster, "sm1", (), cluster.key_file.name)
        cluster.key_file.unlink()
        self.assert_refuses(cluster, "sm1", (), cluster.key_file.name)

    def test_locked_data_folder_is_refused_and_its_owner_carries_on(self) -> None:
        member = LoneQuorumSM(self.fabric)
        member.start_cold()
        member.wait_up()
        member.home("sm2").symlink_to(member.home("sm1"))
        self.assert_refuses(member, "sm2", (), str(member.home("sm2")))
        self.assertEqual(member.ctl("sm1", "status").returncode, 0)

    def test_lone_member_without_a_port_is_refused(self) -> None:
        self.assert_refuses(LoneQuorumSM(self.fabric), "sm1", NO_SUCH_PORT, "deadbeef")

    def test_cluster_member_without_a_port_is_a_witness(self) -> None:
        cluster = QuorumSM(self.fabric)
        cluster.start("sm1")
        cluster.start("sm2")
        cluster.start("sm3", *NO_SUCH_PORT)
        cluster.wait_up()
        cluster.wait_for_state("sm2", "STANDBY")
        self.assertIn("witness", cluster.log("sm3").read_text())
        self.assert_takeover_keeps_all(cluster, lambda: cluster.stop("sm1", signal.SIGKILL), "sm2")
        wait_for(lambda: cluster.status("sm2")["quorum"], "a quorum that needs the witness")
        self.wait_for_one_digest(cluster)
        self.assertEqual(cluster.stop("sm3", signal.SIGTERM), 0)
