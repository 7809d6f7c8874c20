#include "tests/unit/rocks/faulty_files.h"

#include <gtest/gtest.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <rocksdb/system_clock.h>

#include <cstdlib>
#include <fstream>

#include "common/base/files.h"
#include "common/base/status.h"
#include "common/rocks/table_guard.h"

namespace gapless::rocks {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

namespace {

// RocksDB sleeps for a second after each error in the background.
class HastyClock final : public rocksdb::SystemClockWrapper {
 public:
  HastyClock() : SystemClockWrapper(SystemClock::Default()) {}
  const char* Name() const override { return "HastyClock"; }
  void SleepForMicroseconds(int micros) override {
    target_->SleepForMicroseconds(std::min(micros, 1000));
  }
};

class HastyEnv final : public rocksdb::EnvWrapper {
 public:
  explicit HastyEnv(std::unique_ptr<Env> env) : EnvWrapper(std::move(env)) {
    file_system_ = target()->GetFileSystem();
    system_clock_ = std::make_shared<HastyClock>();
  }
};

}  // namespace

// Syncs are only noted, which keeps the tests quick.
class FaultyFiles::File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(std::unique_ptr<FSWritableFile> file, std::string name, FaultyFiles& files)
      : FSWritableFileOwnerWrapper(std::move(file)), name_(std::move(name)), files_(files) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    if (--files_.changes_until_power_cut < 0) return IOStatus::IOError("no power");
    uint64_t room = files_.capacity_bytes;
    if (room != UINT64_MAX) room -= std::min(room, TreeBytes(files_.data()));
    const IOStatus status =
        target()->Append({data.data(), std::min(room, data.size())}, options, debug);
    return room < data.size() ? IOStatus::NoSpace("No space left on device") : status;
  }

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }

  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    if (--files_.changes_until_power_cut < 0) return IOStatus::IOError("no power");
    if (files_.syncs_fail) return IOStatus::IOError("the sync failed");
    const std::lock_guard lock(files_.mutex_);
    files_.synced_bytes_[name_] = FileBytes(name_);
    return IOStatus::OK();
  }

  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Sync(options, debug);
  }

 private:
  const std::string name_;
  FaultyFiles& files_;
};

class FaultyFiles::System final : public rocksdb::FileSystemWrapper {
 public:
  explicit System(FaultyFiles& files) : FileSystemWrapper(FileSystem::Default()), files_(files) {}

  const char* Name() const override { return "FaultyFiles"; }

  IOStatus NewSequentialFile(const std::string& name, const rocksdb::FileOptions& options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file,
                             IODebugContext* debug) override {
    files_.opens += name.ends_with("CURRENT") ? 1 : 0;
    return target()->NewSequentialFile(name, options, file, debug);
  }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    if (--files_.changes_until_power_cut < 0) return IOStatus::IOError("no power");
    IOStatus status = target()->NewWritableFile(name, options, file, debug);
    if (!status.ok()) return status;
    *file = std::make_unique<File>(std::move(*file), name, files_);
    const std::lock_guard lock(files_.mutex_);
    files_.synced_bytes_[name] = 0;
    return status;
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    if (--files_.changes_until_power_cut < 0) return IOStatus::IOError("no power");
    return target()->RenameFile(from, to, options, debug);
  }

  // The directory is largest just before it shrinks.
  IOStatus DeleteFile(const std::string& name, const IOOptions& options,
                      IODebugContext* debug) override {
    if (--files_.changes_until_power_cut < 0) return IOStatus::IOError("no power");
    const std::lock_guard lock(files_.mutex_);
    files_.peak_bytes = std::max(files_.peak_bytes.load(), TreeBytes(files_.data()));
    return target()->DeleteFile(name, options, debug);
  }

 private:
  FaultyFiles& files_;
};

uint64_t SeedOfRound() {
  return GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
}

FaultyFiles::FaultyFiles()
    : env_(std::make_unique<HastyEnv>(
          rocksdb::NewCompositeEnv(GuardTableFiles(std::make_shared<System>(*this))))) {}

FaultyFiles::~FaultyFiles() = default;

std::unique_ptr<RocksDisk> FaultyFiles::Lock(RocksOptions options) {
  options.env = env_.get();
  return RocksDisk::Lock(data(), options).value();
}

void FaultyFiles::RestorePower(std::mt19937_64& random) {
  for (const auto& [name, synced] : std::exchange(synced_bytes_, {})) {
    if (FileBytes(name) <= synced) continue;
    const uint64_t unsynced = FileBytes(name) - synced;
    const uint64_t kept = random() % 3 == 0 ? 0 : random() % (unsynced + 1);
    std::filesystem::resize_file(name, synced + kept);
    if (name.ends_with(".log") && random() % 2 == 0) {
      std::ofstream(name, std::ios::app)
          << std::string(unsynced - kept, random() % 2 == 0 ? 0 : 'x');
    }
  }
  changes_until_power_cut = kNever;
}

}  // namespace gapless::rocks
