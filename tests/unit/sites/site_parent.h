#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "parent-svc/sites/registry.h"
#include "tests/support/temporary_directory.h"

namespace gapless::sites {

inline std::string HashOf(size_t number) {
  std::string hash = std::to_string(number);
  hash.resize(access::kSiteKeyHashBytes, '.');
  return hash;
}

// A registry with a directory of its own, and a clock that moves at each reading.
struct SiteParent {
  SiteParent() { Restart(); }

  void Restart() {
    registry = Registry::Open({.file = file(),
                               .clock = [this] { return now += Millis(1); },
                               .on_revocation = [this] { ++revocations; }})
                   .value();
  }
  std::filesystem::path file() const { return directory.path() + "/sites"; }

  // "waiting", "joined" or "revoked", by name.
  std::map<std::string, std::string> States() const {
    std::map<std::string, std::string> states;
    registry->VisitSites("", [&](const v1::SiteKey& key) {
      states[key.child()] = key.joined() != 0 ? "joined" : "waiting";
      if (key.revoked() != 0) states[key.child()] = "revoked";
      return true;
    });
    return states;
  }
  // The child that the key may supply, or "".
  std::string Admit(size_t key) const {
    const auto holder = registry->Recognize(HashOf(key));
    return holder && !holder->revoked ? holder->child : "";
  }

  TemporaryDirectory directory;
  Time now = FromUnixMillis(1'800'000'000'000);
  int revocations = 0;
  std::shared_ptr<Registry> registry;
};

}  // namespace gapless::sites
