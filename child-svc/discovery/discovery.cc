#include "child-svc/discovery/discovery.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <variant>

#include "absl/strings/str_join.h"
#include "child-svc/discovery/dns_provider.h"
#include "child-svc/discovery/file_provider.h"
#include "child-svc/discovery/http_provider.h"
#include "child-svc/discovery/kubernetes_provider.h"
#include "child-svc/discovery/provider.h"
#include "common/base/clock.h"
#include "common/base/mutex.h"

namespace gapless::child {
namespace {

// Files have a thread of their own, so that servers that hang cannot delay them.
constexpr size_t kMaxRemoteRefreshes = 8;
// Sources that answer one after another share a call of the listener.
constexpr Millis kListenerPause(100);
constexpr Millis kMaxRefreshInterval = std::chrono::days(365);

struct ProviderMaker {
  const Discovery::Options& options;

  std::unique_ptr<Provider> operator()(const StaticDiscovery&) const { return nullptr; }
  std::unique_ptr<Provider> operator()(const FileDiscovery& config) const {
    return MakeFileProvider(config);
  }
  std::unique_ptr<Provider> operator()(const DnsDiscovery& config) const {
    return MakeDnsProvider(config, options.dns_servers);
  }
  std::unique_ptr<Provider> operator()(const HttpDiscovery& config) const {
    return MakeHttpProvider(config);
  }
  std::unique_ptr<Provider> operator()(const KubernetesDiscovery& config) const {
    return MakeKubernetesProvider(config);
  }
};

// Equal settings have equal keys, and few others do.
struct KeyMaker {
  std::string operator()(const StaticDiscovery&) const { return ""; }
  std::string operator()(const FileDiscovery& config) const {
    return absl::StrJoin(config.files, " ");
  }
  std::string operator()(const DnsDiscovery& config) const {
    return absl::StrJoin(config.names, " ");
  }
  std::string operator()(const HttpDiscovery& config) const { return config.url; }
  std::string operator()(const KubernetesDiscovery& config) const { return config.api_server; }
};

}  // namespace

// Jobs with the same settings share one, if it has a provider.
struct TargetSource {
  TargetSource(DiscoveryConfig settings, const Discovery::Options& options)
      : config(std::move(settings)), provider(std::visit(ProviderMaker{options}, config)) {
    if (const auto* fixed = std::get_if<StaticDiscovery>(&config)) {
      finding.emplace();
      for (const TargetGroup& group : fixed->groups) {
        finding->groups.push_back(std::make_shared<TargetGroup>(group));
      }
    }
  }

  const DiscoveryConfig config;
  const std::unique_ptr<Provider> provider;  // None for static_configs.
  // Under Discovery's lock.
  std::optional<Finding> finding;
  bool is_retired = false;
};

using TargetSources = std::vector<std::shared_ptr<TargetSource>>;
using SourceIndex = std::multimap<std::string, std::shared_ptr<TargetSource>>;

class Discovery::State {
 public:
  State(Listener listener, Options options)
      : listener_(std::move(listener)), options_(std::move(options)) {}

  ~State() {
    {
      const MutexLock lock(mutex_);
      is_stopping_ = true;
      for (const auto& [key, source] : sources_) Retire(*source);
      has_news_changed_.NotifyOne();
      schedule_changed_.NotifyAll();
    }
    teller_.join();
    for (Lane& lane : lanes_) lane.threads.clear();
  }

  void SetJobs(std::vector<ScrapeJob> jobs) {
    const MutexLock lock(mutex_);
    const SourceIndex old_sources = std::exchange(sources_, {});
    jobs_.clear();
    for (ScrapeJob& job : jobs) {
      TargetSources sources;
      sources.reserve(job.discovery.size());
      for (const DiscoveryConfig& config : job.discovery) {
        sources.push_back(SourceFor(config, old_sources));
      }
      jobs_.push_back({std::make_shared<ScrapeJob>(std::move(job)), std::move(sources)});
    }
    for (const auto& [key, source] : old_sources) source->is_retired = true;
    for (const auto& [key, source] : sources_) source->is_retired = false;
    for (const auto& [key, source] : old_sources) {
      if (source->is_retired) Retire(*source);
    }
    for (Lane& lane : lanes_) {
      std::erase_if(lane.waiting, [](const auto& entry) { return entry.second->is_retired; });
    }
    schedule_changed_.NotifyAll();
    has_news_ = true;
    has_news_changed_.NotifyOne();
  }

 private:
  struct Job {
    std::shared_ptr<const ScrapeJob> job;
    TargetSources sources;
  };

