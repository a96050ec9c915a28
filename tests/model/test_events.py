"""The events, the log of commands, and the names that a site gives its nodes."""

import json
import os
import pty
import re
import subprocess
import unittest

from live_cluster import ClusterCase, generate


class Events(ClusterCase):
    has_ethernet = False

    def events(self, host, *words):
        return json.loads(self.cluster.must_ctl(host, "events", "--json", *words))["events"]

    def wait_for_event(self, host, kind, pattern):
        return self.cluster.wait(
            lambda: [each for each in self.events(host) if each["event"] == kind and re.search(pattern, each["text"])],
            f'the event "{kind}" with "{pattern}" on {host}')[-1]

    def watch(self, **settings):
        """Until every member has looked at the fabric."""
        cluster = self.bring_up(**settings)
        for host in cluster.running:
            self.wait_for_event(host, "subnet up", "")
        return cluster

    def test_a_standby_tells_what_came_and_went_and_keeps_it_over_a_restart(self):
        cluster = self.watch()
        for command, kind, pattern in (
                ('Unlink "h2"[1]', "host left", r"^h2 \(0x\w{16}\) at leaf1/1 left"),
                ('ReLink "h2"[1]', "host joined", "^h2 "),
                ('Unlink "leaf1"[3]', "link down", r"leaf1/3.* went down"),
                ("Verify", "fault", "warning: .* has vanished"),
                ('ReLink "leaf1"[3]', "link up", "leaf1/3"),
                ("Verify", "fault ended", "has vanished"),
                ('Unlink "top1"', "switch left", "^top1 ")):
            self.model.console(command)
            self.wait_for_event("sm3", kind, pattern)
        cluster.wait_for_log("sm1", 'switch left count=1 what="top1 ')
        self.assertNotIn("switch left", cluster.log_text("sm3"))
        self.assertEqual({each["event"] for each in self.events("sm3", "TOP1 (")}, {"switch left"})

        self.fabric.workspace.env["SUDO_USER"] = "alice"
        cluster.must_ctl("sm2", "partition", "add", "blue=0x10")
        self.wait_for_event("sm3", "policy changed", r"revision 2 by alice@.* add blue")
        cluster.must_ctl("sm2", "drain", "sm2")
        self.wait_for_event("sm2", "command", rf"alice@.* \(uid {os.getuid()}\) ran qsmctl drain sm2")
        cluster.wait_for_log("sm2", 'command="drain sm2"')
        self.assertEqual(re.findall(r'command received uid=\d+ by="alice@.*" command="(.*)"', cluster.log_text("sm2")),
                         ["partition add blue=0x10", "drain sm2"])

        self.wait_for_event("sm3", "fault", "top1.*switch has vanished")
        before = self.events("sm3", "top1")
        cluster.restart("sm3")
        self.wait_for_event("sm3", "member restarted", "sm3 restarted in place")
        self.wait_for_event("sm1", "member restarted", "sm3 is back")
        cluster.kill("sm2")
        self.wait_for_event("sm1", "member lost", "sm2")
        self.assertEqual(self.events("sm3", "top1"), before)
        self.assertRegex(cluster.must_ctl("sm3", "events"), r"Z  master changed +epoch 1: sm1 became master")

    def test_many_hosts_at_once_are_one_event(self):
        self.watch(topology=generate("ft2 20"))
        self.model.console('Unlink "leaf1"')
        self.wait_for_event("sm3", "host left", r"^10 hosts left: h1\d, ")
        self.assertEqual(self.events("sm3", "link down"), [])

    def test_names_from_the_configured_map_serve_in_listings_commands_and_events(self):
        cluster = self.watch(options="node_name_map_name names\n")
        self.assertIn("cannot read names", cluster.must_ctl("sm3", "nodes"))
        guid = json.loads(cluster.must_ctl("sm3", "lookup", "leaf1", "--json"))["node_guid"]
        (self.fabric.dir / "names").write_text(f'{guid} "rack 4"\n')
        self.assertRegex(cluster.must_ctl("sm3", "nodes", "rack"), r"\nrack 4 +switch")
        self.assertIn(f'{guid}/3 "leaf1" is isolated', cluster.must_ctl("sm3", "port", "isolate", "rack 4/3"))
        self.assertIn("is reached", cluster.must_ctl("sm3", "path", "h1", "rack 4"))
        self.model.console('Unlink "h2"[1]')
        self.wait_for_event("sm3", "host left", "at rack 4/1")

    def test_a_name_that_the_map_gives_twice_or_cannot_give_is_refused_with_the_cause(self):
        cluster = self.watch(options="node_name_map_name names\n")
        guids = [json.loads(cluster.must_ctl("sm3", "lookup", name, "--json"))["node_guid"]
                 for name in ("leaf0", "leaf1")]
        twice = "".join(f'{guid} "leaf3"\n' for guid in guids)
        for text, name, cause in ((twice, "leaf3/3", f'"leaf3" to 2 nodes.*{guids[0]}'),
                                  (f'{guids[0]} "rack"\nrubbish\n', "rack/3", "names:2:1: this is no GUID")):
            (self.fabric.dir / "names").write_text(text)
            for words in (["lookup"], ["port", "isolate"], ["path", "h1"]):
                answer = cluster.ctl("sm3", *words, name)
                self.assertEqual(answer.returncode, 1, words)
                self.assertRegex(answer.stderr, cause)
        self.assertIn("is reached", cluster.must_ctl("sm3", "path", "h1", "h2"))

    def test_following_repeats_nothing_when_the_member_starts_again(self):
        cluster = self.watch()
        follower = self.enterContext(subprocess.Popen(
            [cluster.bin / "qsmctl", "--socket", "sm3.sock", "--timeout", "60", "events", "--follow"],
            cwd=self.fabric.dir, stdout=subprocess.PIPE, text=True))
        self.addCleanup(follower.kill)
        lines = []

        def read_until(phrase):
            for line in follower.stdout:
                lines.append(line)
                if phrase in line:
                    return
            self.fail(lines)

        read_until("subnet up")
        cluster.kill(*cluster.running)
        cluster.start("sm3")  # Alone, it cannot tell what is committed, so its database is empty.
        read_until("(2 times)")
        cluster.start("sm1")
        cluster.start("sm2")
        read_until("epoch 2")
        self.assertEqual([sum(phrase in line for line in lines) for phrase in ("epoch 1:", "revision 1 ")], [1, 1])

    def test_a_dry_run_of_an_import_needs_no_quorum(self):
        cluster = self.bring_up()
        (self.fabric.dir / "guid2lid").write_text("0x1234567 0x300 0x300\n")
        cluster.kill("sm2", "sm3")
        cluster.wait_for_status("sm1", holdover=True)
        cluster.wait(lambda: "no quorum" in cluster.ctl("sm1", "lids", "import", "guid2lid").stderr, "a refusal")
        self.assertIn("would import 1 of 1", cluster.must_ctl("sm1", "lids", "import", "--dry-run", "guid2lid"))

    def test_a_long_wait_shows_progress_on_a_terminal(self):
        cluster = self.prepare()
        screen, terminal = pty.openpty()
        with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as errors:
            waiting = subprocess.Popen([cluster.bin / "qsmctl", "--socket", "sm1.sock", "wait-up"], stderr=errors,
                                       cwd=self.fabric.dir, env={"TERM": "xterm"}, stdout=subprocess.DEVNULL)
            self.addCleanup(waiting.kill)
            self.assertRegex(b"".join(iter(lambda: shown.read(1), b".")), rb"wait-up: waiting for \d+ s")
            cluster.start_cold()
            self.assertEqual(waiting.wait(60), 0)
            os.write(terminal, b"\0")
            self.assertTrue(b"".join(iter(lambda: shown.read(1), b"\0")).endswith(b"\r\x1b[K"))


if __name__ == "__main__":
    unittest.main()
