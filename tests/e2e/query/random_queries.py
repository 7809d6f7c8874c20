"""Seeded queries over the awkward data, from a typed grammar of the PromQL of Prometheus 3.5.

The engine follows 3.14. What is newer than 3.5 is left to the scripts of tests/unit/promql:
first_over_time, calculated durations, and the operators </ and >/.
"""

import random
from dataclasses import dataclass, replace

from harness.timing import MINUTE, SECOND

from .awkward_data import END, START

TARGET = frozenset({"child", "instance", "job", "zone"})
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]


@dataclass(frozen=True)
class Term:
    """An expression, and what is known of its values."""

    text: str
    labels: frozenset = frozenset()
    # Whether both engines must get the same bits. Others may differ by rounding, as the order of a
    # sum is open, and as Go has its own logarithm. So nothing that jumps or cancels is applied to
    # them, such as floor, == or a standard deviation.
    is_exact: bool = True
    is_distinct: bool = False  # No two series have the same value, so topk has no tie to break.


def call(name, *arguments):
    return f"{name}({', '.join(getattr(one, 'text', one) for one in arguments)})"


def merged(term):
    """A union may have series that differ only in name, and never meet. Prometheus refuses to drop
    those names in a function of a range, and before 3.9 in a negation or beneath a new label."""
    return replace(term, text=f"({term.text} * 1)") if " or " in term.text else term


FLOATS = [
    Term("requests_total", TARGET, is_distinct=True), Term("temperature", TARGET, is_distinct=True),
    Term("queue_length", TARGET), Term("special", TARGET),
    Term("backup_size", TARGET, is_distinct=True),
    Term("pod_memory", TARGET | {"pod"}, is_distinct=True)]
BUCKETS = Term("latency_bucket", TARGET | {"le"})
COUNTING_HISTOGRAMS = [Term("rpc_seconds", TARGET), Term("custom_seconds", TARGET)]
GAUGE_HISTOGRAMS = Term("offsets", TARGET)
TURNING = Term("turning_total", TARGET)

MATCHERS = ['job="web"', 'instance!="b"', 'child=~"e.*|north"', 'zone=""', 'zone=~"z.rich"',
            'instance!~"[ab]"', "child='west'", 'pod!="p1"', '"job"=~`(?i)WEB|db`', 'zone=~".*"']
SMOOTH = ["abs", "sqrt", "atan", "asinh", "tanh", "deg", "rad"]
STEEP = ["exp", "ln", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "acosh",
         "atanh"]
JUMPING = ["ceil", "floor", "round", "sgn"]
DATES = ["minute", "hour", "day_of_week", "day_of_month", "day_of_year", "days_in_month", "month",
         "year"]
FAULTY = ["{} +", "sum({}, 1)", "rate({})", "{} and 1", "({})[5m]", "1 < 2 + {} < bool", "nope({})",
          "{} + on (job) group_left (job) special", "abs({}) offset 1m", "topk({})", "{}{{",
          "{} or on (job) group_left special", '{} + {{job=~".*"}}', '{} + special{{a=~"("}}',
          'label_replace({}, "a", "b", "c", "(")', "{} + bool 1", "clamp({}, 1)", "({})[0s:1m]",
          '{} * {{instance="a"}}', "{} / on () temperature", 'count_values("", {})']


