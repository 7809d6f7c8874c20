#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "common/base/files.h"
#include "tests/support/store/model_check.h"
#include "tests/support/store/rig.h"
#include "tests/unit/rocks/faulty_files.h"

namespace gapless::rocks {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Directory : public testing::Test {
 protected:
  auto Listing() const {
    std::map<fs::path, fs::file_time_type> listing;
    for (const auto& entry : fs::recursive_directory_iterator(files_.root())) {
      listing[entry] = entry.last_write_time();
    }
    return listing;
  }

  void ExpectRefused(const fs::path& path, const char* problem) const {
    const auto before = Listing();
    EXPECT_THAT(RocksDisk::Lock(path, {}).status().ToString(), HasSubstr(problem));
    EXPECT_EQ(Listing(), before);
  }

  FaultyFiles files_;
};

TEST_F(Directory, HoldsAStoreThatAgreesWithAPlainMap) {
  for (uint64_t seed = 1000; seed < 1003 && !HasFailure(); ++seed) {
    FaultyFiles files;
    CheckAgainstModel(*files.Lock({.write_buffer_bytes = 65536, .file_bytes = 32768}), seed, 120);
  }
}

TEST_F(Directory, IsRefusedWhenLocked) {
  const auto disk = files_.Lock();
  ExpectRefused(files_.data(), "is locked by another process");
}

TEST_F(Directory, IsRefusedWhenForeign) {
  std::ofstream(files_.root() / "notes.txt") << "mine";
  ExpectRefused(files_.root(), "holds no Gapless store: it has \"notes.txt\"");
  ExpectRefused(files_.root() / "notes.txt", "cannot be created");
}

TEST_F(Directory, IsRefusedWhenOfANewerFormat) {
  std::ofstream(files_.root() / "FORMAT") << "gapless store format 3\n";
  ExpectRefused(files_.root(), "has format 3, and this release reads 1 to 2");
}

TEST_F(Directory, IsRefusedWhenUnwritable) {
  fs::permissions(files_.root(), fs::perms(0555));
  const auto lock_as_plain_user = [&] {
    constexpr uid_t kNobody = 65534;
    if (::getuid() == 0 && ::setuid(kNobody) != 0) ::_exit(1);
    std::cerr << RocksDisk::Lock(files_.root(), {}).status();
    ::_exit(0);
  };
  EXPECT_EXIT(lock_as_plain_user(), testing::ExitedWithCode(0), "is not writable");
  EXPECT_TRUE(Listing().empty());
  fs::permissions(files_.root(), fs::perms::owner_all);
}

TEST_F(Directory, HasABackupThatKnowsWhenItIsCutShort) {
  const auto disk = files_.Lock();
  Rig rig(*disk);
  Samples written;
  for (const Rows& rows : {Rows{.count = 100}, Rows{.prefix = "last", .count = 100}}) {
    rig.Reopen();
    rig.Add(rows);
    rows.AddTo(written);
  }
  const fs::path path = files_.root() / "backup";
  ASSERT_OK(rig.store().Backup(path));
  const fs::path manifest = ListFiles(path / "tables", "MANIFEST").back();
  fs::resize_file(manifest, FileBytes(manifest) - 20);

  const auto copy = RocksDisk::Lock(path, {}).value();
  Rig restored(*copy);
  EXPECT_TRUE(Same(restored.Read(), written));
}

TEST_F(Directory, HasABackupThatOpens) {
  const auto disk = files_.Lock();
  Rig rig(*disk);
  rig.Add({.count = 100});
  rig.Seal();
  rig.Reopen();
  rig.Add({.prefix = "logged"});
  const Samples saved = rig.Read();
  const fs::path path = files_.root() / "backup";
  ASSERT_OK(rig.store().Backup(path));
  rig.Add({.prefix = "later"});
  EXPECT_THAT(rig.store().Backup(path).ToString(), HasSubstr("holds a store already"));

  const auto copy = RocksDisk::Lock(path, {}).value();
  Rig restored(*copy);
  EXPECT_TRUE(Same(restored.Read(), saved));
  EXPECT_EQ(restored.store().stats().store_id, rig.store().stats().store_id);
  EXPECT_EQ(restored.store().stats().repairs.count, 0);
}

}  // namespace
}  // namespace gapless::rocks
