#include "common/query/csv.h"

#include <gtest/gtest.h>

#include <limits>
#include <utility>

namespace gapless::query {
namespace {

TEST(Csv, TextIsQuotedAndNeverAFormula) {
  for (const auto& [text, cell] :
       std::initializer_list<std::pair<const char*, const char*>>{{"", ""},
                                                                  {"a-b=c größe", "a-b=c größe"},
                                                                  {"a,b", R"("a,b")"},
                                                                  {R"(say "x")", R"("say ""x""")"},
                                                                  {"a\r\nb", "\"a\r\nb\""},
                                                                  {"=1+1", "'=1+1"},
                                                                  {"+1", "'+1"},
                                                                  {"-1", "'-1"},
                                                                  {"@A1", "'@A1"},
                                                                  {"  =1", "'  =1"},
                                                                  {"\uff1d1", "'\uff1d1"},
                                                                  {R"("=1)", R"("'""=1")"},
                                                                  {"\t=1", "\"'\t'=1\""},
                                                                  {"a;=1", R"("a;'=1")"},
                                                                  {"a\n=1", "\"a\n'=1\""}}) {
    EXPECT_EQ(CsvText(text).cell(), cell);
  }
}

TEST(Csv, NumbersStayNumbersAndTimesKeepTheirMilliseconds) {
  std::string text;
  const CsvWriter::Sink sink = [&](std::string_view piece) {
    text += piece;
    return absl::OkStatus();
  };
  CsvWriter csv(sink, {"a", "b"});
  const double infinity = std::numeric_limits<double>::infinity();
  csv.Add(FromUnixMillis(0)).Add(FromUnixMillis(1'709'251'199'007)).Add(kAllTime.before);
  ASSERT_TRUE(csv.EndRow().ok());
  csv.Add(-1.5).Add(-1e300).Add(0.1).Add(std::numeric_limits<uint64_t>::max());
  csv.Add(infinity).Add(-infinity).Add(-std::numeric_limits<double>::quiet_NaN());
  ASSERT_TRUE(csv.EndRow().ok());
  ASSERT_TRUE(csv.Finish().ok());
  EXPECT_EQ(text,
            "\ufeffa,b\r\n"
            "1970-01-01 00:00:00.000,2024-02-29 23:59:59.007,4199-11-24 01:22:57.664\r\n"
            "-1.5,-1e+300,0.1,18446744073709551615,Inf,'-Inf,NaN\r\n");
}

TEST(Csv, RowsGoOutInPiecesAndAFailedWriteIsReported) {
  size_t largest = 0;
  int pieces = 0;
  const CsvWriter::Sink sink = [&](std::string_view piece) {
    largest = std::max(largest, piece.size());
    return ++pieces < 3 ? absl::OkStatus() : absl::UnavailableError("gone");
  };
  CsvWriter csv(sink, {"n"});
  absl::Status status;
  for (uint64_t i = 0; i < 1'000'000 && status.ok(); ++i) status = csv.Add(i).EndRow();
  EXPECT_EQ(status, absl::UnavailableError("gone"));
  EXPECT_LT(largest, 65 * 1024);
}

}  // namespace
}  // namespace gapless::query
