#include "tests/unit/shortfalls/fleet_rig.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/promql/engine.h"
#include "common/store/part_cursor.h"

namespace gapless::query_api {

std::vector<std::string> Asked::Brief() const {
  const auto second = [](Time time) { return std::chrono::round<seconds>(time - kDawn).count(); };
  std::vector<std::string> lines;
  for (const Shortfall& shortfall : shortfalls) {
    std::string line = absl::StrJoin(shortfall.children, ",");
    if (shortfall.more_children > 0) absl::StrAppend(&line, "+", shortfall.more_children);
    for (const TimeRange span : shortfall.spans)
      absl::StrAppend(&line, " (", second(span.after), ",", second(span.before), "]");
    const std::string text = shortfall.ToText();
    lines.push_back(line + text.substr(text.rfind(" are ") + 4));
  }
  return lines;
}

Machine& FleetRig::Add(const std::string& name, replication::ReplicationConfig config) {
  Machine& machine = cluster_.Add(name, std::move(config));
  machine.wall_clock = now_;
  machine.Start();
  return machine;
}

Machine& FleetRig::AddChild(const std::string& name, replication::ReplicationConfig config) {
  return Add(name, std::move(config));
}

Machine& FleetRig::AddParent(const std::string& name, replication::ReplicationConfig config) {
  config.offers_all_children = true;
  return Add(name, std::move(config));
}

void FleetRig::Prioritize(Machine& child, const std::string& selector) {
  child.priority.push_back(Selector::Parse(selector).value());
  child.config.link.priority.push_back(child.priority.back().matchers());
}

void FleetRig::Restart(Machine& machine) {
  machine.Crash();
  machine.Start();
}

FakeConnection& FleetRig::Connect(Machine& sender, Machine& receiver, LinkQuality quality) {
  return cluster_.Connect(&sender, &receiver, quality);
}

void FleetRig::JoinSiblings(Machine& one, Machine& other) {
  cluster_.Connect(&one, &other, {}, replication::Role::kReceiver, /*is_sibling=*/true);
  cluster_.Connect(&other, &one, {}, replication::Role::kReceiver, /*is_sibling=*/true);
}

void FleetRig::Cut(FakeConnection& connection) {
  connection.Cut(Millis(0), Millis(0));
  cluster_.RunFor(Millis(10));
}

void FleetRig::Pass(Millis duration) {
  for (const Time end = now_ + duration; now_ < end;) {
    const Millis step =
        std::min<Millis>(end - now_, duration > minutes(5) ? minutes(1) : seconds(1));
    now_ += step;
    for (Machine& machine : cluster_.machines()) machine.wall_clock = now_;
    cluster_.RunFor(step);
  }
}

void FleetRig::Collect(Machine& child, int rows, const std::vector<std::string>& metrics) {
  for (int row = 0; row < rows; ++row) {
    Pass(seconds(1));
    std::vector<Datum> data;
    for (const std::string& metric : metrics) {
      for (const int number : {0, 1}) data.push_back({metric, number, now_, ToBits(row)});
    }
    ASSERT_TRUE(child.Write(data).ok());
  }
  cluster_.RunFor(Millis(50));
}

void FleetRig::EditChild(Machine& machine, const std::string& child,
                         const std::function<void(store::ChildStore&)>& edit) {
  const absl::Status status = machine.Edit(child, [&](store::ChildStore& child_store) {
    edit(child_store);
    return absl::OkStatus();
  });
  ASSERT_TRUE(status.ok() || absl::IsNotFound(status)) << status;
}

void FleetRig::EditParts(Machine& machine, const std::string& child, const std::string& metric,
                         const std::function<void(store::ChildStore&, store::Part&)>& edit) {
  EditChild(machine, child, [&](store::ChildStore& child_store) {
    for (const PartId id : child_store.catalog().Select(store::AnyPart)) {
      store::Part& part = *child_store.catalog().Find(id).value();
      if (part.chart().labels.Get(kNameLabel) == metric) edit(child_store, part);
    }
  });
}

void FleetRig::Evict(Machine& machine, const std::string& child, Time until, GapReason reason,
                     store::EvictionLimits limits) {
  EditChild(machine, child, [&](store::ChildStore& child_store) {
    for (store::Eviction eviction; !eviction.is_done;)
      eviction = child_store.Evict(store::Cutoff::At(until), reason, limits, eviction).value();
  });
}

Fleet FleetRig::FleetOf(Machine& machine) {
  return {machine.store(), machine.node().board(), machine.config.shard};
}

Asked FleetRig::Ask(Machine& machine, const std::string& text, Time start, Time end, Millis step,
                    Audience audience) {
  WatchedSource source(FleetOf(machine), std::move(audience), now_);
  const promql::Query query =
      promql::Query::Parse(text, {start, end, step, /*lookback=*/seconds(5)}).value();
  Asked asked;
  const promql::Answer answer = query.Evaluate(source).value();
  for (const promql::Answer::Series& series : answer.series) {
    auto& points = asked.result[std::string(series.labels.packed())];
    for (const Point point : series.samples.floats)
      points.emplace_back(ToUnixMillis(point.time), point.bits);
  }
  asked.shortfalls = source.Finish().value();
  return asked;
}

std::vector<std::string> FleetRig::LacksAt(Machine& machine, const std::string& text, int second,
                                           Audience audience) {
  const Time time = kDawn + seconds(second);
  return Ask(machine, text, time, time, Millis(0), std::move(audience)).Brief();
}

}  // namespace gapless::query_api
