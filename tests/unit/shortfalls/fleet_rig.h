#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/query_api/watched_source.h"
#include "tests/support/cluster/cluster.h"

namespace gapless::query_api {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

inline constexpr Time kDawn = FromUnixMillis(1'800'000'000'000);

struct Asked {
  // By series, with the times and bits of the points.
  std::map<std::string, std::vector<std::pair<int64_t, uint64_t>>> result;
  std::vector<Shortfall> shortfalls;

  // Such as "edge (10,20] pending: yet to be fetched", in seconds since kDawn.
  std::vector<std::string> Brief() const;
};

// A simulated cluster whose wall clocks run, from kDawn.
class FleetRig {
 public:
  Time now() const { return now_; }
  Cluster& cluster() { return cluster_; }

  Machine& AddChild(const std::string& name, replication::ReplicationConfig config = {});
  Machine& AddParent(const std::string& name, replication::ReplicationConfig config = {});
  // `child` gets these selectors as its --priority, from its next start.
  static void Prioritize(Machine& child, const std::string& selector);
  static void Restart(Machine& machine);
  FakeConnection& Connect(Machine& sender, Machine& receiver, LinkQuality quality = {});
  void JoinSiblings(Machine& one, Machine& other);
  // Both ends notice.
  void Cut(FakeConnection& connection);

  void Pass(Millis duration);
  // Lets time pass, and writes the series 0 and 1 of each metric after each second.
  void Collect(Machine& child, int rows, const std::vector<std::string>& metrics = {"a", "b"});

  static void EditChild(Machine& machine, const std::string& child,
                        const std::function<void(store::ChildStore&)>& edit);
  static void EditParts(Machine& machine, const std::string& child, const std::string& metric,
                        const std::function<void(store::ChildStore&, store::Part&)>& edit);
  static void Evict(Machine& machine, const std::string& child, Time until, GapReason reason,
                    store::EvictionLimits limits = {});

  static Fleet FleetOf(Machine& machine);
  Asked Ask(Machine& machine, const std::string& text, Time start, Time end, Millis step,
            Audience audience = {});
  // At so many seconds after kDawn.
  std::vector<std::string> LacksAt(Machine& machine, const std::string& text, int second,
                                   Audience audience = {});

 private:
  Machine& Add(const std::string& name, replication::ReplicationConfig config);

  Cluster cluster_;
  Time now_ = kDawn;
};

}  // namespace gapless::query_api
