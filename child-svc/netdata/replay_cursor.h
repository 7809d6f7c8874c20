#pragma once

#include <optional>

#include "child-svc/netdata/fields.h"

namespace gapless::child::netdata {

// A REPLAY_CHART, which asks for the points in (after, before].
struct Request {
  Seconds after = 0;
  Seconds before = 0;
  // Has the agent go on to its newest point, whatever `before` is, and then send live rows.
  bool to_the_end = false;

  friend bool operator==(const Request&, const Request&) = default;
};

// The REND that ends an answer, and what came before it.
struct Reply {
  // The agent's oldest and newest points of the chart, or 0.
  Seconds first = 0;
  Seconds last = 0;
  bool is_streaming = false;
  Seconds after = 0;
  Seconds before = 0;
  std::optional<Seconds> last_row;
  bool is_cut = false;  // We have left out the rows after `last_row`.
};

// How far one chart has been fetched, and what to ask for next. Rows are taken strictly in order,
// so that the newest stored row always tells where to go on.
//
// Two habits of agents would leave holes:
//
//   - An agent moves `after` up to its oldest point, and so leaves that point out. But it swaps the
//     ends of a range that has thus become backwards, so a request that ends before the oldest
//     point gets it.
//   - Netdata 1.37 ends an answer at the first row without values, as after each of its restarts,
//     and still says that it has covered the range. So an empty answer rules out only one point,
//     and a gap must be probed. The probes of a long gap stride, and go back over the last stride
//     once one finds values.
class ReplayCursor {
 public:
  // A stride is at most this share of the gap so far, and at most so many points.
  static constexpr int kGapPointsPerStride = 64;
  static constexpr int kLongestStride = 60;

  ReplayCursor(Seconds position, bool must_probe_gaps)
      : must_probe_gaps_(must_probe_gaps), position_(position), gap_start_(position) {}

  // Every point up to here has been taken, or does not exist.
  Seconds position() const { return position_; }
  // The agent's newest point that we know of.
  Seconds last() const { return last_; }
  Seconds depth() const { return last_ - first_; }
  bool is_behind() const { return position_ < last_; }
  bool is_streaming() const { return is_streaming_; }
  bool is_asking() const { return asked_.has_value(); }

  // After a definition, the agent holds the chart's live rows back until it has replayed its end.
  void NoteDefinition(Seconds first, Seconds last, Seconds interval);
  void Rewind(Seconds position);

  // Asks for at most `rows`. `unseen` is about how far the agent has got past last().
  Request Ask(Seconds rows, Seconds unseen);
  void GiveUp() { asked_.reset(); }
  // Both return whether to take the rows.
  bool NoteReply(const Reply& reply);
  bool NoteLiveRow(Seconds time, Seconds interval, bool can_take);

 private:
  // The oldest point moves on in a database that is full, so it must not be chased for ever.
  static constexpr int kTriesForFirst = 3;

  struct Asked {
    Seconds after = 0;
    bool is_for_first = false;
    bool is_stride = false;
    bool is_outdated = false;
  };

  bool wants_first() const { return position_ < first_ && tries_for_first_ < kTriesForFirst; }
  void MoveTo(Seconds position);

  bool must_probe_gaps_;
  Seconds position_;
  Seconds first_ = 0;
  Seconds last_ = 0;
  Seconds interval_ = 1;
  bool is_streaming_ = false;
  std::optional<Asked> asked_;
  int tries_for_first_ = 0;
  Seconds gap_start_;             // The last point that was not in a gap.
  Seconds no_strides_until_ = 0;  // A stride has found values here.
};

}  // namespace gapless::child::netdata
