#include "parent-svc/discovery/children_file.h"

#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/flags/flag_types.h"
#include "common/model/series_name.h"

namespace gapless::discovery {
namespace {

constexpr size_t kMaxNamedLines = 3;

absl::Status AddChildLine(absl::string_view line, NamedAddresses& addresses) {
  const std::vector<std::string> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  GAPLESS_ASSIGN_OR_RETURN(const HostPort address, flags::PeerAddressFlag().parse(words[0]));
  if (words.size() == 1) {
    addresses.try_emplace(address);
    return absl::OkStatus();
  }
  const std::string& name = words[1];
  if (words.size() > 2 || HostPort::Parse(name) || name.front() == '"' || name.front() == '\'') {
    return flags::Expected("one HOST:PORT, and at most a child's name without quotes", ToStd(line));
  }
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(name));
  std::string& known = addresses[address];
  if (!known.empty() && known != name) {
    return absl::InvalidArgumentError("an earlier line gives this address the name " +
                                      Quoted(known));
  }
  known = name;
  return absl::OkStatus();
}

}  // namespace

Finding ParseChildren(std::string_view text) {
  if (HasUtf16Mark(text)) return {.fault = "the file is UTF-16: save it as UTF-8"};
  const std::string lines = absl::StrReplaceAll(ToAbsl(text), {{"\r\n", "\n"}, {"\r", "\n"}});
  NamedAddresses addresses;
  std::vector<std::string> faults;
  size_t number = 0;
  size_t bad_lines = 0;
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = ToAbsl(WithoutUtf8Mark(ToStd(line)));
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    const absl::Status status = AddChildLine(line, addresses);
    if (!status.ok() && ++bad_lines <= kMaxNamedLines) {
      faults.push_back(absl::StrCat("line ", number, ": ", status.message()));
    }
    if (addresses.size() > kMaxFoundAddresses) {
      return {.fault = absl::StrCat("the limit is ", kMaxFoundAddresses, " addresses")};
    }
  }
  if (bad_lines > kMaxNamedLines) faults.push_back(absl::StrCat(bad_lines, " bad lines in all"));
  return {std::move(addresses), absl::StrJoin(faults, "; ")};
}

Finding ReadChildrenFile(const std::string& path) {
  // A pipe would wait for its writer, and could be read only once.
  if (std::error_code error; std::filesystem::is_other(path, error)) {
    return {.fault = "it is not a regular file"};
  }
  const absl::StatusOr<std::string> text = ReadFile(path, "it", kMaxChildrenFileBytes);
  return text.ok() ? ParseChildren(*text) : Finding{.fault = MessageOf(text.status())};
}

std::optional<Finding> ChildrenFile::Look() {
  Finding finding = ReadChildrenFile(path_);
  const bool is_settled = !previous_ || *previous_ == finding;
  previous_ = std::move(finding);
  return is_settled ? previous_ : std::nullopt;
}

}  // namespace gapless::discovery
