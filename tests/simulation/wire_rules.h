#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>

#include "tests/support/cluster/cluster.h"

namespace gapless {

// Checks the rules that show on the wire, with books of its own.
class WireRules final : public Observer {
 public:
  explicit WireRules(bool has_priorities) : has_priorities_(has_priorities) {}

  // The first broken rule.
  const absl::Status& verdict() const { return verdict_; }
  uint64_t messages() const { return messages_; }

  void OnSend(const Endpoint& from, const Packet& packet) override;
  void OnTake(const Endpoint& at, const Packet& packet) override;
  void OnNotice(const Machine& machine, const replication::Notice& notice) override;
  void OnDiskWrite(const Machine& machine) override;
  void OnRest(Machine& machine) override;

 private:
  struct SendBuffer {
    std::deque<size_t> batches;
    uint64_t acknowledged = 0;
    size_t bytes = 0;
  };
  // What is asked for and not answered, by chart.
  using Asked = std::map<uint32_t, IntervalMap<bool>>;

  absl::Status CheckBatch(const Endpoint& from, const Packet& packet);
  absl::Status CheckRequests(const Endpoint& from, const v1::ChannelFeedback& feedback);

  const bool has_priorities_;
  absl::Status verdict_;
  uint64_t messages_ = 0;
  bool has_vouched_ = false;  // In this step, for what is on the disk.
  std::map<replication::StreamId, SendBuffer> buffers_;
  std::map<std::pair<replication::StreamId, uint32_t>, Asked> asked_;
};

}  // namespace gapless
