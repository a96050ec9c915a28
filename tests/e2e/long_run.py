"""Fabrics that take too long for every run."""

from harness import LARGE_SAMPLES, FabricTest, needs_samples
from topology import generate


class LargeFabrics(FabricTest):
    @needs_samples
    def test_large_sites_come_up(self) -> None:
        self.assert_samples_come_up(LARGE_SAMPLES)

    def test_11664_hosts_come_up(self) -> None:
        self.assert_comes_up(generate("ft3 36"))
