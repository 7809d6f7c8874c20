#include "child-svc/netdata/session.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "child-svc/input/refusals.h"
#include "child-svc/netdata/stored_value.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/retention.h"

namespace gapless::child::netdata {
namespace {

// These have nothing that becomes a sample.
constexpr auto kIgnoredKeywords = std::to_array<std::string_view>(
    {"", "SET", "END", "RDSTATE", "RSSTATE", "CLABEL_COMMIT", "VARIABLE", "LABEL", "OVERWRITE",
     "CLAIMED_ID", "FUNCTION", "CONFIG"});

constexpr Millis kOneSecond = std::chrono::seconds(1);
// A series that ended this long before the agent's oldest point still needs its marker.
constexpr Seconds kLookBack = 300;

// A new chart has no point at first. After so many polls, its agent has no database.
constexpr int kPollsOfNoDatabase = 3;

Seconds ToSeconds(Time time) { return ToUnixMillis(time) / 1000; }

absl::Status PastLimit(size_t limit, const char* what) {
  return absl::InvalidArgumentError(absl::StrCat("it is past the limit of ", limit, " ", what));
}

}  // namespace

absl::Status Session::Feed(std::string_view bytes, Now now) {
  now_ = now;
  while (!bytes.empty() && store_fault_.ok()) {
    const size_t end = bytes.find('\n');
    std::string_view line = bytes.substr(0, end);
    bytes.remove_prefix(end == std::string_view::npos ? bytes.size() : end + 1);
    if (!is_skipping_ && line_.size() + line.size() > kMaxLineBytes) {
      // It may have begun another chart or row, to which the next lines then belong.
      line_ += line.substr(0, kMaxLineBytes - line_.size());
      const std::string_view keyword = Fields(line_)[0];
      Handle(Fields(keyword)).IgnoreError();
      Refuse(keyword, PastLimit(kMaxLineBytes, "bytes in a line"));
      is_skipping_ = true;
    }
    if (!is_skipping_ && (end == std::string_view::npos || !line_.empty())) line = line_ += line;
    if (end == std::string_view::npos) break;
    if (!std::exchange(is_skipping_, false)) {
      const Fields fields(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
      if (const absl::Status status = Handle(fields); !status.ok()) Refuse(fields[0], status);
    }
    line_.clear();
  }
  return store_fault_;
}

absl::Status Session::Handle(const Fields& line) {
  const std::string_view keyword = line[0];
  if (keyword == "RSET") return AddValue(line, /*is_live=*/false);
  if (keyword == "SET2") return AddValue(line, /*is_live=*/true);
  if (keyword == "BEGIN2") return BeginLiveRow(line);
  if (keyword == "RBEGIN") {
    if (line.size() > 2) return BeginReplayedRow(line);
    // Without a chart, this may be what is left of a row's line.
    rows_.is_row_open = false;
    if (line[1].empty()) return absl::InvalidArgumentError("expected a chart or a time");
    return BeginRows(line[1], /*is_live=*/false);
  }
  if (keyword == "REND") return EndReplay(line);
  if (keyword == "DIMENSION" || keyword == "CLABEL") return AddToDefinition(line);
  if (keyword == "CHART_DEFINITION_END") return EndDefinition(line);
  if (keyword == "CHART") {
    definition_.reset();
    GAPLESS_ASSIGN_OR_RETURN(definition_, Definition::Of(line));
  } else if (keyword == "END2") {
    EndLiveRow();
  } else if (keyword == "BEGIN") {
    NoteRawRow(line[1]);
  } else if (std::ranges::count(kIgnoredKeywords, keyword) == 0) {
    return absl::InvalidArgumentError("the keyword is unknown");
  }
  return absl::OkStatus();
}

void Session::Refuse(std::string_view keyword, const absl::Status& cause) {
  destination_.intake.omissions.Add(kOrigin, Omission::kMalformed, 1);
  LogWarn("a line of a Netdata agent is refused",
          {{"agent", agent_.hostname}, {"keyword", keyword}, {"reason", cause}});
}

absl::Status Session::AddToDefinition(const Fields& line) {
  if (!definition_) return absl::InvalidArgumentError("no valid CHART comes before it");
  if (line[1].empty()) return absl::InvalidArgumentError("expected a name");
  if (line[0] == "CLABEL") {
    if (definition_->labels.size() == kMaxChartLabels) {
      return PastLimit(kMaxChartLabels, "labels of a chart");
    }
    definition_->labels.emplace_back(line[1], line[2]);
    return absl::OkStatus();
  }
  const auto known = streams_.find(definition_->id);
  const size_t replaced = known == streams_.end() ? 0 : known->second.chart.dimensions();
  if (dimensions_ - replaced + definition_->dimensions.size() >= kMaxDimensions) {
    return PastLimit(kMaxDimensions, "dimensions of an agent");
  }
  definition_->dimensions.push_back(
      {std::string(line[1]), std::string(line[2].empty() ? line[1] : line[2])});
  return absl::OkStatus();
}

absl::Status Session::EndDefinition(const Fields& line) {
  if (!definition_) return absl::InvalidArgumentError("no valid CHART comes before it");
  const Definition definition = *std::exchange(definition_, std::nullopt);
  GAPLESS_ASSIGN_OR_RETURN(const Seconds first, line.SecondsAt(1));
  GAPLESS_ASSIGN_OR_RETURN(const Seconds last, line.SecondsAt(2));
  if (streams_.size() == kMaxCharts && !streams_.contains(definition.id)) {
    return PastLimit(kMaxCharts, "charts of an agent");
  }
  rows_ = {};  // Its values are numbered by the former dimensions.
  const Seconds expired =
      std::max<Seconds>(ToSeconds(ExpiredUntil(now_.wall, destination_.retention)), 1);
  const auto [entry, is_new] = streams_.try_emplace(
      definition.id, Stream{.cursor = ReplayCursor(expired, !agent_.streams_stored_values())});
  Stream& stream = entry->second;
  dimensions_ -= stream.chart.dimensions();
  const auto stored = stream.chart.Define(
      definition, agent_, destination_, FromUnixMillis(std::max(expired, first - kLookBack) * 1000),
      unwritten_, [this](const absl::Status& cause) { Refuse("DIMENSION", cause); });
  dimensions_ += stream.chart.dimensions();
  if (!stored.ok()) {
    store_fault_ = stored.status();
    return absl::OkStatus();
  }
  if (is_new) {
    const Seconds start = stream.chart.is_wanted() ? stored->newest.value_or(expired) : last;
    stream.cursor = ReplayCursor(start, !agent_.streams_stored_values());
  }
  if (stored->oldest_loose_end) stream.cursor.Rewind(*stored->oldest_loose_end);
  stream.cursor.NoteDefinition(first, last, definition.interval);
  stream.interval = definition.interval;
  stream.is_obsolete = definition.is_obsolete;
  stream.raw_rows = 0;
  Dequeue(*entry);
  Review(*entry);
  return absl::OkStatus();
}

absl::Status Session::BeginRows(std::string_view chart, bool is_live) {
  EndLiveRow();
  rows_ = {.is_live = is_live};
  const auto found = streams_.find(chart);
  if (found == streams_.end()) {
    return absl::InvalidArgumentError(absl::StrCat("chart ", Quoted(chart), " is not defined"));
  }
  rows_.entry = &*found;
  return absl::OkStatus();
}

absl::Status Session::BeginReplayedRow(const Fields& line) {
  rows_.is_row_open = false;
  if (rows_.entry == nullptr || rows_.is_live) {
    return absl::InvalidArgumentError("no RBEGIN of a defined chart comes before it");
  }
  GAPLESS_ASSIGN_OR_RETURN(const Seconds start, line.SecondsAt(2));
  GAPLESS_ASSIGN_OR_RETURN(const Seconds end, line.SecondsAt(3));
  if (end <= start || (!rows_.rows.empty() && end <= rows_.rows.back().time)) {
    return absl::InvalidArgumentError("the row's times are out of order");
  }
  BeginRow(end, end - start);
  return absl::OkStatus();
}

absl::Status Session::BeginLiveRow(const Fields& line) {
  GAPLESS_RETURN_IF_ERROR(BeginRows(line[1], /*is_live=*/true));
  GAPLESS_ASSIGN_OR_RETURN(const Seconds interval, line.SecondsAt(2));
  GAPLESS_ASSIGN_OR_RETURN(const Seconds time, line.SecondsAt(3));
  BeginRow(time, interval);
  if (rows_.is_cut) rows_.entry->second.cursor.NoteLiveRow(time, interval, /*can_take=*/false);
  return absl::OkStatus();
}

void Session::BeginRow(Seconds time, Seconds interval) {
  // The store would refuse the row for good. The agent keeps it until it can be taken.
  if (!rows_.is_cut && time > ToSeconds(now_.wall + kMaxTimeAhead / 2)) {
    rows_.is_cut = rows_.is_too_new = true;
    LogWarn("a Netdata agent's clock is over 5 minutes ahead, so its values wait",
            {{"agent", agent_.hostname}});
  }
  rows_.is_cut |= rows_.rows.size() + rows_.values.size() >= kMaxValuesPerReply;
  rows_.is_row_open = !rows_.is_cut;
  if (rows_.is_row_open) rows_.rows.push_back({time, interval, rows_.values.size()});
}

absl::Status Session::AddValue(const Fields& line, bool is_live) {
  if (rows_.is_cut) return absl::OkStatus();
  if (!rows_.is_row_open || rows_.is_live != is_live) {
    return absl::InvalidArgumentError("no valid start of a row comes before it");
  }
  // A live value comes after the collector's raw number, and "#" says that they are equal.
  const size_t at = is_live ? 3 : 2;
  GAPLESS_ASSIGN_OR_RETURN(const double value, line.ValueAt(is_live && line[at] == "#" ? 2 : at));
  if (!std::isfinite(value) || line[at + 1] == "E") return absl::OkStatus();
  const Chart& chart = rows_.entry->second.chart;
  const std::optional<uint32_t> dimension = chart.Find(line[1]);
  if (!dimension) {
    return absl::InvalidArgumentError(absl::StrCat("dimension ", Quoted(line[1]), " of ",
                                                   Quoted(rows_.entry->first), " is not defined"));
  }
  if (rows_.values.size() - rows_.rows.back().first_value == kMaxDimensions) {
    return PastLimit(kMaxDimensions, "values in a row");
  }
  rows_.values.push_back({*dimension, is_live ? RoundAsAgent(value) : WithoutNoise(value)});
  return absl::OkStatus();
}

absl::Status Session::EndReplay(const Fields& line) {
  const Rows rows = std::exchange(rows_, {});
  if (rows.entry == nullptr || rows.is_live) {
    return absl::InvalidArgumentError("no RBEGIN of a defined chart comes before it");
  }
  Reply reply{.is_streaming = line[4] == "true", .is_cut = rows.is_cut};
  GAPLESS_ASSIGN_OR_RETURN(reply.first, line.SecondsAt(2));
  GAPLESS_ASSIGN_OR_RETURN(reply.last, line.SecondsAt(3));
  GAPLESS_ASSIGN_OR_RETURN(reply.after, line.SecondsAt(5));
  GAPLESS_ASSIGN_OR_RETURN(reply.before, line.SecondsAt(6));
  if (!rows.rows.empty()) reply.last_row = rows.rows.back().time;

  Stream& stream = rows.entry->second;
  ReplayCursor& cursor = stream.cursor;
  const bool was_asking = cursor.is_asking();
  const Seconds position = cursor.position();
  if (cursor.NoteReply(reply)) TakeRows(stream, rows);
  if (was_asking && !cursor.is_asking()) --requests_;
  if (reply.first != 0 || stream.chart.dimensions() == 0) {
    stream.pointless_polls = 0;
  } else if (stream.raw_rows > 0 && ++stream.pointless_polls >= kPollsOfNoDatabase) {
    Refuse("BEGIN",
           absl::FailedPreconditionError(
               "the agent stores no values: set `mode = ram` in [db] of its netdata.conf"));
  }
  stream.raw_rows = 0;
  // In these cases, asking again at once would get the same answer.
  if (rows.is_too_new) stream.paused_until = now_.steady + kPollInterval * kOneSecond;
  const bool is_stuck = cursor.position() == position && !reply.last_row;
  if (is_stuck && !rows.is_too_new && position == std::exchange(stream.stuck_at, position)) {
    stream.paused_until = now_.steady + kOneSecond;
  }
  Review(*rows.entry);
  return absl::OkStatus();
}

void Session::EndLiveRow() {
  if (!rows_.is_live) return;
  const Rows rows = std::exchange(rows_, {});
  if (rows.rows.empty()) return;
  Stream& stream = rows.entry->second;
  if (stream.cursor.NoteLiveRow(rows.rows.front().time, rows.rows.front().interval, true)) {
    TakeRows(stream, rows);
  }
  Review(*rows.entry);
}

void Session::NoteRawRow(std::string_view chart) {
  const auto found = streams_.find(chart);
  if (found == streams_.end()) return;
  found->second.last_raw_row = now_.steady;
  ++found->second.raw_rows;
}

void Session::TakeRows(Stream& stream, const Rows& rows) {
  for (size_t i = 0; i < rows.rows.size(); ++i) {
    const auto [time, interval, first] = rows.rows[i];
    const size_t end = i + 1 < rows.rows.size() ? rows.rows[i + 1].first_value : rows.values.size();
    stream.chart.AddRow(time, interval, std::span(rows.values).subspan(first, end - first),
                        unwritten_);
  }
  stream.chart.NoteCompleteUntil(stream.cursor.position(), unwritten_);
}

bool Session::IsPollDue(const Stream& stream) const {
  // An agent sends a raw row just before it stores it, so a request must come well after the row.
  if (stream.raw_rows == 0 && stream.last_raw_row + kOneSecond <= stream.asked) return false;
  // A small database in memory soon drops its points.
  const Seconds wait = std::clamp<Seconds>(stream.cursor.depth() / 4, 1, kPollInterval);
  return now_.steady - stream.asked >= wait * kOneSecond - kOneSecond / 2;
}

void Session::Review(Entry& entry) {
  Stream& stream = entry.second;
  const ReplayCursor& cursor = stream.cursor;
  if (cursor.is_asking() || now_.steady < stream.paused_until) return;
  if (cursor.is_behind()) return Enqueue(entry);
  if (!stream.is_obsolete) {
    if (!cursor.is_streaming() || IsPollDue(stream)) Enqueue(entry);
  } else if (rows_.entry != &entry) {
    stream.chart.EndAll(unwritten_);
    dimensions_ -= stream.chart.dimensions();
    Dequeue(entry);
    streams_.erase(streams_.find(entry.first));
  }
}

void Session::Enqueue(Entry& entry) {
  Stream& stream = entry.second;
  if (stream.queued_at) return;
  stream.queued_at = stream.cursor.position();
  queue_.emplace(*stream.queued_at, entry.first);
}

void Session::Dequeue(Entry& entry) {
  if (const auto position = std::exchange(entry.second.queued_at, std::nullopt)) {
    queue_.erase({*position, entry.first});
  }
}

Session::Figures Session::Tick(Now now) {
  now_ = now;
  Seconds backlog = 0;
  for (auto next = streams_.begin(); next != streams_.end();) {
    Entry& entry = *next++;
    Stream& stream = entry.second;
    ReplayCursor& cursor = stream.cursor;
    backlog = std::max(backlog, cursor.last() - cursor.position());
    if (cursor.is_asking() && now.steady - stream.asked > kReplyTimeout) {
      LogWarn("a Netdata agent does not answer for a chart",
              {{"agent", agent_.hostname}, {"chart", entry.first}});
      cursor.GiveUp();
      --requests_;
      // Others get their turn first, and a chart that is gone is not waited for again.
      stream.paused_until = now.steady + kReplyTimeout;
      if (stream.is_obsolete) cursor = ReplayCursor(cursor.position(), false);
    }
    Review(entry);
  }
  return {streams_.size(), backlog};
}

void Session::Prod() {
  const auto idle = std::ranges::find_if(
      streams_, [](const Entry& entry) { return !entry.second.cursor.is_asking(); });
  if (idle != streams_.end()) Enqueue(*idle);
}

std::vector<std::string> Session::TakeRequests(Now now) {
  std::vector<std::string> lines;
  for (; !queue_.empty() && requests_ < kMaxRequests; ++requests_) {
    Entry& entry = *streams_.find(queue_.begin()->second);
    Dequeue(entry);
    auto& [id, stream] = entry;
    const size_t rows = kValuesPerRequest / (stream.chart.dimensions() + 1) + 1;
    const Request request =
        stream.cursor.Ask(static_cast<Seconds>(rows), stream.raw_rows * stream.interval);
    stream.asked = now.steady;
    lines.push_back(absl::StrCat("REPLAY_CHART \"", id, "\" \"",
                                 request.to_the_end ? "true" : "false", "\" ", request.after, " ",
                                 request.before, "\n"));
  }
  return lines;
}

absl::Status Session::Write() {
  const WriteBatch& batch = unwritten_.batch;
  if (batch.samples.empty()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(const WriteResult result, sink_.Write(batch, kOrigin));
  if (result.total_refused() > 0) {
    LogWarn("values of a Netdata agent are refused",
            {{"agent", agent_.hostname}, {"reason", ListRefusals(batch, result)}});
  }
  unwritten_ = {.number = unwritten_.number + 1};
  return absl::OkStatus();
}

}  // namespace gapless::child::netdata
