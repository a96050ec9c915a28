"""The package's scripts and units, as docs/install.md describes them."""

from model_fabric import wait_for
from site_under_systemd import MEMBERS, SiteUnderSystemd, blocks

# A umad device as the kernel would show it to udev, in a /sys of this command's own.
ASK_UDEV = r"""unshare --mount env -u LD_PRELOAD SYSTEMD_DEVICE_VERIFY_SYSFS=0 sh -ec '
    mount -t tmpfs none /sys
    mkdir -p /sys/class/infiniband_mad /sys/devices/adapter/umad0
    cd /sys/devices/adapter/umad0
    ln -s ../../../class/infiniband_mad subsystem
    printf "MAJOR=231\nMINOR=0\nDEVNAME=infiniband/umad0\n" >uevent
    udevadm test $PWD'"""


class Units(SiteUnderSystemd):
    def await_line(self, name, line):
        wait_for(lambda: f'Status: "{line}"' in self.attempt(name, "systemctl status qsmd")[1], f"{name}: {line}")

    def assert_handed_over(self, master):
        other = min(set(MEMBERS) - {master})
        wait_for(lambda: self.status(other)["master"] not in (master, None), "a successor")
        self.assertIn("shut", self.status(other)["reason"])

    def test_udev_knows_the_group_as_soon_as_it_can_read_the_rule(self):
        self.must("sm1", "dpkg --unpack quorumsm_*.deb")
        said = self.must("sm1", ASK_UDEV)
        self.assertNotIn("Unknown group 'quorumsm'", said)
        group = self.must("sm1", "id -g quorumsm").strip()
        self.assertRegex(said, rf"60-quorumsm.rules:\d+ GROUP {group}\n.*60-quorumsm.rules:\d+ MODE 0660\n")

    def test_the_status_line_follows_the_master_the_quorum_and_a_stop(self):
        first = self.bring_up()
        self.assertEqual(self.must(first, "ps -o user= -C qsmd").strip(), "quorumsm")
        self.await_line(first, "This member is master. There is a quorum. The fabric is healthy.")
        self.follow(blocks("install.md", "3. Start")[-1])
        second = self.status()["master"]
        self.await_line(first, f"{second} is master. There is a quorum. The fabric is healthy.")
        for name in set(MEMBERS) - {second}:
            self.must(name, "systemctl stop qsmd")
            self.assertEqual((self.unit(name, "Result"), self.unit(name, "StatusText")), ("success", "Stopped."))
        self.await_line(second, "This member is master. There is no quorum. The fabric is healthy.")

    def test_upgrade_restart_and_crash_with_the_options_of_a_daemon(self):
        master = self.bring_up([r"printf 'daemon TRUE\nlog_file /var/log/opensm.log\n' >> /etc/quorumsm/qsmd.conf"])
        before = [self.unit(name, "MainPID") for name in MEMBERS]
        self.follow(["apt install --reinstall --yes ./quorumsm_*.deb"], MEMBERS)
        self.must("sm1", "qsmctl upgrade roll")
        pinged = self.unit(master, "WatchdogTimestampMonotonic")
        wait_for(lambda: self.unit(master, "WatchdogTimestampMonotonic") != pinged, "a ping after the restart")
        self.assertEqual(([self.unit(name, "MainPID") for name in MEMBERS], self.status()["master"]), (before, master))
        self.assertRegex(self.journal(master), "(?s)SUBNET UP.*restarting in place")

        self.must(master, "systemctl kill --signal KILL qsmd")
        wait_for(lambda: self.unit(master, "NRestarts") == "1", "a new qsmd")
        self.await_health()

    def test_a_reload_applies_an_edit_and_fails_on_a_conflict_or_a_bad_file(self):
        self.bring_up()
        file = "/etc/quorumsm/partitions.conf"
        self.must("sm1", f"echo 'blue=0x10 : {self.guid('h1')}=full ;' >> {file} && systemctl reload qsmd")
        self.assertIn("0x8010", self.fabric.port("h1")["pkeys"])

        self.must("sm2", f"qsmctl partition grant blue {self.guid('h2')}")
        before, process = self.tables(), self.unit("sm1", "MainPID")
        for edit, reason in ((f"s/{self.guid('h1')}/{self.guid('h3')}/", "blue"), ("$a nonsense", "partitions.conf:4")):
            self.must("sm1", f"sed -i '{edit}' {file}")
            seen = len(self.journal("sm1"))
            self.assertEqual(self.attempt("sm1", "systemctl reload qsmd")[0], 1)
            self.assertIn(reason, self.journal("sm1")[seen:])
            self.assertEqual((self.tables(), self.unit("sm1", "MainPID")), (before, process))

    def test_a_denied_socket_and_an_unconfirmed_recovery_are_refusals(self):
        self.bring_up()
        status, said = self.attempt("sm1", "runuser -u nobody -- qsmctl pause")
        self.assertEqual((status, self.status()["paused"]), (1, False), said)

        self.follow(["systemctl stop qsmd"], ("sm2", "sm3"))
        wait_for(lambda: not self.status()["quorum"], "the loss of the quorum")
        status, said = self.attempt("sm1", "systemd-run --wait --pipe qsmctl recover")
        self.assertEqual((status, "--force" in said, self.status()["quorum"]), (1, True, False), said)
        self.must("sm1", "systemd-run --wait --pipe qsmctl recover --force")
        wait_for(lambda: self.status()["quorum"], "a quorum of one")

    def test_a_shutdown_hands_over_before_the_network_stops_and_a_boot_does_not_wait_for_it(self):
        master = self.bring_up()
        host = self.hosts[master]
        self.must(master, f"qsmctl ok-to-stop {master}")
        host.shut_down()
        self.assert_handed_over(master)

        host.write("/etc/systemd/system/ethernet.service.d/late.conf",
                   "[Service]\nExecStartPre=sh -c 'until test -e /run/cable; do sleep 0.1; done'\n")
        host.power_on()
        host.await_unit("qsmd")
        self.assertEqual(self.unit(master, "ActiveState", "ethernet"), "activating")
        self.assertRegex(self.journal(master), "(?s)qsmd: stopped\n.*Stopping ethernet")
        self.must(master, "touch /run/cable")
        self.await_health()

    def test_a_removal_hands_over_and_a_purge_keeps_the_files(self):
        master = self.bring_up()
        self.must(master, "apt purge --yes quorumsm")
        self.assertEqual(self.attempt(master, "pgrep qsmd")[0], 1)
        self.assert_handed_over(master)
        self.must(master, "test -s /etc/quorumsm/cluster.key -a -d /var/lib/quorumsm/raft")

    def test_an_instance_has_its_own_folders_and_a_bad_option_is_not_retried(self):
        self.install(["sm1"])
        self.hosts["sm1"].write("/etc/quorumsm/rail0.conf", "lmc 9\n")
        self.hosts["sm1"].write("/etc/quorumsm/rail1.conf", "lmc 1\n")
        self.assertEqual(self.attempt("sm1", "systemctl start qsmd@rail0")[0], 1)
        self.assertEqual(self.unit("sm1", "ActiveState", "qsmd@rail0"), "failed")
        self.must("sm1", "systemctl start qsmd@rail1 && qsmctl --socket /run/quorumsm-rail1/qsmd.sock wait-up")
        self.must("sm1", "systemctl reload qsmd@rail1 && test -d /var/lib/quorumsm-rail1/raft")
