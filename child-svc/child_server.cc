#include "child-svc/child_server.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/numbers.h"
#include "child-svc/collection/collection.h"
#include "child-svc/input/importer.h"
#include "child-svc/input_metrics.h"
#include "child-svc/remote_write/receiver.h"
#include "child-svc/store_sink.h"
#include "child-svc/write_rpc.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/ephemeral.h"

namespace gapless {
namespace {

constexpr uint64_t kMaxImportBytes = uint64_t{64} << 30;
constexpr int kMaxImports = 16;
constexpr int kMaxRemoteWrites = 32;

// The time of an import's lines that have none.
absl::StatusOr<Time> DefaultTimeOf(const HttpRequest& request) {
  const std::vector<std::string> given = request.Params("timestamp");
  if (given.empty()) return WallNow();
  if (given.size() > 1) return absl::InvalidArgumentError("timestamp is given twice");
  int64_t millis = 0;
  if (!absl::SimpleAtoi(given.front(), &millis)) {
    return absl::InvalidArgumentError("timestamp: expected Unix milliseconds, not " +
                                      Quoted(given.front()));
  }
  return FromUnixMillis(millis);
}

class Child final : public Extension {
 public:
  Child(Service& service, const ChildOptions& options)
      : service_(service), options_(options), sink_(service.runner(), service.options()) {}

  // Gives the child its place in the store, so that parents know it before it has a sample.
  absl::Status Register(const Labels& labels) {
    is_ephemeral_ = IsEphemeral(labels);
    GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, service_.runner().store().Begin());
    if (const ChildStore* child = transaction.Find(name())) {
      if (child->state().upstream) {
        return absl::FailedPreconditionError("this data directory has " + Quoted(name()) +
                                             " as a copy or as forgotten: choose another --name");
      }
      if (!child->extent().empty()) newest_stored_ = child->extent().before;
    }
    if (!transaction.writable().ok()) return absl::OkStatus();
    transaction.FindOrAdd(name()).EditState().labels = labels;
    return transaction.Commit();
  }

  absl::Status OpenCollection() {
    const Collection::Options options{.data_directory = options_.service.data_directory,
                                      .targets = options_.targets,
                                      .proc_directory = options_.host_metrics
                                                            ? std::optional(options_.proc_directory)
                                                            : std::nullopt,
                                      .ticks = {options_.interval, newest_stored_}};
    GAPLESS_ASSIGN_OR_RETURN(
        collection_, Collection::Open(options, service_.runner().store(), intake_, exporters_));
    return absl::OkStatus();
  }

  void Start() override {
    service_.replicator().switchboard().SetTargets(options_.parents);
    collection_->Start();
  }

  void AddMetrics(const ServiceStatus& /*status*/, MetricsPage& page) const override {
    page.Add("gapless_child_info", "This child's name, and whether it is ephemeral. Always 1.",
             {{"child", name()}, {"ephemeral", is_ephemeral_ ? "true" : "false"}}, 1);
    sink_.AddMetrics(page);
    AddOmissionMetrics(omissions_, page);
    if (collection_) AddCollectionMetrics(*collection_, page);
  }

  WriteApi write_api() override {
    return [this](const v1::WriteRequest& request, v1::WriteResponse& response) {
      FilteredSink sink(intake_);
      return WriteCharts(sink, name(), WallNow(), request, response);
    };
  }

  absl::StatusOr<HttpResponse> Import(HttpRequest& request) {
    GAPLESS_ASSIGN_OR_RETURN(ExtraLabels extra_labels, ExtraLabels::Of(request));
    GAPLESS_ASSIGN_OR_RETURN(const Time time, DefaultTimeOf(request));
    FilteredSink sink(intake_);
    Importer importer(sink, name(), time, {}, std::move(extra_labels));
    GAPLESS_RETURN_IF_ERROR(request.ReadBody(
        kMaxImportBytes, [&](std::string_view chunk) { return importer.Feed(chunk); }));
    GAPLESS_ASSIGN_OR_RETURN(const ImportReport report, importer.Finish());
    omissions_.Add("import", Omission::kMalformed, report.malformed);
    if (report.refused > 0) return HttpResponse{.code = 400, .body = report.ToText()};
    return HttpResponse{.code = 204};
  }

  RemoteWriteReceiver& remote_write() { return remote_write_; }

 private:
  const std::string& name() const { return options_.service.name; }

  Service& service_;
  const ChildOptions& options_;
  StoreSink sink_;
  Omissions omissions_;
  LocalExporters exporters_{name(), options_.filter};
  const Intake intake_{name(), options_.filter, sink_, omissions_, [this](const WriteBatch& batch) {
                         if (options_.host_metrics) exporters_.Observe(batch);
                       }};
  RemoteWriteReceiver remote_write_{intake_};
  std::optional<Time> newest_stored_;
  bool is_ephemeral_ = false;
  std::unique_ptr<Collection> collection_;  // Null under --read-only.
};

}  // namespace

absl::Status StartChild(Service& service, const ChildOptions& options) {
  std::vector<Label> given;
  given.reserve(options.labels.size());
  for (const auto& [name, value] : options.labels) given.push_back({name, value});
  if (options.ephemeral && std::ranges::count(given, kEphemeralLabel) == 0) {
    given.push_back(kEphemeralLabel);
  }
  const absl::StatusOr<Labels> labels = Labels::From(given);
  if (!labels.ok()) return absl::InvalidArgumentError("--label: " + MessageOf(labels.status()));

  const auto child = [&service]() -> Child& { return dynamic_cast<Child&>(service.extension()); };
  service.Post(
      "/api/v1/import", Right::kWrite,
      [=](HttpRequest& request) { return child().Import(request); }, kMaxImports);
  service.Post(
      "/api/v1/write", Right::kWrite,
      [=](HttpRequest& request) { return child().remote_write().Receive(request); },
      kMaxRemoteWrites);
  return service.Start([&]() -> absl::StatusOr<std::unique_ptr<Extension>> {
    auto extension = std::make_unique<Child>(service, options);
    GAPLESS_RETURN_IF_ERROR(extension->Register(*labels));
    if (!options.service.read_only) GAPLESS_RETURN_IF_ERROR(extension->OpenCollection());
    return extension;
  });
}

}  // namespace gapless