class Grammar:
    def __init__(self, seed):
        self.rolls = random.Random(seed)
        self.pick = self.rolls.choice

    def sometimes(self, chance):
        return self.rolls.random() < chance

    def one_of(self, weights, *arguments):
        return self.rolls.choices(list(weights), list(weights.values()))[0](*arguments)

    def time(self):
        """In seconds. Most are on the grid of some series."""
        grid = self.pick([1, SECOND, 15 * SECOND, MINUTE])
        return self.rolls.randrange(START + 2 * MINUTE, END + 2 * MINUTE, grid) / SECOND

    def request(self):
        """The route and its parameters."""
        depth = self.rolls.randint(1, 4)
        is_instant = self.sometimes(0.5)
        query = self.one_of({self.floats: 24, self.histograms: 6, self.scalar: 1, self.mixed: 3,
                             self.faulty: 1, self.only_instant: 3 * is_instant}, depth).text
        parameters = {"query": query}
        if self.sometimes(0.1):
            parameters["lookback_delta"] = self.pick(["20s", "1m", "11m"])
        if is_instant:
            return "query", {**parameters, "time": self.time()}
        start, step = self.time(), self.pick([0.25, 5, 15, 37.5, 60, 300, 421, 2400])
        end = round(start + step * self.rolls.uniform(0, 25), 3)
        return "query_range", {**parameters, "start": start, "end": end, "step": step}

    def faulty(self, depth):
        return Term(self.pick(FAULTY).format(self.floats(depth - 1).text))

    def only_instant(self, depth):
        vector = self.floats(depth - 1)
        metric = self.pick([*FLOATS, *COUNTING_HISTOGRAMS, GAUGE_HISTOGRAMS, TURNING])
        order = self.pick(["sort", "sort_desc"])
        return self.pick([self.range_of(metric), self.subquery(vector),
                          self.subquery(self.histograms(depth - 1)), Term(r"'a\tb\u00e9'"),
                          Term(call(order, vector)), Term(call(order, self.instant_of(FLOATS[1])))])

    # Selectors

    def duration(self):
        """The longest has whole blocks in it."""
        return self.pick(["15s", "45s", "1m", "90", "2m30s", "5m", "5m1ms", "17m", "1h", "3h"])

    def modifiers(self):
        parts = []
        if self.sometimes(0.15):
            parts.append(f" offset {self.pick(['', '', '-'])}{self.pick(['1ms', '30', '7m'])}")
        if self.sometimes(0.1):
            parts.append(f" @ {self.pick(['start()', 'end()', self.time()])}")
        self.rolls.shuffle(parts)
        return "".join(parts)

    def selector(self, metric):
        matchers = self.rolls.sample(MATCHERS, self.pick([0, 0, 0, 0, 1, 1]))
        if self.sometimes(0.1):
            name = self.pick(['"{}"', '__name__="{}"', '__name__=~"{}|x"']).format(metric.text)
            return f"{{{', '.join([name, *matchers])}}}"
        return metric.text + (f"{{{matchers[0]}}}" if matchers else "")

    def instant_of(self, metric):
        return replace(metric, text=self.selector(metric) + self.modifiers())

    def range_of(self, metric):
        return replace(metric, text=f"{self.selector(metric)}[{self.duration()}]{self.modifiers()}")

    def subquery(self, inner):
        span = self.pick(["2m:10s", "5m:", "5m:47s", "10m:1m", "30m:7m", "90s:1m"])
        # Prometheus misplaces an inner @ if modifiers bring the first step to the query's start.
        modifiers = self.pick(["", " offset 1m"]) if "@" in inner.text else self.modifiers()
        return replace(inner, text=f"({merged(inner).text})[{span}]{modifiers}")

    # Scalars

    def number(self):
        if self.sometimes(0.06):
            return self.pick(["NaN", "Inf", "-Inf", "0"])
        return self.pick(["1", "2", "3", "0.5", "-1.5", "1e1", "0x10", "1m"])

    def scalar(self, depth):
        if depth <= 0 or self.sometimes(0.4):
            return Term(self.pick([*(f"({self.number()})" for _ in range(6)), "pi()",
                                   "(time() % 7)"]))
        if self.sometimes(0.5):
            inner = self.floats(depth - 1)
            text = self.pick([call("max", inner)] * 4 + [inner.text])
            return Term(call("scalar", text), is_exact=inner.is_exact)
        operator = self.pick([*"+-*/%", *(f"{one} bool" for one in COMPARISONS)])
        left, right = (self.exact(self.scalar, depth - 1) for _ in range(2))
        return Term(f"({left.text} {operator} {right.text})")

    def share(self):
        """No quantile of these falls on the edge of a bucket, next to which may be a gap."""
        return self.pick(["0.1371", "0.5113", "0.9037", "0.99173", "(time() % 3 / 3.1 + 0.0137)",
                          self.pick(["-0.5", "1.5", "NaN"])])

    # Vectors of floats

    def exact(self, make, depth):
        while not (term := make(depth)).is_exact:
            pass
        return term

    def floats(self, depth):
        if depth <= 0:
            return self.instant_of(self.pick(FLOATS))
        return self.one_of({
            self.over_time: 10, self.rate: 6, self.aggregation: 8, self.ranking: 3,
            self.function: 6, self.with_scalar: 5, self.with_vector: 7, self.set_operation: 3,
            self.relabelled: 2, self.of_time: 2, self.absence: 1, self.of_histograms: 6,
            self.of_buckets: 2}, depth - 1)

    def float_range(self, depth):
        if depth > 0 and self.sometimes(0.4):
            return self.subquery(self.floats(depth))
        return self.range_of(self.pick(FLOATS))

    def over_time(self, depth):
        name = self.pick(["min", "max", "last", "count", "present", "sum", "avg", "stddev",
                          "stdvar", "quantile"])
        picks = name in ("min", "max", "last")
        counts = name in ("count", "present")
        inner = self.float_range(depth) if picks or counts else self.exact(self.float_range, depth)
        text = call(f"{name}_over_time", *[self.share()] * (name == "quantile"), inner)
        return Term(text, inner.labels, counts or (picks and inner.is_exact),
                    picks and inner.is_distinct)

    def rate(self, depth):
        name = self.pick(["rate", "rate", "increase", "delta", "irate", "idelta", "deriv",
                          "predict_linear", "changes", "resets"])
        inner = self.exact(self.float_range, depth)
        if name in ("rate", "increase") and self.sometimes(0.5):
            return Term(call(name, self.range_of(FLOATS[0])), TARGET, False, True)
        ahead = [self.exact(self.scalar, 0)] * (name == "predict_linear")
        return Term(call(name, inner, *ahead), inner.labels,
                    name in ("changes", "resets", "idelta"))

    def aggregate(self, name, inner, *parameter, keeping=frozenset()):
        """The text, and the labels of the groups."""
        if "@" in inner.text:
            # Prometheus would then take a parameter that changes from the first step alone.
            parameter = [one.replace("time()", "1") for one in parameter]
        named = set(self.rolls.sample(sorted(TARGET | {"pod"}), self.rolls.randint(0, 3)))
        word = self.pick(["by", "by", "without", ""])
        named = named | keeping if word != "without" else named
        labels = inner.labels - named if word == "without" else inner.labels & named
        if not word and not keeping:
            return call(name, *parameter, inner), frozenset()
        clause = f"{word or 'by'} ({', '.join(sorted(named))})"
        operands = call("", *parameter, inner)
        return self.pick([f"{name} {clause} {operands}", f"{name}{operands} {clause}"]), labels

    def aggregation(self, depth):
        name = self.pick(["sum", "sum", "avg", "min", "max", "count", "group", "stddev", "stdvar",
                          "quantile", "count_values"])
        needs_exact = name in ("stddev", "stdvar", "count_values")
        inner = self.exact(self.floats, depth) if needs_exact else self.floats(depth)
        if name == "count_values":
            text, labels = self.aggregate(name, inner, '"value"')
            return Term(text, labels | {"value"})
        text, labels = self.aggregate(name, inner, *[self.share()] * (name == "quantile"))
        picks = name in ("min", "max")
        return Term(text, labels, name in ("count", "group") or (picks and inner.is_exact),
                    picks and inner.is_distinct)

    def ranking(self, depth):
        inner = self.floats(depth)
        # NaN is an error since 3.6.
        size = self.pick(["1", "2", "3", "2.9", "100", "(time() % 4)"])
        text, _ = self.aggregate(self.pick(["topk", "bottomk"]), inner, size)
        if inner.is_distinct:
            return replace(inner, text=text)
        # Which of equal series is taken is open, but not how many, nor their values.
        return Term(call(self.pick(["min", "max", "count"]), text), is_exact=inner.is_exact)

    def function(self, depth):
        name = self.pick([*SMOOTH, *STEEP, *JUMPING, "round", "clamp", "clamp_min", "clamp_max",
                          "-", "+"])
        needs_exact = name in STEEP + JUMPING
        inner = self.exact(self.floats, depth) if needs_exact else self.floats(depth)
        inner = merged(inner) if name == "-" else inner
        if name in ("exp", "sinh", "cosh"):
            # Go's overflow a little before the largest double.
            inner = replace(inner, text=call("clamp", inner, "-700", "700"))
        limits = {"clamp": ["-2", self.scalar(0)], "clamp_min": [self.scalar(0)],
                  "clamp_max": [self.scalar(0)], "round": [self.number()] * self.sometimes(0.6)}
        is_exact = inner.is_exact and name not in STEEP + SMOOTH[2:]
        return Term(f"({call(name, inner, *limits.get(name, []))})", inner.labels, is_exact)

    def operator(self, is_exact):
        """And whether its result is exact."""
        if not is_exact:
            return self.pick(["*", "/", "+", "atan2"]), False
        operator = self.pick([*"++--**//%^", "atan2", *COMPARISONS[1:],
                              f"{self.pick(COMPARISONS)} bool", f"{self.pick(COMPARISONS)} bool"])
        return operator, operator not in ("^", "atan2")

    def with_scalar(self, depth):
        vector, scalar = self.floats(depth), self.scalar(depth)
        operator, is_exact = self.operator(vector.is_exact and scalar.is_exact)
        if not vector.is_exact and self.sometimes(0.4):
            # No value is within rounding of this threshold.
            operator, scalar = self.pick(["<", ">", ">= bool"]), Term("1.2345678")
        left, right = self.rolls.sample([vector, scalar], 2)
        return Term(f"({left.text} {operator} {right.text})", vector.labels, is_exact)

    def matching(self, left, right):
        shared = left.labels & right.labels
        if left.labels == right.labels and self.sometimes(0.7):
            return ""
        if self.sometimes(0.5):
            return f"on ({', '.join(sorted(shared))})"
        return f"ignoring ({', '.join(sorted(left.labels ^ right.labels))})"

    def with_vector(self, depth):
        left, right = self.floats(depth), self.floats(self.rolls.randint(0, depth))
        if not right.labels <= left.labels and self.sometimes(0.95):
            shared = left.labels & right.labels
            right = Term(f"max by ({', '.join(sorted(shared))}) ({right.text})", shared,
                         right.is_exact)
        operator, is_exact = self.operator(left.is_exact and right.is_exact)
        matching, labels = self.matching(left, right), left.labels
        if matching and (left.labels != right.labels or self.sometimes(0.3)):
            side = self.pick(["left", "right"])
            taken = self.pick(["", "", "extra", "pod" * ("pod" not in labels)])
            matching += f" group_{side} ({taken})"
            left, right = (left, right) if side == "left" else (right, left)
        return Term(f"({left.text} {operator} {matching} {right.text})", labels, is_exact)

    def set_operation(self, depth):
        left, right = self.floats(depth), self.floats(self.rolls.randint(0, depth))
        operator = self.pick(["and", "or", "unless"])
        if operator == "unless":
            right = replace(right, text=f"({right.text} > 1.2345678)")
        text = f"({left.text} {operator} {self.matching(left, right)} {right.text})"
        if operator != "or":
            return replace(left, text=text)
        return Term(text, left.labels | right.labels, left.is_exact and right.is_exact)

    def relabelled(self, depth):
        inner = merged(self.floats(depth))
        text = self.pick([
            call("label_replace", inner, '"extra"', '"$2-${1}x$9"', '"job"', '"(.)(.*)"'),
            call("label_replace", inner, '"extra"', '"$first"', '"child"', '"(?P<first>e).*"'),
            call("label_replace", inner, '"extra"', '""', '"none"', '""'),
            call("label_join", inner, '"extra"', '"/"', '"zone"', '"instance"')])
        return replace(inner, text=text, labels=inner.labels | {"extra"})

    def timestamps(self, inner):
        """Of a selector with both, Prometheus's `timestamp` heeds the @ and forgets the offset."""
        has_both = "@" in inner.text and " offset " in inner.text
        return Term(call("timestamp", "+" * has_both + inner.text), inner.labels)

    def of_time(self, depth):
        inner = self.floats(depth)
        stamps = self.timestamps(inner)
        scalar = self.scalar(depth)
        return self.pick([
            # The variance of numbers as large and close as times is mostly rounding.
            *[replace(stamps, text=f"({stamps.text} - {START // SECOND})")] * 2,
            replace(stamps, text=call(self.pick(DATES), stamps)),
            replace(stamps, text=call(self.pick(DATES), f"{stamps.text} % 1000 * 1e7 - 1e9")),
            Term(call(self.pick(DATES))), replace(scalar, text=call("vector", scalar))])

    def absence(self, depth):
        metric = self.pick([*FLOATS, TURNING]).text
        selector = f'{metric}{{instance="{self.pick("bzz")}", child="east", job=~".+"}}'
        text = self.pick([call("absent", selector), call("absent", f"{selector} > 3"),
                          call("absent_over_time", f"{selector}[{self.duration()}]")])
        return Term(text, frozenset({"instance", "child"}))

    def of_buckets(self, depth):
        inner = self.pick([self.instant_of(BUCKETS), replace(
            BUCKETS, text=call(self.pick(["rate", "increase"]), self.range_of(BUCKETS)))])
        if self.sometimes(0.5):
            inner = Term(*self.aggregate("sum", inner, keeping={"le"}))
        if self.sometimes(0.7):
            return Term(call("histogram_quantile", self.share(), inner), inner.labels - {"le"},
                        False)
        # 3.8 changed what a bound within the first bucket gives.
        bounds = self.pick([("0.1", "0.7"), ("0.3", "Inf"), ("-Inf", "2"), ("2", "1")])
        return Term(call("histogram_fraction", *bounds, inner), inner.labels - {"le"}, False)

    def of_histograms(self, depth):
        inner = self.histograms(depth)
        name = self.pick(["count", "sum", "avg", "stddev", "stdvar", "quantile", "quantile",
                          "fraction"])
        # Beneath these three, 3.5 loses the schema of custom buckets, and so cannot add them.
        if name in ("count", "sum", "avg") and "custom" in inner.text and " + " in inner.text:
            name = "stddev"
        # 3.8 changed what a bound within the first custom bucket gives.
        bounds = self.pick([("0.3", "1.7"), ("-Inf", "2"), ("1", "Inf"), ("-3", "5"), ("2", "1")])
        before = {"quantile": [self.share()], "fraction": bounds}.get(name, [])
        return Term(call(f"histogram_{name}", *before, inner), inner.labels, False)

    # Vectors of histograms

    def histograms(self, depth, metric=None):
        """All are of one metric, since 3.8 adds custom buckets that 3.5 would not. None has a
        function of a subquery: before 3.6 that leaves shared histograms in a pool, which spoils
        later queries."""
        metric = metric or self.pick([*COUNTING_HISTOGRAMS, GAUGE_HISTOGRAMS, GAUGE_HISTOGRAMS])
        if depth <= 0 or self.sometimes(0.1):
            return self.instant_of(metric)
        if self.sometimes(0.5):
            names = ["last_over_time", "sum_over_time", "avg_over_time"]
            if metric != GAUGE_HISTOGRAMS:
                names += ["rate", "rate", "increase", "irate"]
            return Term(call(self.pick(names), self.range_of(metric)), TARGET, False)
        inner = self.histograms(depth - 1, metric)
        other = self.histograms(0, metric)
        return self.pick([
            Term(*self.aggregate("sum", inner), False), Term(*self.aggregate("avg", inner), False),
            replace(inner, text=f"({inner.text} {self.pick('*/')} {self.pick(['3', '0.25'])})"),
            replace(inner, text=f"({inner.text} + {self.matching(inner, other)} {inner.text})")])

    def mixed(self, depth):
        """Floats and histograms where either may not belong, and histograms that go negative."""
        metric = self.pick([TURNING, TURNING, GAUGE_HISTOGRAMS, *COUNTING_HISTOGRAMS])
        one, other, window = self.instant_of(metric), self.instant_of(metric), self.range_of(metric)
        over_time = self.pick(["min", "max", "last", "count", "present", "sum", "avg", "stddev"])
        change = self.pick(["delta", "idelta", "irate", "changes", "resets", "deriv",
                            *["rate"] * (metric != GAUGE_HISTOGRAMS)])
        aggregation = self.pick(["sum", "avg", "min", "count", "group", "stdvar"])
        operator = self.pick([*"+--*/", "==", "!=", ">", "== bool", "and", "or"])
        # Inf and NaN would fill the empty buckets that Prometheus's chunks add to a histogram.
        factor = self.pick(["2", "-1.5", "0"])
        return Term(self.pick([
            one.text, f"-{one.text}", call(f"{over_time}_over_time", window), call(change, window),
            call(change, window), self.aggregate(aggregation, one)[0], call("topk", "9", one),
            f"{one.text} {operator} {other.text}", f"{one.text} {operator} temperature",
            f"{one.text} {self.pick('*/+<')} {factor}", call("scalar", one),
            call(self.pick(["abs", "histogram_count", "histogram_avg"]), one),
            self.timestamps(one).text,
            call("quantile_over_time", "0.3", window), call("quantile", "0.3", one)]))
