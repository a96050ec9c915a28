"""What the tests of the model share."""

import subprocess
import unittest

from model_fabric import ModelFabric


class ModelCase(unittest.TestCase):
    def serve(self, topology, *commands):
        self.fabric = ModelFabric(topology, *commands)
        self.addCleanup(self.fabric.close)
        return self.fabric

    def output(self, host, *command):
        """Of a program that must succeed."""
        result = self.fabric.run(host, command)
        self.assertEqual(result.returncode, 0, result.stdout)
        return result.stdout

    def start_opensm(self, host="sm1", *flags, options=""):
        config = self.fabric.folder / f"{host}.conf"
        config.write_text(options)
        command = ["opensm", "-F", config, "-f", self.fabric.folder / f"{host}.log", *flags]
        return self.fabric.start(host, command, stdout=subprocess.DEVNULL)

    def rules_broken(self, program=""):
        return {breach.rule for breach in self.fabric.breaches(program)}
