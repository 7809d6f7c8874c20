#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/ctl/command.h"
#include "common/ctl/connection/routes.h"
#include "common/ctl/json.h"
#include "common/ctl/output_file.h"
#include "common/ctl/session.h"
#include "common/ctl/text/amounts.h"

namespace gapless::ctl {
namespace {

namespace fs = std::filesystem;

// A parent that is busy, or reopens its store after a deletion, asks for the file again.
constexpr int kMaxPosts = 5;

// Each month's bundle or receipt replaces the last, but a slip must not cost any other file.
absl::StatusOr<std::unique_ptr<OutputFile>> CreateBundleFile(const fs::path& path) {
  constexpr std::string_view kStart = "GAPLESS-BUNDLE-";
  std::error_code error;
  if (const fs::file_status found = fs::symlink_status(path, error); fs::exists(found)) {
    std::string start(kStart.size(), '\0');
    if (fs::is_regular_file(found)) std::ifstream(path).read(start.data(), std::ssize(start));
    if (start != kStart) {
      return absl::InvalidArgumentError(Quoted(path.string()) +
                                        " exists, and is no bundle or receipt: name another file");
    }
  }
  return OutputFile::Create(path, 0666);
}

// Posts a file, and gives the answer's body to `write`.
absl::Status PostFile(Session& session, const std::string& route, const std::string& path,
                      const std::function<absl::Status(std::string_view)>& write) {
  const auto cannot_read = [&] {
    const std::string why = std::generic_category().message(errno);
    return absl::DataLossError(absl::StrCat("cannot read ", Quoted(path), ": ", why));
  };
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return cannot_read();
  const uint64_t size = FileBytes(path);
  uint64_t sent = 0;
  const auto read = [&](std::span<char> buffer) -> absl::StatusOr<size_t> {
    const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
    if (count < 0) return cannot_read();
    sent += count;
    return count;
  };
  const auto keep_waiting = [&] {
    session.terminal().SetProgress(
        absl::StrCat("Sent ", ShowBytes(sent), size == 0 ? "" : " of " + ShowBytes(size)));
    return session.KeepWaiting();
  };
  for (int attempt = 1;; ++attempt, sent = 0) {
    absl::Status status = CallRoute(session.connection(), route, {read, write, keep_waiting});
    if (!absl::IsResourceExhausted(status) || attempt == kMaxPosts ||
        ::lseek(file.get(), 0, SEEK_SET) != 0) {
      return status;
    }
    session.err().Line(absl::StrCat(status.message(), ". Trying again."));
    GAPLESS_RETURN_IF_ERROR(session.Sleep(std::chrono::seconds(attempt)));
  }
}

Answer ReportFile(Session& session, const char* field, const std::string& path,
                  const std::string& sentence) {
  session.is_json() ? session.out().Verbatim(ToJson({{field, path}}) + "\n")
                    : session.out().Line(sentence, 0);
  return Answer::kYes;
}

class MakeBundleAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperand(flags::TextFlag("PARENT"), Syntax::kRequired, &parent_);
    syntax.AddOperand(flags::TextFlag("FILE"), Syntax::kRequired, &path_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto file, CreateBundleFile(path_));
    const auto keep_waiting = [&] {
      session.terminal().SetProgress("Written " + ShowBytes(file->size()));
      return session.KeepWaiting();
    };
    GAPLESS_RETURN_IF_ERROR(
        CallRoute(session.connection(), "/api/v1/bundle?parent=" + http::PercentEscaped(parent_),
                  {.write = [&](std::string_view piece) { return file->Write(piece); },
                   .keep_waiting = keep_waiting}));
    GAPLESS_RETURN_IF_ERROR(file->Commit());
    return ReportFile(session, "bundle", path_,
                      absl::StrCat("Wrote ", ShowBytes(file->size()), " to ", path_,
                                   ". Take it to ", parent_, ", for `bundle load`."));
  }

 private:
  std::string parent_;
  std::string path_;
};

class LoadBundleAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperand(flags::TextFlag("FILE"), Syntax::kRequired, &path_);
    syntax.flags.Add("receipt", "Where the receipt goes, if not beside the bundle as NAME.receipt",
                     "", flags::TextFlag("FILE"), &receipt_path_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    if (receipt_path_.empty()) receipt_path_ = fs::path(path_).replace_extension(".receipt");
    if (std::error_code error; fs::equivalent(path_, receipt_path_, error)) {
      return absl::InvalidArgumentError(
          "the receipt would replace the bundle: give --receipt. To hand a receipt to the child, "
          "use `bundle receipt`");
    }
    GAPLESS_ASSIGN_OR_RETURN(const auto receipt, CreateBundleFile(receipt_path_));
    GAPLESS_RETURN_IF_ERROR(PostFile(session, "/api/v1/bundle", path_, [&](std::string_view piece) {
      return receipt->Write(piece);
    }));
    GAPLESS_RETURN_IF_ERROR(receipt->Commit());
    return ReportFile(
        session, "receipt", receipt_path_,
        absl::StrCat("Loaded. Take ", receipt_path_, " back to the child, for `bundle receipt`."));
  }

 private:
  std::string path_;
  std::string receipt_path_;
};

class GiveReceiptAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperand(flags::TextFlag("FILE"), Syntax::kRequired, &path_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_RETURN_IF_ERROR(PostFile(session, "/api/v1/receipt", path_,
                                     [](std::string_view /*piece*/) { return absl::OkStatus(); }));
    return ReportFile(session, "receipt", path_,
                      "The child has the receipt. Its next bundle has only what is new.");
  }

 private:
  std::string path_;
};

}  // namespace

void AddBundleCommands(Commands& commands) {
  commands.push_back({"bundle make", "At a child: write all that PARENT lacks to a file",
                      Make<MakeBundleAction>, "", "child"});
  commands.push_back(
      {"bundle load", "At a parent: take a bundle, and write its receipt", Make<LoadBundleAction>});
  commands.push_back({"bundle receipt", "Back at the child: hand it that receipt",
                      Make<GiveReceiptAction>, "", "child"});
}

}  // namespace gapless::ctl
