#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_join.h"
#include "common/access/enrolment.h"
#include "common/access/site_key.h"
#include "common/base/text.h"
#include "common/ctl/commands/consent.h"
#include "common/ctl/commands/fields.h"
#include "common/ctl/commands/listing.h"
#include "common/ctl/output_file.h"
#include "common/ctl/session.h"
#include "common/model/series_name.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

constexpr size_t kShownKeyDigits = 12;

absl::StatusOr<v1::ListSitesResponse> FindSite(Session& session, const std::string& child) {
  v1::ListSitesRequest request;
  request.set_child(child);
  return session.Call<v1::ListSitesResponse>(request);
}

absl::Status NoSuchSite(const std::string& child) {
  return absl::NotFoundError("no site " + Quoted(child) +
                             " is enrolled; `gaplessctl sites` lists them");
}

class EnrollAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperand(flags::TextFlag("NAME"), Syntax::kRequired, request_.mutable_child());
    syntax.flags.AddList("parent", "A parent as the site reaches it. By default, --server",
                         flags::PeerAddressFlag(), &parents_);
    syntax.flags.Add("output", "Where the file goes, if not to NAME.enrolment. - is stdout", "",
                     flags::TextFlag("FILE"), &path_);
    syntax.flags.AddSwitch("replace", "Revoke the key that the site has now", &replaces_);
    syntax.flags.AddSwitch("yes", "Do not ask before that", &has_consent_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const access::Enrolment enrolment, Prepare(session));
    // All that can fail here fails before the parent changes anything.
    std::unique_ptr<OutputFile> file;
    if (path_ != "-") {
      GAPLESS_ASSIGN_OR_RETURN(file, CreateFile());
      GAPLESS_RETURN_IF_ERROR(file->Write(enrolment.ToText()));
    }
    GAPLESS_ASSIGN_OR_RETURN(const bool may_go_on, MayReplace(session));
    if (!may_go_on) return Answer::kNo;
    request_.set_certificate(enrolment.identity.chain_pem);
    request_.set_replace(replaces_);
    GAPLESS_ASSIGN_OR_RETURN(const auto enrolled, session.Call<v1::EnrollResponse>(request_));
    if (!file) {
      session.out().Verbatim(enrolment.ToText());
      return Answer::kYes;
    }
    GAPLESS_RETURN_IF_ERROR(file->Commit());
    session.Report(enrolled, absl::StrCat("Enrolled ", request_.child(), ". Move ", path_,
                                          " to the site, and give it to gapless-child as "
                                          "--enrolment. It holds the site's key."));
    return Answer::kYes;
  }

 private:
  absl::StatusOr<access::Enrolment> Prepare(Session& session) {
    GAPLESS_RETURN_IF_ERROR(CheckNodeName(request_.child()));
    const ConnectionOptions& connection = session.connection();
    if (connection.ca_file.empty()) {
      return absl::InvalidArgumentError(
          "a site joins over TLS: give the parent --tls-cert, and gaplessctl its --tls-ca");
    }
    if (parents_.empty()) {
      GAPLESS_RETURN_IF_ERROR(CheckServerIsEnough(session));
      parents_ = {connection.server};
    }
    access::Enrolment enrolment{request_.child(), parents_, connection.server_name};
    GAPLESS_ASSIGN_OR_RETURN(enrolment.authorities, LoadAuthorities(connection));
    GAPLESS_ASSIGN_OR_RETURN(enrolment.identity, access::MakeSiteKey());
    return enrolment;
  }

  static absl::Status CheckServerIsEnough(Session& session) {
    if (session.connection().server.IsLoopback()) {
      return absl::InvalidArgumentError(
          "--server is on loopback: give --parent HOST:PORT, as the site reaches the parent");
    }
    GAPLESS_ASSIGN_OR_RETURN(const auto status,
                             session.Call<v1::GetStatusResponse>(v1::GetStatusRequest()));
    if (std::ranges::none_of(status.targets(), &v1::Target::sibling) && status.shard() == "0/1") {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        "there are several parents: give --parent HOST:PORT for each");
  }

  absl::StatusOr<std::unique_ptr<OutputFile>> CreateFile() {
    if (path_.empty() && request_.child().find('/') != std::string::npos) {
      return absl::InvalidArgumentError("the name has a slash, so name the file with --output");
    }
    if (path_.empty()) path_ = request_.child() + ".enrolment";
    if (std::error_code error;
        std::filesystem::exists(std::filesystem::symlink_status(path_, error))) {
      return absl::InvalidArgumentError(Quoted(path_) +
                                        " exists: remove it, or give another --output");
    }
    return OutputFile::Create(path_, 0600);
  }

  absl::StatusOr<bool> MayReplace(Session& session) const {
    if (!replaces_ || has_consent_) return true;
    return AskConsent(
        session, "Cut " + request_.child() + " off until it has the new file?",
        [] { return absl::OkStatus(); },
        "--replace cuts the site off until it has the new file, and there is no terminal to ask "
        "on: give --yes");
  }

  v1::EnrollRequest request_;
  std::vector<HostPort> parents_;
  std::string path_;
  bool replaces_ = false;
  bool has_consent_ = false;
};

