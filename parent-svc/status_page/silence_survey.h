#pragma once

#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "common/store/store.h"
#include "parent-svc/status_page/chart_silences.h"

namespace gapless {

struct SurveyedChild;

// Finds the times at which a child's charts collected nothing. Only the samples tell, so it reads
// them: a little for each request, in short turns at the store's lock, and only once, since it
// remembers what it found for the children that were last on view. Safe from any thread.
class SilenceSurvey {
 public:
  // What is known of one child. Other callers wait while it exists.
  class Findings {
   public:
    // False if the time ran out, and another call would find more.
    bool is_finished() const { return is_finished_; }
    // Call it with the store's lock held.
    const ChartSilences& Of(const ChildStore& child, const Chart& chart);

   private:
    friend class SilenceSurvey;

    Findings(std::unique_lock<std::mutex> lock, SurveyedChild& child, bool is_finished)
        : lock_(std::move(lock)), child_(child), is_finished_(is_finished) {}

    std::unique_lock<std::mutex> lock_;
    SurveyedChild& child_;
    bool is_finished_;
  };

  // Each call to Advance reads for about `effort`, and for one turn at the least.
  explicit SilenceSurvey(Millis effort = Millis(150));
  ~SilenceSurvey();

  absl::StatusOr<Findings> Advance(Store& store, const std::string& child, TimeRange range);

 private:
  const Millis effort_;
  std::mutex mutex_;                   // Taken before the store's lock.
  std::list<SurveyedChild> children_;  // The one that was last on view comes first.
};

}  // namespace gapless
