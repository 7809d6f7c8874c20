"""A collector for a real Netdata agent. It prints a row of each chart every second.

Its one argument is a directory. While that has a file called `quiet`, test.patchy has no values,
and once it has one called `retire`, test.brief is obsolete and that file is printed. A file called
`history` is printed first.
"""

import itertools
import random
import sys
import time
from pathlib import Path

BRIEF = "CHART test.brief '' 'Goes away' 'events' brief test.brief line 1 1"
DEFINITIONS = f"""\
CHART test.rates named_rates 'Counters' 'kilobits/s' 'a family' test.net-rates line 1 1
CLABEL device eth0 1
CLABEL_COMMIT
DIMENSION in received incremental 8 1000
DIMENSION out 'sent bytes' incremental -8 1000
CHART test.shares '' 'Shares' '%' shares test.shares stacked 1 1 store_first
DIMENSION a '' percentage-of-absolute-row 1 1
DIMENSION b '' percentage-of-absolute-row 1 1
CHART test.sizes '' 'Every size' 'MiB' sizes test.sizes line 1 1
DIMENSION tiny '' absolute 1 1000000000
DIMENSION middle '' absolute 1 7
DIMENSION large '' absolute 1000 1
DIMENSION huge '' absolute 1000000000 1
CHART test.patchy '' 'Has gaps' 'things' patchy test.patchy line 1 1
DIMENSION some '' absolute 1 1
CHART test.slow '' 'Every third second' 'things' slow test.slow line 1 3
DIMENSION slow '' absolute 1 3
{BRIEF}
DIMENSION count '' absolute 1 1
"""


def row(chart: str, **values: int) -> str:
    sets = "".join(f"SET {name} = {value}\n" for name, value in values.items())
    return f"BEGIN test.{chart}\n{sets}END\n"


def main(controls: Path) -> None:
    dice = random.Random()
    counters = {"in": 0, "out": 0}
    is_retired = False
    if (history := controls / "history").exists():
        print(history.read_text(), end="")
    print(DEFINITIONS, end="")
    for number in itertools.count():
        counters = {name: value + dice.randrange(10 ** 6) for name, value in counters.items()}
        sizes = {name: dice.randrange(10 ** dice.randrange(1, 10))
                 for name in ("tiny", "middle", "large", "huge")}
        text = row("rates", **counters) + row("sizes", **sizes)
        text += row("shares", a=dice.randrange(1, 1000), b=dice.randrange(1, 1000))
        text += row("patchy") if (controls / "quiet").exists() else row("patchy", some=number)
        text += row("slow", slow=number) if number % 3 == 0 else ""
        if not (controls / "retire").exists():
            text += row("brief", count=number)
        elif not is_retired:
            text += f"{BRIEF} obsolete\n" + (controls / "retire").read_text()
            is_retired = True
        print(text, end="", flush=True)
        time.sleep(1.1 - time.time() % 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