class RevokeAction final : public Destructive {
  void DeclareOwn(Syntax& syntax) override {
    syntax.AddChild(Syntax::kRequired, request_.mutable_child());
  }

  absl::Status Preview(Session& session, const Printer& out, bool is_json) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto found, FindSite(session, request_.child()));
    if (found.sites().empty()) return NoSuchSite(request_.child());
    if (is_json) {
      session.PrintJson(found.sites(0));
    } else {
      out.Line(
          absl::StrCat("This would end the key of ", request_.child(), ", which was enrolled at ",
                       ShowTime(found.sites(0).enrolled(), session.zone()),
                       ". Its history would stay. To come back, it would need a new file."),
          0);
    }
    return absl::OkStatus();
  }

  std::string Question() const override { return "Revoke " + request_.child(); }

  absl::Status Destroy(Session& session) override {
    session.terminal().SetProgress("Waiting for the siblings");
    GAPLESS_ASSIGN_OR_RETURN(response_, session.Call<v1::RevokeResponse>(request_));
    const std::string uninformed = absl::StrJoin(response_.uninformed_siblings(), ", ");
    session.Report(
        response_,
        absl::StrCat("Revoked ", request_.child(),
                     uninformed.empty()
                         ? "."
                         : ", but not yet at " + uninformed +
                               ". The key works there until that parent hears from a sibling."));
    return absl::OkStatus();
  }

  Answer Outcome() const override { return YesIf(response_.uninformed_siblings().empty()); }

  v1::RevokeRequest request_;
  v1::RevokeResponse response_;
};

class SitesAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kOptional, request_.mutable_child());
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    Listing listing(session, "sites",
                    {{"SITE"},
                     {"STATE", Column::kFixed},
                     {"ENROLLED", Column::kNumber},
                     {"JOINED", Column::kNumber, kOptional},
                     {"REVOKED", Column::kNumber, kOptional},
                     {"KEY", Column::kFixed, kOptional}});
    const auto take = [&](const v1::ListSitesResponse& page) {
      const Time now = WallNow();
      for (const v1::Site& site : page.sites()) {
        listing.Add(site, {site.child(), EnumWord(v1::SiteState_Name(site.state()), "STATE_"),
                           ShowAge(site.enrolled(), now), ShowAge(site.joined(), now),
                           ShowAge(site.revoked(), now), site.key().substr(0, kShownKeyDigits)});
      }
      return true;
    };
    GAPLESS_RETURN_IF_ERROR(session.ForEachPage<v1::ListSitesResponse>(request_, take));
    if (listing.size() == 0 && !request_.child().empty()) return NoSuchSite(request_.child());
    listing.Finish(listing.size() == 0 ? "No site is listed. `enroll` adds one." : "");
    return Answer::kYes;
  }

 private:
  v1::ListSitesRequest request_;
};

}  // namespace

void AddSiteCommands(Commands& commands) {
  commands.push_back(
      {"enroll", "Make the one file with which a new site joins", Make<EnrollAction>, "Enroll"});
  commands.push_back({"sites", "List the enrolled sites, and who has never connected",
                      Make<SitesAction>, "ListSites"});
  commands.push_back({"revoke", "End a site's key, at this parent and its siblings",
                      Make<RevokeAction>, "Revoke"});
}

}  // namespace gapless::ctl
