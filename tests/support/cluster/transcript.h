#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tests/support/cluster/cluster.h"

namespace gapless {

// Writes down what the machines of a cluster say, for people to read. Times are milliseconds: those
// in the margin are the cluster's, and the rest are those of samples.
class Transcript final : public Observer {
 public:
  explicit Transcript(Cluster& cluster);
  ~Transcript() override;

  const std::string& text() const { return text_; }
  void Clear() { text_.clear(); }
  void Remark(std::string_view remark);

  void OnSend(const Endpoint& from, const Packet& packet) override;
  void OnNotice(const Machine& machine, const replication::Notice& notice) override;
  void OnRest(Machine& machine) override;

  // Also writes down each change to a chart's gaps.
  bool shows_gaps = false;

 private:
  void AddLine(std::string_view speaker, std::string_view line);

  Cluster& cluster_;
  const Instant start_;
  std::string text_;
  // By stream and channel.
  std::map<std::pair<replication::StreamId, uint32_t>, codec::FrameDecoder> decoders_;
  // By machine and chart.
  std::map<std::pair<std::string, std::string>, std::string> gaps_;
};

std::string ToText(TimeRange range);
// Such as "(0,10] backlog, (20,30] evicted_at_source".
std::string ToText(const IntervalMap<GapReason>& gaps);

}  // namespace gapless
