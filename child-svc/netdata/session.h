#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "child-svc/netdata/chart.h"
#include "child-svc/netdata/replay_cursor.h"

namespace gapless::child::netdata {

// Both clocks at one moment.
struct Now {
  Time wall;
  Instant steady;
};

// One agent's stream, from the end of the handshake. It has no socket, thread or clock.
//
// Only values that the agent has stored are taken. Up to Netdata 1.38, live rows have the
// collectors' raw numbers instead, so they only show that there is more to replay.
//
// Nothing of a session outlasts it. Each chart starts from the newest point in the store, and its
// rows are written whole and in order. So whatever was not written is asked for again.
class Session {
 public:
  static constexpr size_t kMaxLineBytes = size_t{16} * 1024;
  static constexpr size_t kMaxCharts = 50'000;
  static constexpr size_t kMaxDimensions = 250'000;
  static constexpr size_t kMaxChartLabels = 100;
  // The agent drops the connection if its answers fill its buffer, which has 10 MB by default.
  static constexpr size_t kMaxRequests = 32;
  static constexpr size_t kValuesPerRequest = 4096;
  // An agent may answer with more than was asked for. Rows past this are asked for again.
  static constexpr size_t kMaxValuesPerReply = kBatchSamples;
  // An agent logs each request, so asking every second would fill its disk.
  static constexpr Seconds kPollInterval = 10;
  // An agent does not answer for a chart that it has removed.
  static constexpr Millis kReplyTimeout = std::chrono::minutes(2);

  struct Figures {
    size_t charts = 0;
    Seconds backlog = 0;  // Of the chart that is furthest behind the agent.
  };

  // `destination` must outlive the session.
  Session(Agent agent, const Destination& destination)
      : agent_(std::move(agent)), destination_(destination), sink_(destination.intake) {}

  // Takes the next bytes. Fails only if the store cannot be read, which ends the session.
  absl::Status Feed(std::string_view bytes, Now now);
  // Call this about once a second.
  Figures Tick(Now now);
  // The lines to send next, with the earliest start first.
  std::vector<std::string> TakeRequests(Now now);
  // Asks for something, so that an agent that is alive speaks.
  void Prod();

  bool is_batch_full() const { return unwritten_.batch.IsFull(); }
  // Makes what was fed durable. After an error it is kept for the next call.
  absl::Status Write();

 private:
  struct Stream {
    Chart chart;
    ReplayCursor cursor;
    Seconds interval = 1;
    bool is_obsolete = false;
    std::optional<Seconds> queued_at;  // Its key in `queue_`.
    Instant asked;
    Seconds stuck_at = 0;  // The position at the last reply that brought nothing.
    Instant paused_until;
    Instant last_raw_row;
    int pointless_polls = 0;  // In a row: those that followed raw rows, and found no point at all.
    Seconds raw_rows = 0;     // Since the last reply.
  };
  using Streams = std::map<std::string, Stream, std::less<>>;
  using Entry = Streams::value_type;

  // The rows of a replay, or one live row, until the line that ends them.
  struct Rows {
    struct Row {
      Seconds time = 0;
      Seconds interval = 0;
      size_t first_value = 0;
    };

    Entry* entry = nullptr;
    bool is_live = false;
    bool is_row_open = false;
    bool is_cut = false;
    bool is_too_new = false;  // That is why it is cut.
    std::vector<Row> rows;
    std::vector<Chart::Value> values;
  };

  absl::Status Handle(const Fields& line);
  void Refuse(std::string_view keyword, const absl::Status& cause);

  absl::Status AddToDefinition(const Fields& line);
  absl::Status EndDefinition(const Fields& line);

  absl::Status BeginRows(std::string_view chart, bool is_live);
  absl::Status BeginReplayedRow(const Fields& line);
  absl::Status BeginLiveRow(const Fields& line);
  void BeginRow(Seconds time, Seconds interval);
  absl::Status AddValue(const Fields& line, bool is_live);
  absl::Status EndReplay(const Fields& line);
  void EndLiveRow();
  void NoteRawRow(std::string_view chart);
  void TakeRows(Stream& stream, const Rows& rows);

  // Queues the chart if it needs a request. Removes it if it is obsolete and has been fetched.
  void Review(Entry& entry);
  bool IsPollDue(const Stream& stream) const;
  void Enqueue(Entry& entry);
  void Dequeue(Entry& entry);

  const Agent agent_;
  const Destination& destination_;
  FilteredSink sink_;
  Now now_;

  std::string line_;          // Its start, if it came in pieces.
  bool is_skipping_ = false;  // The rest of a line that is too long.
  std::optional<Definition> definition_;
  Rows rows_;
  absl::Status store_fault_;

  Streams streams_;
  size_t dimensions_ = 0;
  std::set<std::pair<Seconds, std::string_view>> queue_;  // By position, and then by id.
  size_t requests_ = 0;
  Unwritten unwritten_;
};

}  // namespace gapless::child::netdata
