"""OpenSM and then qsmd manage the same fabric from the same host, with the same files. The results must agree."""

import os
import random
import re
import signal
import subprocess
import unittest
from pathlib import Path

from model_case import ModelCase
from model_fabric import fields, wait_for

SAMPLES = Path(os.environ["QSM_SOURCE"]).parent / "shared/samples"
needs_samples = unittest.skipUnless(SAMPLES.is_dir(), f"there are no samples in {SAMPLES}")

HOSTS = ["sm1", "h1", "h2", "h3", "sm2", "h5", "h6", "sm3"]
SWITCHES = ["leaf0", "leaf1", "leaf2", "leaf3", "top0", "top1"]
ROOMY = [f"Limit {switch} pkey_cap=32" for switch in SWITCHES]
MIXED = ["Limit h1 vls=2", "Limit h2 vls=1", "Limit leaf1 optimized_sl2vl=0", "Limit leaf2 vls=3 enhanced_port0=1"]

QOS_OPTIONS = """qos TRUE
max_op_vls 4
qos_high_limit 6
qos_vlarb_high 0:4,1:8,9:3
qos_sl2vl 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
qos_ca_high_limit 2
qos_ca_vlarb_low 0:0,1:64,2:128,3:192,4:1,5:2,6:3,7:4,8:5
qos_ca_sl2vl 7,6,5,4,3,2,1,0,15
qos_sw0_sl2vl 1,1,2,2
qos_swe_vlarb_high 2:9
vl_stall_count 5
leaf_vl_stall_count 3
local_phy_errors_threshold 4
overrun_errors_threshold 6
force_link_speed 3
force_link_speed_ext 3
m_key_lease_period 30
"""

QOS_POLICY = """port-groups
    port-group
        name: Storage
        port-guid: {1:#x}, {2:#x}
    end-port-group
    port-group
        name: blue hosts
        partition: blue
    end-port-group
    port-group
        name: named
        port-name: h6/P1
        node-type: SWITCH
    end-port-group
end-port-groups
qos-levels
    qos-level
        name: DEFAULT
        sl: 1
    end-qos-level
    qos-level
        name: narrow
        sl: 2
        mtu-limit: 3
        rate-limit: 6
        packet-life: 9
    end-qos-level
    qos-level
        name: blue only
        sl: 0
        pkey: 0x8005
    end-qos-level
end-qos-levels
qos-ulps
    sdp, port-num 30000 : 3
    rds : 4
    any, pkey 0x5 : 5
    srp, target-port-guid {7:#x} : 6
end-qos-ulps
qos-match-rules
    qos-match-rule
        source: storage
        destination: named
        qos-level-name: narrow
    end-qos-match-rule
    qos-match-rule
        qos-class: 7-9
        destination: blue hosts
        qos-level-name: blue only
    end-qos-match-rule
end-qos-match-rules
"""
PATH_CONDITIONS = [[], ["--pkey", "0x8005"], ["--qos_class", "8"], ["--service_id", "0x17530"],
                   ["--service_id", "0x10648ca", "--pkey", "0xffff"]]


def generated_partitions(chance, guids):
    entries = ["Default=0x7fff, ipoib: ALL=%s, SELF=full;" % chance.choice(["full", "limited"])]
    for number in range(8):
        flags = chance.sample(["ipoib", f"sl={chance.randrange(8)}", "mtu=5", "rate=7", "defmember=full"], 2)
        names = chance.sample(["ALL", "ALL_CAS", "ALL_SWITCHES", "SELF"], chance.randrange(3))
        names += [chance.choice([hex, str])(guid) for guid in chance.choices(guids, k=4)]
        members = [name + chance.choice(["", "=full", "=limited", "=both"]) for name in names]
        entries.append(f"p{number}={number + 1:#x}, {', '.join(flags)}:\n  {', '.join(members)};")
    return "\n".join(entries) + "\n"


