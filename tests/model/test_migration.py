"""The procedure of docs/migrating.md: from OpenSM to qsmd, and back."""

import re
import stat
import subprocess
import unittest

from model_fabric import wait_for
from site_case import DEFAULT, SiteCase

HOSTS = ["sm1", "h1", "h2", "h3", "sm3"]
OLD_KEY, NEW_KEY = 0x1122334455667788, 0x0BADC0FFEE0DDF00
OPTIONS = "m_key {:#x}\nm_key_protection_level 2\nlmc 1\npartition_config_file partitions.conf\nperfmgr FALSE\n"


class MigrationTest(SiteCase):
    def setUp(self):
        self.serve("ft2 4")
        self.write("opensm.conf", OPTIONS.format(OLD_KEY))
        self.write("partitions.conf", DEFAULT + f"""
            red=0x20, ipoib, mtu=5 : {self.guid("h1")}=full, {self.guid("h2")}, SELF=full ;
            blue=0x10, indx0, defmember=full : {self.guid("h2")}, {self.guid("h3")} ;
            old=0x30 : ALL_CAS ;
            video=0x50, ipoib, sl=1 :
                mgid=ff12:401b::7,sl=2
                mgid=ff15::9,scope=5,rate=7
                {self.guid("h1")}=full, {self.guid("h3")}=full ;
            """)

    def run_opensm(self, config, cache):
        (self.fabric.folder / "opensm.log").unlink(missing_ok=True)
        command = ["env", f"OSM_CACHE_DIR={cache}", "opensm", "-F", config, "-f", "opensm.log", "-d2"]
        opensm = self.fabric.start("sm1", command, cwd=self.fabric.folder, stdout=subprocess.DEVNULL)
        self.await_log("SUBNET UP", "opensm.log")
        self.assertNotIn("PARSE", self.read("opensm.log"))
        wait_for(lambda: self.read(f"{cache}/guid2mkey"), "OpenSM's cache")
        return opensm

    def tables(self, m_key):
        return {host: (self.fabric.port(host)["lid"], self.pkeys(host, m_key)) for host in HOSTS}

    def groups(self):
        records = self.output("h1", "saquery", "-g")
        return sorted(re.sub(r"Mlid\S+", "", record) for record in records.split("MCMemberRecord")[1:])

    def test_opensm_gets_back_the_fabric_as_qsmd_left_it(self):
        opensm = self.run_opensm("opensm.conf", "cache-sm1")
        before = self.tables(OLD_KEY)
        self.ctl("check", "-F", "opensm.conf")
        self.stop(opensm)

        qsmd = self.start_qsmd("-F", "opensm.conf")
        self.assertEqual(self.tables(OLD_KEY), before)

        self.ctl("partition", "add", "green=0x40,ipoib", self.guid("h1"), self.guid("h3") + "=limited")
        self.ctl("partition", "revoke", "red", self.guid("h2"))
        self.ctl("partition", "remove", "old")
        shown = self.ctl("policy", "apply", "-F", self.write("new.conf", OPTIONS.format(NEW_KEY)))
        changed, groups = self.tables(NEW_KEY), self.groups()
        self.assertEqual({0xFFFF, 0x8020, 0x8040, 0x8050}, set(changed["h1"][1]) - {0})
        self.assertEqual(len(groups), 6)

        shown += self.ctl("--json", "export", "live") + self.ctl("policy", "show") + self.ctl("policy", "diff")
        self.assertIn("is running", self.ctl("export", "--data-dir", "data", "stopped", status=1))
        self.stop(qsmd)
        self.ctl("export", "--data-dir", "data", "stopped")
        for name in ("partitions.conf", "guid2lid", "guid2mkey"):
            self.assertEqual(self.read(f"stopped/{name}"), self.read(f"live/{name}"))
        for file in (self.fabric.folder / "stopped").iterdir():
            self.assertEqual(stat.S_IMODE(file.stat().st_mode), 0o600, file)
        for key in (OLD_KEY, NEW_KEY):
            self.assertNotIn(f"{key:x}", shown + self.read("qsmd.log"))
        self.assertEqual(self.fabric.breaches("qsmd"), [])

        self.write("back.conf", self.read("opensm.conf") + self.read("stopped/opensm.conf"))
        self.run_opensm("back.conf", "stopped")
        self.assertEqual(self.tables(NEW_KEY), changed)
        self.assertEqual(self.groups(), groups)
        self.fabric.wait_until_up()

    def test_the_same_files_need_no_command_on_another_host(self):
        self.stop(self.run_opensm("opensm.conf", "cache-sm1"))
        before = self.tables(OLD_KEY)
        with open(self.fabric.folder / "qsmd.log", "a") as log:
            self.fabric.start("sm3", self.qsmd("-F", "opensm.conf"), cwd=self.fabric.folder, stderr=log)
        self.ctl("wait-up", "--timeout", "60")
        after = self.tables(OLD_KEY)
        self.assertEqual([0x8020 in after[host][1] for host in ("sm1", "sm3")], [False, True])
        self.assertEqual([after[host] for host in HOSTS[1:-1]], [before[host] for host in HOSTS[1:-1]])

    def test_other_files_change_no_key_until_they_are_trusted(self):
        self.stop(self.run_opensm("opensm.conf", "cache-sm1"))
        before = self.tables(OLD_KEY)
        flags = ["-F", "opensm.conf", "-P", self.write("example.conf", DEFAULT)]
        for start in range(2):
            with open(self.fabric.folder / "qsmd.log", "w") as log:
                qsmd = self.fabric.start("sm1", self.qsmd(*flags), cwd=self.fabric.folder, stderr=log)
            self.await_log("SUBNET UP")
            self.assertIn("recover --trust-policy", self.ctl("wait-up", "--timeout", "1", status=1))
            self.assertRegex(self.ctl("status", "--fabric", status=1), '"h3" port 1: the policy would take away')
            self.assertEqual(self.tables(OLD_KEY), before)
            if not start:
                self.stop(qsmd)
        self.ctl("recover", "--trust-policy")
        self.ctl("wait-up")
        self.assertEqual(set(self.pkeys("h3", OLD_KEY)) - {0}, {0xFFFF})

    def test_a_missing_m_key_is_not_blamed_on_the_cable(self):
        self.stop(self.run_opensm("opensm.conf", "cache-sm1"))
        self.fabric.start("sm3", self.qsmd("-F", "/dev/null"), cwd=self.fabric.folder, stderr=subprocess.DEVNULL)
        wait_for(lambda: (self.fabric.folder / "qsmd.sock").exists(), "the socket")
        note = wait_for(lambda: re.search("its .*; check .*", self.ctl("status", status=2)), "the member's note")
        self.assertIn("m_key", note[0])

    def test_observer_shares_opensms_port_and_sends_no_set(self):
        self.run_opensm("opensm.conf", "cache-sm1")
        sets = self.fabric.counters()["sets"]
        report = self.output("sm1", *self.qsmd("--observe", "--once", "-F", "opensm.conf"))
        self.assertRegex(report, r"(?s)\nlids: 0\n.*keys: 0\n.*enforcement\w*: 0\n")

        other = self.write("other.conf", DEFAULT)
        report = self.output("sm1", *self.qsmd("--observe", "-o", "-F", "opensm.conf", "-P", other, "--perfmgr", "-I"))
        self.assertRegex(report, r"(?s)keys: [1-9].*0x8020.*--perfmgr is not supported.*--inactive is not supported")
        self.assertEqual(self.fabric.counters()["sets"], sets)
        self.assertEqual(self.fabric.breaches("qsmd"), [])
        self.assertFalse((self.fabric.folder / "data").exists())


if __name__ == "__main__":
    unittest.main()