  // Threads that take turns at some sources.
  struct Lane {
    size_t max_threads = 0;
    std::multimap<Instant, std::shared_ptr<TargetSource>> waiting;  // By when they are due.
    std::vector<std::jthread> threads;
  };

  static std::shared_ptr<TargetSource> FindSource(const SourceIndex& sources,
                                                  const std::string& key,
                                                  const DiscoveryConfig& config) {
    for (auto [entry, end] = sources.equal_range(key); entry != end; ++entry) {
      if (entry->second->config == config) return entry->second;
    }
    return nullptr;
  }

  static void Retire(TargetSource& source) {
    source.is_retired = true;
    source.provider->Cancel();
  }

  std::shared_ptr<TargetSource> SourceFor(const DiscoveryConfig& config,
                                          const SourceIndex& old_sources)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const std::string key = std::visit(KeyMaker(), config);
    if (auto shared = FindSource(sources_, key, config)) return shared;
    if (auto kept = FindSource(old_sources, key, config))
      return sources_.emplace(key, kept)->second;
    auto source = std::make_shared<TargetSource>(config, options_);
    if (!source->provider) return source;
    sources_.emplace(key, source);
    Lane& lane = lanes_[source->provider->is_remote() ? 1 : 0];
    lane.waiting.emplace(Instant(), source);
    if (lane.threads.size() < lane.max_threads) {
      lane.threads.emplace_back([this, &lane] { RefreshInTurn(lane); });
    }
    return source;
  }

  void RefreshInTurn(Lane& lane) {
    while (const std::shared_ptr<TargetSource> source = TakeDue(lane)) {
      const Instant start = MonotonicNow();
      Finding finding = source->provider->Refresh();
      const MutexLock lock(mutex_);
      if (source->is_retired) continue;
      if (source->finding != finding) {
        has_news_ = true;
        has_news_changed_.NotifyOne();
      }
      source->finding = std::move(finding);
      lane.waiting.emplace(start + std::min(source->provider->interval(), kMaxRefreshInterval),
                           source);
      schedule_changed_.NotifyAll();
    }
  }

  // Null at the end.
  std::shared_ptr<TargetSource> TakeDue(Lane& lane) {
    const MutexLock lock(mutex_);
    while (!is_stopping_) {
      if (lane.waiting.empty()) {
        schedule_changed_.Wait(mutex_);
      } else if (const Instant due = lane.waiting.begin()->first; due > MonotonicNow()) {
        schedule_changed_.WaitUntil(mutex_, due);
      } else {
        return lane.waiting.extract(lane.waiting.begin()).mapped();
      }
    }
    return nullptr;
  }

  void TellListener() {
    Instant earliest;
    while (const std::optional<std::vector<DiscoveredJob>> jobs = TakeNews(earliest)) {
      listener_(*jobs);
      earliest = MonotonicNow() + kListenerPause;
    }
  }

  // Nothing at the end.
  std::optional<std::vector<DiscoveredJob>> TakeNews(Instant earliest) {
    const MutexLock lock(mutex_);
    while (!is_stopping_ && has_news_changed_.WaitUntil(mutex_, earliest)) continue;
    while (!is_stopping_ && !has_news_) has_news_changed_.Wait(mutex_);
    if (is_stopping_) return std::nullopt;
    has_news_ = false;
    std::vector<DiscoveredJob> news;
    for (const auto& [job, sources] : jobs_) {
      Finding all;
      for (const auto& source : sources) {
        if (source->finding) all.Add(*source->finding);
        all.is_pending |= !source->finding;
      }
      news.push_back({job, std::move(all.groups), !all.is_pending, std::move(all.errors)});
    }
    return news;
  }

  const Listener listener_;
  const Options options_;
  Mutex mutex_;
  CondVar has_news_changed_;
  CondVar schedule_changed_;
  std::vector<Job> jobs_ ABSL_GUARDED_BY(mutex_);
  SourceIndex sources_ ABSL_GUARDED_BY(mutex_);  // Those with a provider.
  bool has_news_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  // For local and for remote sources. Under the lock too, until the end.
  std::array<Lane, 2> lanes_ = {Lane{1}, Lane{kMaxRemoteRefreshes}};
  std::thread teller_{[this] { TellListener(); }};
};

Discovery::Discovery(Listener listener, Options options)
    : state_(std::make_unique<State>(std::move(listener), std::move(options))) {}

Discovery::~Discovery() = default;

void Discovery::SetJobs(std::vector<ScrapeJob> jobs) { state_->SetJobs(std::move(jobs)); }

}  // namespace gapless::child
