"""A wiped parent's refill from its sibling, beside a catch-up from the child."""

from bench.client import metric_total
from bench.data import DataSet
from bench.scenarios import Figures, connect, shortened
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair, retention_days
from bench.trial import Trial


class Siblings(Gapless):
    def replace_child_with_parent(self, days: int) -> None:
        """The parent lends from now on, to an empty one that can reach no child."""
        self.link.cut()
        self.child.stop()
        self.child = self.parent
        self.link.target = self.child.address
        self.parent = self.cluster.parent(name="twin", sibling=self.link.address,
                                          retention=f"{days}d" if days else None)

    def claims_all(self, data: DataSet) -> bool:
        if not self.parent.flags.get("sibling"):
            return super().claims_all(data)
        return metric_total(self.parent.http_address,
                            "gapless_sibling_samples_total") == data.samples


def refill(_: type[Pair], trial: Trial, data: DataSet) -> Figures:
    pair = Siblings(trial)
    data = pair.start_behind(shortened(trial, data))
    from_child = connect(pair, data)
    pair.replace_child_with_parent(retention_days(data))
    figures = connect(pair, data)
    return figures | pair.check(data) | {
        "catch_up_rate": from_child["rate"], "share": figures["rate"] / from_child["rate"]}
