"""What thousands of targets cost, and what bounds them."""

import resource
from collections import Counter, defaultdict

from harness.timing import SECOND, millis, wait_until

from .sites import Scraping, job

TARGETS = 2000
SLOW = 200
INTERVAL = 5 * SECOND


def many(name, site, count, **keys):
    return job(name, site, static_configs=[{"targets": [f"t{n}" for n in range(count)]}],
               relabel_configs=[{"source_labels": ["__address__"], "target_label": "instance"},
                                {"source_labels": ["instance"], "target_label": "__param_t"},
                                {"target_label": "__address__", "replacement": site.address}],
               **keys)


def test_two_thousand_targets_share_a_few_threads(cluster, site, figure):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    scraping = Scraping(cluster, job("one", site))
    child = scraping.child
    scraping.wait_up("one")
    threads = child.proc_status("Threads")
    interval = {"scrape_interval": f"{INTERVAL}ms", "scrape_timeout": f"{INTERVAL}ms"}
    scraping.reload(many("quick", site, TARGETS - SLOW, **interval),
                    many("slow", site, SLOW, **interval))

    def count(name, **labels):
        return child.metrics().get(f"gapless_scrape_job_{name}", **labels)

    wait_until(lambda: count("targets", scrape_job="slow", health="down") == SLOW
               and count("targets", scrape_job="quick", health="up") == TARGETS - SLOW
               and count("attempts_total", scrape_job="quick") >= 2 * TARGETS, "two rounds", 120)
    grown = child.proc_status("Threads") - threads
    figure(f"{TARGETS} targets take {grown} more threads than one, and the child "
           f"{child.proc_status('RssAnon') // 1024} MiB")
    assert grown <= 8
    assert len(child.metrics().series) < TARGETS / 4

    ports = defaultdict(set)
    for request in site.seen("/quick"):
        ports[request.path].add(request.port)
    assert len(ports) == TARGETS - SLOW
    assert sum(map(len, ports.values())) - len(ports) <= count("failures_total", scrape_job="quick")

    status = child.status()
    assert len(status.scrape_targets) == TARGETS and not status.unlisted_scrape_targets
    assert all("time-out of 5s" in one.last_error for one in status.scrape_targets[:SLOW])
    tenths = Counter(millis(one.last_scrape) % INTERVAL * 10 // INTERVAL
                     for one in status.scrape_targets)
    assert len(tenths) == 10 and max(tenths.values()) < 1.5 * TARGETS / 10
    assert child.stop() < 10


def test_the_targets_and_their_list_have_limits(cluster, site):
    crowd = many("crowd", site, 10_003, scrape_interval="1d")
    crowd["static_configs"][0]["labels"] = {"long": "x" * 500}
    scraping = Scraping(cluster, crowd)
    status = wait_until(lambda: (one := scraping.child.status()).scrape_jobs
                        and one.scrape_jobs[0].targets and one, "the targets")
    (shown,) = status.scrape_jobs
    assert shown.targets == len(status.scrape_targets) + status.unlisted_scrape_targets == 10_000
    assert status.unlisted_scrape_targets and status.ByteSize() < 2.1 * 2**20
    assert shown.errors == ["3 targets are not scraped, since the limit for all jobs is 10000"]
    assert scraping.child.log().count(shown.errors[0]) == 1
