"""The wiring of real sites comes up."""

from harness import LARGE_SAMPLES, SAMPLES, FabricTest, needs_samples


class Samples(FabricTest):
    @needs_samples
    def test_every_site_comes_up(self) -> None:
        self.assert_samples_come_up(sorted(file.name for file in SAMPLES.iterdir() if file.name not in LARGE_SAMPLES))
