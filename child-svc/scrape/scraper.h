#pragma once

#include "child-svc/input/ticker.h"
#include "child-svc/scrape/scrape_recorder.h"
#include "common/http/client/client.h"

namespace gapless::child {

// Scrapes one target on a thread of its own. Samples are stamped with the time at which their
// scrape was due. The scraper must outlive the writes of its rows.
class Scraper {
 public:
  // `target` must outlive the scraper. If the target has an interval, that overrides
  // `ticks.interval`.
  Scraper(const ScrapeTarget& target, const Intake& intake, RowSink sink, TickerOptions ticks);

  void Start();
  // Breaks off a scrape that is under way, and records nothing for it.
  void Stop();

  const ScrapeTarget& target() const { return target_; }
  TargetHealth health() const;

 private:
  void Scrape(Time stamp);

  const ScrapeTarget& target_;
  const http::HttpCall call_;
  http::HttpClient client_;
  ScrapeRecorder recorder_;
  Ticker ticker_;  // Last, so that its thread ends before the other members do.
};

}  // namespace gapless::child
