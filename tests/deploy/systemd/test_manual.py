"""The ways into a packaged cluster and out of it, by docs/migrating.md and docs/upgrade.md."""

import shutil

from model_fabric import wait_for
from site_under_systemd import MEMBERS, SiteUnderSystemd, blocks

M_KEY = 0x1122334455667788


class Manual(SiteUnderSystemd):
    def run_opensm(self):
        """On sm1, by Debian's unit. h5 gets a LID and is then switched off. Returns that LID."""
        host = self.hosts["sm1"]
        host.write("/etc/default/opensm", "PORTS=ALL\n")
        host.write("/etc/opensm/opensm.conf", f"m_key {M_KEY:#x}\nm_key_protection_level 2\nlmc 1\n"
                                              "force_log_flush TRUE\n"
                                              f"guid {self.guid('sm3')}\nlog_file /var/log/opensm.log\n")
        host.write("/etc/opensm/partitions.conf", "Default=0x7fff, ipoib : ALL=limited, SELF=full ;\n"
                                                  f"blue=0x10 : {self.guid('h1')}=full, {self.guid('h2')} ;\n")
        host.write("/var/cache/opensm/guid2lid", f"{self.guid('h5')} 0x0070 0x0071\n")
        self.must("sm1", "systemctl enable --now opensm")
        self.fabric.wait_until_up()
        wait_for(lambda: self.attempt("sm1", "test -s /var/cache/opensm/guid2mkey")[0] == 0, "OpenSM's cache")
        self.must("sm1", "chmod -R go= /var/cache/opensm /etc/opensm")
        self.fabric.console('Clear "h5"[1]')
        return 0x70

    def restore(self):
        backup, prepare, start = blocks("upgrade.md", "Backup and restore")
        self.follow(backup)
        for name in MEMBERS[1:]:
            shutil.copy(self.hosts["sm1"].path("/root/quorumsm.backup"), self.hosts[name].path("/root"))
        return prepare, start

    def test_from_opensms_unit_to_a_cluster_and_back(self):
        absent_lid = self.run_opensm()
        before = self.tables()
        self.install()
        self.follow(blocks("migrating.md", "1. Check the files")[0] + blocks("migrating.md", "2. Observe")[0])
        bring_over, stop = blocks("migrating.md", "As a cluster")
        self.configure(bring_over)
        self.follow(stop)
        wait_for(lambda: self.attempt("sm1", "pgrep opensm")[0] == 1, "OpenSM's end")
        self.start()
        self.assertEqual(self.tables(), before)
        self.assertEqual((self.status()["master"], self.status()["epoch"]), ("sm3", 1))
        self.fabric.console('ReLink "h5"[1]')
        self.fabric.wait_until_up()
        self.assertEqual(self.fabric.port("h5")["lid"], absent_lid)

        self.must("sm1", f"qsmctl partition add red=0x20 {self.guid('h3')}")
        before = self.tables()
        (export, _), back = blocks("migrating.md", "4. Go back")
        self.must("sm1", export)
        self.assertIn(f"m_key {M_KEY:#x}\n", self.must("sm1", "cat back/opensm.conf"))
        master = self.status()["master"]
        self.follow(["systemctl disable --now qsmd", "mv /var/lib/quorumsm /root"], sorted(MEMBERS, key=master.__eq__))
        self.must("sm1", "rm -f /var/log/opensm.log; " + "; ".join(back) + " --daemon")
        wait_for(lambda: self.attempt("sm1", "grep 'SUBNET UP' /var/log/opensm.log")[0] == 0, "OpenSM's sweep")
        self.assertEqual(self.tables(), before)

    def test_from_one_process_to_a_cluster(self):
        self.run_opensm()
        self.install()
        bring_over, stop = blocks("migrating.md", "As a cluster")
        self.follow(stop)
        run, wait = blocks("migrating.md", "As one process")[0]
        self.follow([f"{run} --daemon --pidfile /root/pid", wait, f"qsmctl partition add red=0x20 {self.guid('h3')}"])
        before = self.tables()
        self.configure(bring_over)
        prepare, _ = self.restore()
        self.must("sm1", "pid=$(cat pid); kill $pid; tail --pid $pid -f /dev/null")
        self.follow(prepare, MEMBERS)
        self.start()
        self.assertEqual(self.tables(), before)
        self.assertIn("red", self.must("sm1", "qsmctl partition list"))

    def test_restore(self):
        self.bring_up()
        self.must("sm1", f"qsmctl partition add blue=0x10 {self.guid('h1')}")
        before = self.tables()
        prepare, start = self.restore()
        self.must("sm1", "qsmctl partition remove blue")
        self.follow(prepare, MEMBERS[:2])
        # As where the folder is a disk of its own, which can only be emptied.
        self.follow([prepare[0], "rm -r /var/lib/quorumsm/*", prepare[-1]], MEMBERS[2:])
        self.follow(start, MEMBERS)
        self.must("sm1", "qsmctl wait-up")
        self.await_health()
        self.assertEqual(self.tables(), before)
