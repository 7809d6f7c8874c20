#pragma once

#include <list>
#include <string>

#include "absl/functional/function_ref.h"
#include "common/base/mutex.h"
#include "common/store/store.h"
#include "parent-svc/status_page/chart_silences.h"

namespace gapless::status_page {

struct SurveyedChild;

// Finds the times at which a child's charts collected nothing. Only the samples tell, so it reads
// them: a little for each request, in short turns, and only once, since it
// remembers what it found for the children that were last on view. Safe from any thread.
class SilenceSurvey {
 public:
  // What is known of one child.
  struct Findings {
    // The result lasts until the next call.
    const ChartSilences& Of(const query::ChartOutline& chart) const;

    SurveyedChild& surveyed;
    bool is_finished = false;  // False if the time ran out, and another call would find more.
  };

  // Each call to Advance reads for about `effort`, and for one turn at the least.
  explicit SilenceSurvey(Millis effort = Millis(150));
  ~SilenceSurvey();

  // Other callers wait until `use` has returned.
  absl::Status Advance(store::Store& store, const std::string& child, TimeRange range,
                       absl::FunctionRef<absl::Status(const Findings&)> use);

 private:
  const Millis effort_;
  Mutex mutex_;  // Taken before the store's lock.
  std::list<SurveyedChild> children_
      ABSL_GUARDED_BY(mutex_);  // The one that was last on view comes first.
};

}  // namespace gapless::status_page
