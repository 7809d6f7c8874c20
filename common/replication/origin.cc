#include "common/replication/origin.h"

#include <algorithm>

#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

constexpr ptrdiff_t kMaxOriginRuns = 16;

bool ComesFromOrigin(const store::ChildStore& child) { return UpstreamOf(child).path.size() == 1; }

History KnownRunsOfOrigin(const store::ChildStore& child) {
  if (!ComesFromOrigin(child)) return {Run{.id = child.replica().progress().origin.run}};
  const History& runs = UpstreamOf(child).runs;
  return {runs.end() - std::min(std::ssize(runs), kMaxOriginRuns), runs.end()};
}

}  // namespace

void TellOrigin(const store::ChildStore& child, store::OriginMark& sent, v1::Batch& batch) {
  if (!child.state().upstream) return;
  if (batch.resume().has_shared_revision()) {
    PutRuns(KnownRunsOfOrigin(child), *batch.mutable_resume()->mutable_origin_runs());
    const store::Progress& progress = child.replica().progress();
    batch.mutable_resume()->set_origin_revision(
        Raw(ComesFromOrigin(child) ? progress.complete_revision : progress.origin.revision));
  }
  const store::OriginMark& mark = child.replica().progress().origin;
  if (std::exchange(sent, mark) == mark) return;
  batch.mutable_origin()->set_run(Raw(mark.run));
  batch.mutable_origin()->set_revision(Raw(mark.revision));
  batch.mutable_origin()->set_lost_until(ToUnixMillis(mark.lost_until));
}

void FollowOrigin(store::ChildStore& child, RunId peer_run, const v1::Batch& batch) {
  store::Progress& progress = child.replica().EditProgress();
  store::OriginMark heard{peer_run, progress.heard_revision};
  if (!ComesFromOrigin(child)) {
    if (!batch.has_origin()) return;
    heard = {RunId{batch.origin().run()}, Revision{batch.origin().revision()},
             ClampedTime(batch.origin().lost_until())};
  }
  store::OriginMark& mark = progress.origin;
  // A new way may be behind the old one.
  if (heard.run == mark.run) heard.revision = std::max(heard.revision, mark.revision);
  mark = {heard.run, heard.revision, std::max(heard.lost_until, mark.lost_until)};
}

bool IsOriginIntact(const store::ChildStore& child, const History& peer_runs,
                    const v1::Resume& resume) {
  const store::OriginMark& mark = child.replica().progress().origin;
  const History runs =
      ComesFromOrigin(child) ? peer_runs : GetRuns(resume.origin_runs()).value_or(History());
  const bool is_behind =
      !ComesFromOrigin(child) && Revision{resume.origin_revision()} < mark.revision;
  return mark.run != RunId{} && !is_behind &&
         HasPassed(runs, mark.revision, mark.run, mark.revision);
}

void NoteLossAtOrigin(store::ChildStore& child) {
  Time& until = child.replica().EditProgress().origin.lost_until;
  until = std::max(until, child.extent().before);
}

}  // namespace gapless::replication