class SameAsOpenSm(ModelCase):
    def write(self, name, text):
        (self.fabric.folder / name).write_text(text)
        return self.fabric.folder / name

    def flags(self, files):
        """`files` has the text of the options (-F), the partitions (-P) and the QoS policy (-Y)."""
        texts = {"F": "", "P": "Default=0x7fff, ipoib: ALL=full;\n"} | files
        return [word for flag, text in texts.items() for word in (f"-{flag}", self.write(f"{flag}.conf", text))]

    def run_opensm(self, files):
        log = self.write("opensm.log", "")
        opensm = self.fabric.start("sm1", ["opensm", *self.flags(files), "-f", log, "-d2"], stdout=subprocess.DEVNULL)
        wait_for(lambda: "SUBNET UP" in log.read_text(), "OpenSM")
        if "max_op_vls" in files.get("F", ""):
            # Its first sweep fits the QoS tables to the VLs that a switch port has before it is configured.
            opensm.send_signal(signal.SIGHUP)
            wait_for(lambda: log.read_text().count("SUBNET UP") > 1, "OpenSM's second sweep")
        return opensm

    def run_qsmd(self, files):
        log = self.write("qsmd.log", "")
        folder = self.fabric.folder
        with log.open("a") as stderr:
            qsmd = self.fabric.start("sm1", [self.fabric.build / "bin/qsmd", *self.flags(files), "--data-dir",
                                             folder / "data", "--socket", folder / "control"], stderr=stderr)
        wait_for(lambda: "SUBNET UP" in log.read_text() or qsmd.poll() is not None, "qsmd")
        self.assertIsNone(qsmd.poll(), log.read_text())

    def assert_same(self, limits, make_files, look):
        seen = []
        for run in (self.run_opensm, self.run_qsmd):
            self.serve("ft2 4", "Timing train_us=0", *limits)
            run(make_files())
            self.fabric.wait_until_up()
            seen.append(look())
            self.assertEqual(self.fabric.breaches("qsmd"), [])
            self.doCleanups()
        self.assertTrue(seen[0])
        differences = [(name, seen[0].get(name), seen[1].get(name)) for name in seen[0] | seen[1]
                       if seen[0].get(name) != seen[1].get(name)]
        self.assertFalse(differences, "each with what OpenSM and qsmd gave")

    def guids(self):
        return [self.fabric.port(host)["guid"] for host in HOSTS]

    def ports(self):
        return {line.split()[1]: fields(line) for line in self.fabric.console('Dump "*"')}

    def keys(self):
        """The indexes of new keys are each manager's own choice, as MLIDs are."""
        return {name: (port["enforces"], sorted(re.findall(r":(0x\w+)", port["pkeys"])))
                for name, port in self.ports().items()}

    def keys_and_groups(self):
        seen = self.keys()
        for host in HOSTS:  # Each sees the groups of its own partitions.
            for record in self.output(host, "saquery", "MCMR").split("MCMember Record dump:")[1:]:
                group = dict(re.findall(r"(\w+)\.{2,}(\S+)", record))
                seen[host, group["MGID"]] = {name: value for name, value in group.items() if name != "mlid"}
        return seen

    @needs_samples
    def test_each_sample_gives_the_same_keys_and_groups(self):
        for sample in sorted((SAMPLES / "partitions").iterdir()):
            with self.subTest(sample.name):
                self.assert_same(ROOMY, lambda: {"P": sample.read_text()}, self.keys_and_groups)

    def assert_generated_same(self, seed, options, look):
        def files():
            chance = random.Random(int(os.environ.get("QSM_SEED", 1)) + seed)
            # Without QoS, OpenSM ignores sl= flags.
            return {"F": "qos TRUE\n" + options, "P": generated_partitions(chance, self.guids())}
        self.assert_same(ROOMY, files, look)

    def test_generated_files_give_the_same_keys_and_groups(self):
        for seed, options in enumerate(["", "", "part_enforce in\n", "part_enforce off\n"]):
            with self.subTest(seed=seed, options=options):
                self.assert_generated_same(seed, options, self.keys_and_groups)

    def test_generated_files_give_the_same_keys_when_both_are_allowed(self):
        """Groups are left out: with this option OpenSM hides them from a port that has only the full key."""
        for seed in range(2):
            with self.subTest(seed=seed):
                self.assert_generated_same(seed, "allow_both_pkeys TRUE\n", self.keys)

    def qos_tables(self):
        seen = {}
        for name in ["h1", "h2", "h3", "leaf1", "leaf2", "top0"]:
            lid = self.fabric.port(name, int(name in HOSTS))["lid"]
            for number in [1] if name in HOSTS else range(int(name != "leaf2"), 5):
                for table in ("sl2vl", "vlarb", "portinfo"):
                    lines = self.output("sm1", "smpquery", table, str(lid), str(number)).splitlines()[1:]
                    seen |= {(name, number, table, i): line for i, line in enumerate(lines)
                             if not line.startswith(("Lid:", "SMLid:", "LocalPort:"))}
        return seen

    def test_qos_tables_and_port_settings_are_the_same(self):
        for options in ("qos TRUE\nmax_op_vls 3\n", QOS_OPTIONS):
            with self.subTest(options):
                self.assert_same(MIXED, lambda: {"F": options}, self.qos_tables)

    def paths(self):
        names = {self.fabric.port(name, int(name in HOSTS))["lid"]: name for name in HOSTS + SWITCHES}
        seen = {}
        for conditions in PATH_CONDITIONS:
            for record in self.output("sm1", "saquery", "PR", *conditions).split("PathRecord dump:")[1:]:
                path = dict(re.findall(r"(\w+)\.{2,}(\S+)", record))
                ends = names[int(path["slid"])], names[int(path["dlid"])]
                # OpenSM takes the rate that a switch's port 0 shows, which means nothing.
                rate = path["rate"] if set(ends) <= set(HOSTS) else None
                seen[(*ends, *conditions)] = path["sl"], path["mtu"], path["pkt_life"], rate
        return seen

    def assert_same_paths(self, policy, options=""):
        def files():
            guids = self.guids()
            tenants = "Default=0x7fff: ALL=full; blue=5, sl=7, defmember=full: {1:#x}, {3:#x}, {7:#x};\n"
            return {"F": f"qos TRUE\n{options}", "P": tenants.format(*guids), "Y": policy.format(*guids)}
        self.assert_same(['Limit "*" speed=QDR'], files, self.paths)  # OpenSM's SA overlooks the faster speeds here.

    def test_a_qos_policy_gives_paths_the_same_terms(self):
        self.assert_same_paths(QOS_POLICY)

    def test_paths_whose_sl_is_dropped_are_left_out_alike(self):
        self.assert_same_paths(QOS_POLICY, "qos_ca_sl2vl 0,1,15,3,4,5,6,7\nqos_swe_sl2vl 0,1,2,15,4,5,6,7\n")

    @needs_samples
    def test_the_sample_qos_policy_gives_paths_the_same_terms(self):
        self.assert_same_paths((SAMPLES / "other/bull-qos-policy.conf").read_text())

    def test_an_observer_foresees_and_a_takeover_makes_no_change_of_lid_or_index(self):
        self.serve("ft2 4", "Timing train_us=0", *ROOMY, *MIXED)
        tenants = generated_partitions(random.Random(7), self.guids())
        files = {"F": QOS_OPTIONS, "P": tenants + f"first=0x77, indx0: {self.guids()[3]:#x}=full;\n"}
        opensm = self.run_opensm(files)
        self.fabric.wait_until_up()
        sets = self.fabric.counters()["sets"]
        report = self.output("sm1", self.fabric.build / "bin/qsmd", "--observe", "--once", *self.flags(files))
        self.assertEqual(self.fabric.counters()["sets"], sets)
        for kind in ("lids", "pkeys", "enforcement", "sls", "settings", "features"):
            self.assertIn(f"\n{kind}: 0\n", report)
        opensm.kill()
        opensm.wait()
        wait_for(lambda: not self.fabric.port("sm1")["is_sm"], "IsSM to clear")
        before = self.ports()
        self.assertTrue(before['"h3"[1]']["pkeys"].startswith("0:0x8077,"))
        self.run_qsmd(files)
        self.assertEqual({name: port | {"is_sm": 0} for name, port in self.ports().items()}, before)
        self.assertEqual(self.fabric.breaches("qsmd"), [])


if __name__ == "__main__":
    unittest.main()
