#include <algorithm>

#include "common/base/clock.h"
#include "common/ctl/command.h"
#include "common/ctl/commands/fields.h"
#include "common/ctl/session.h"
#include "common/ctl/text/amounts.h"
#include "common/ctl/text/table.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

void PrintScrapeTargets(const v1::GetStatusResponse& status, const Printer& out) {
  Table table(out, {{"JOB"},
                    {"URL"},
                    {"HEALTH", Column::kFixed},
                    {"SCRAPED", Column::kNumber, kOptional},
                    {"TOOK", Column::kNumber, kOptional},
                    {"ERROR", Column::kProse}});
  for (const v1::ScrapeTargetStatus& target : status.scrape_targets()) {
    table.Add({target.job(), target.url(),
               EnumWord(v1::ScrapeHealth_Name(target.health()), "HEALTH_"),
               ShowAge(target.last_scrape(), WallNow()),
               target.has_last_duration() ? ShowLength(LengthOf(target.last_duration())) : "",
               target.last_error()});
  }
  table.Flush();
  if (status.unlisted_scrape_targets() > 0) {
    out.Line("The service leaves out " + Counted(status.unlisted_scrape_targets(), "more target"));
  }
  for (const v1::ScrapeJobStatus& job : status.scrape_jobs()) {
    out.Line(absl::StrCat("Job ", job.name(), ": ", Counted(job.targets(), "target"), ", ",
                          job.up(), " up, ", job.down(), " down, ", job.dropped(), " dropped"));
    for (const std::string& error : job.errors()) out.Line("  " + error, 4);
  }
}

void PrintDialled(const v1::GetStatusResponse& status, const Printer& out) {
  Table table(out, {{"ADDRESS"},
                    {"ROLE", Column::kFixed},
                    {"STATE", Column::kFixed},
                    {"ERROR", Column::kProse}});
  for (const v1::Target& target : status.targets()) {
    table.Add({target.address(), target.sibling() ? "sibling" : "peer",
               target.connected() ? "connected" : "disconnected", target.last_error()});
  }
  table.Flush();
}

class TargetsAction final : public Action {
 public:
  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto status,
                             session.Call<v1::GetStatusResponse>(v1::GetStatusRequest()));
    const bool scrapes = !status.scrape_targets().empty() || !status.scrape_jobs().empty();
    if (session.is_json()) {
      v1::GetStatusResponse shown;
      *shown.mutable_targets() = status.targets();
      *shown.mutable_scrape_jobs() = status.scrape_jobs();
      *shown.mutable_scrape_targets() = status.scrape_targets();
      shown.set_unlisted_scrape_targets(status.unlisted_scrape_targets());
      session.PrintJson(shown);
    } else if (!scrapes && status.targets().empty()) {
      session.err().Line(status.name() + " scrapes nothing, and dials nobody.");
    } else {
      PrintScrapeTargets(status, session.out());
      if (scrapes && !status.targets().empty()) session.out().Line();
      PrintDialled(status, session.out());
    }
    const auto is_up = [](const auto& target) { return target.health() == v1::SCRAPE_HEALTH_UP; };
    const auto is_sound = [](const auto& job) { return job.errors().empty(); };
    return YesIf(std::ranges::all_of(status.scrape_targets(), is_up) &&
                 std::ranges::all_of(status.scrape_jobs(), is_sound) &&
                 std::ranges::all_of(status.targets(), &v1::Target::connected));
  }
};

}  // namespace

void AddTargetsCommand(Commands& commands) {
  commands.push_back(
      {"targets", "List what a service scrapes and dials, with the errors", Make<TargetsAction>});
}

}  // namespace gapless::ctl
