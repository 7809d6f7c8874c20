#include <gmock/gmock.h>
#include <snappy.h>

#include <random>

#include "absl/strings/str_split.h"
#include "child-svc/remote_write/receiver.h"
#include "child-svc/remote_write/request_writer.h"
#include "prometheus/remote.pb.h"
#include "prometheus/write_v2.pb.h"
#include "tests/unit/child/fake_intake.h"

namespace gapless::child {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* kV1 = "application/x-protobuf";
constexpr const char* kV2 = "application/x-protobuf;proto=io.prometheus.write.v2.Request";

class FakeRequest : public http::HttpRequest {
 public:
  FakeRequest(std::string type, std::string body)
      : type_(std::move(type)), body_(std::move(body)) {}

  http::HttpCaller caller() const override { return {}; }
  std::string Path() const override { return "/api/v1/write"; }
  absl::Status ReadForm(uint64_t /*max_bytes*/) override { return absl::UnimplementedError(""); }
  std::string Header(std::string_view name) const override {
    if (name == "Content-Length") return std::to_string(body_.size());
    return name == "Content-Type" ? type_ : "";
  }
  std::vector<std::string> Params(std::string_view) const override { return {}; }
  absl::Status ReadBody(uint64_t, const http::ByteSink& sink) override { return sink(body_); }
  absl::StatusOr<std::string> ReadSnappyBody(uint64_t) override { return body_; }

 private:
  std::string type_;
  std::string body_;
};

std::string Pack(const std::string& message) {
  std::string body;
  snappy::Compress(message.data(), message.size(), &body);
  return body;
}

template <typename Series>
Series& WithSample(Series& series, int64_t time = 5, double value = 1) {
  auto& sample = *series.add_samples();
  sample.set_timestamp(time);
  sample.set_value(value);
  return series;
}

class RemoteWriteTest : public testing::Test, public FakeIntake {
 protected:
  RemoteWriteTest() {
    for (const char* symbol : {"", "__name__", "m", "Help."}) v2_.add_symbols(symbol);
  }

  prompb::TimeSeries& AddV1(const std::vector<std::pair<std::string, std::string>>& labels) {
    prompb::TimeSeries& series = *v1_.add_timeseries();
    for (const auto& [name, value] : labels) {
      prompb::Label& label = *series.add_labels();
      label.set_name(name);
      label.set_value(value);
    }
    return WithSample(series);
  }
  prompb::v2::TimeSeries& AddV2(const std::vector<uint32_t>& references) {
    prompb::v2::TimeSeries& series = *v2_.add_timeseries();
    series.mutable_labels_refs()->Add(references.begin(), references.end());
    return WithSample(series);
  }

  // The code, the count of written samples where there is one, and the body.
  static std::string Post(RemoteWriteReceiver& receiver, std::string type, std::string body) {
    FakeRequest request(std::move(type), std::move(body));
    const auto result = receiver.Receive(request);
    const http::HttpResponse response =
        result.ok() ? *result : http::ErrorResponse(result.status());
    std::map<std::string, std::string> headers(response.headers.begin(), response.headers.end());
    return absl::StrCat(response.code, " [", headers["X-Prometheus-Remote-Write-Samples-Written"],
                        "] ", response.body);
  }
  std::string PostV1(const char* type = kV1) {
    return Post(receiver_, type, Pack(v1_.SerializeAsString()));
  }
  std::string PostV2(const char* type = kV2) {
    return Post(receiver_, type, Pack(v2_.SerializeAsString()));
  }

  RemoteWriteReceiver receiver_{intake};
  prompb::WriteRequest v1_;
  prompb::v2::Request v2_;
};

TEST_F(RemoteWriteTest, ChoosesTheVersionByContentType) {
  EXPECT_EQ(PostV1(), "204 [0] ");
  AddV1({{"__name__", "m"}});
  AddV2({1, 2});
  for (const char* type : {"", kV1, "Application/X-Protobuf; proto=prometheus.WriteRequest"}) {
    EXPECT_EQ(PostV1(type), "204 [1] ") << type;
  }
  EXPECT_EQ(PostV2(R"(application/x-protobuf ; Proto="io.prometheus.write.v2.Request")"),
            "204 [1] ");
  EXPECT_EQ(sink.text, "m 1 5\n");
  for (const std::string& answer : {PostV1("text/plain"), PostV2("application/x-protobuf;proto=v3"),
                                    PostV1(kV2), PostV2(kV1)}) {
    EXPECT_THAT(answer, StartsWith("415"));
  }
}

TEST_F(RemoteWriteTest, KeepsTheRestBesideWhatItRefuses) {
  AddV1({{"__name__", "bad"}, {"a", "\xe9"}});
  WithSample(AddV1({{"z", ""}, {"__name__", "m"}}), 5, 2);
  AddV1({{"a", "nameless"}});
  AddV1(std::vector<std::pair<std::string, std::string>>(1000, {"a", "b"}));
  EXPECT_THAT(PostV1(),
              AllOf(StartsWith(R"(400 [1] 1 samples written, 4 refused; series 1: "bad")"),
                    HasSubstr("not valid UTF-8"), HasSubstr("another value")));
  EXPECT_EQ(sink.text, "m 1 5\n");
  EXPECT_EQ(Omitted("remote_write", Omission::kMalformed), 3);

  AddV2({1, 4});
  AddV2({1});
  AddV2({1, 2});
  EXPECT_THAT(PostV2(), StartsWith("400 [1] 1 samples written, 2 refused; series 1: labels_refs"));
}

TEST_F(RemoteWriteTest, KnowsSeriesAgainInAnyOrderAndDescribesThemLater) {
  for (const char* name : {"a", "b", "a", "c"}) AddV1({{"__name__", name}});
  EXPECT_EQ(PostV1(), "204 [4] ");
  v1_.Clear();
  for (const char* name : {"a", "c", "ab"}) WithSample(AddV1({{"__name__", name}}), 6);
  prompb::MetricMetadata& family = *v1_.add_metadata();
  family.set_metric_family_name("c");
  family.set_help("Late.");
  EXPECT_EQ(PostV1(), "204 [6] ");
  EXPECT_EQ(sink.text, "a 1 5\nb 1 5\nc 1 5\na 1 6\nc 1 6\nab 1 5\nab 1 6\n");
  EXPECT_EQ(sink.metadata["c"].help, "Late.");
}

TEST_F(RemoteWriteTest, TellsAKnownSeriesFromOneThatHasMoreLabels) {
  const auto field = [](const std::string& bytes) {
    return absl::StrCat("\x0a", std::string(1, static_cast<char>(bytes.size())), bytes);
  };
  const std::string known = AddV1({{"__name__", "m"}}).SerializeAsString();
  const std::string longer = AddV1({{"__name__", "m"}, {"a", "next"}}).SerializeAsString();
  prompb::TimeSeries& late = AddV1({{"a", "after the sample"}});
  late.clear_samples();
  for (const std::string& other : {longer, known + late.SerializeAsString()}) {
    const std::string body = field(known) + field(known) + field(known) + field(other);
    EXPECT_EQ(Post(receiver_, kV1, Pack(body)), "204 [4] ");
  }
  EXPECT_EQ(sink.text, "m 1 5\nm{a=\"next\"} 1 5\nm{a=\"after the sample\"} 1 5\n");
}

TEST_F(RemoteWriteTest, KnowsSeriesAgainAfterRequestsThatOverlap) {
  const std::string name(100, 'm');
  int64_t time = 5;
  int under_way = 0;
  const auto post = [&] {
    v1_.Clear();
    AddV1({{"__name__", name}}).mutable_samples(0)->set_timestamp(time++);
    ++under_way;
    EXPECT_EQ(PostV1(), "204 [1] ");
  };
  sink.before_write = [&] {
    if (under_way < 4) post();
  };
  for (int round = 0; round < 3; ++round, under_way = 0) post();
  const std::vector<std::string> lines = absl::StrSplit(sink.text, '\n', absl::SkipEmpty());
  EXPECT_THAT(lines, AllOf(testing::SizeIs(12), testing::Each(StartsWith(name + " 1 "))));
}

TEST_F(RemoteWriteTest, DescribesAChartWhoseFirstRequestStoredNothing) {
  for (const std::string name : {"refused", "bare"}) {
    v1_.Clear();
    prompb::MetricMetadata& family = *v1_.add_metadata();
    family.set_metric_family_name(name);
    family.set_help("Help.");
    prompb::TimeSeries& series = AddV1({{"__name__", name}});
    if (name == "bare") series.clear_samples();
    sink.oldest = FromUnixMillis(6);
    PostV1();
    sink.metadata.clear();  // As a store passes over the description of a chart that it lacks.

    v1_.Clear();
    AddV1({{"__name__", name}}).mutable_samples(0)->set_timestamp(7);
    EXPECT_EQ(PostV1(), "204 [1] ");
    EXPECT_EQ(sink.metadata[name].help, "Help.") << name;
  }
}

TEST_F(RemoteWriteTest, KeepsTheMetadataOfBothVersions) {
  prompb::MetricMetadata& family = *v1_.add_metadata();
  family.set_metric_family_name("h");
  family.set_type(Raw(MetricType::kHistogram));
  family.set_help(std::string(kMaxHelpBytes + 1, 'x'));
  EXPECT_EQ(PostV1(), "204 [0] ");
  family.set_help("\xff");
  EXPECT_THAT(PostV1(), AllOf(StartsWith("400"), HasSubstr("help of \"h\"")));
  v1_.Clear();
  AddV1({{"__name__", "h_sum"}});
  EXPECT_EQ(PostV1(), "204 [1] ");
  EXPECT_EQ(sink.metadata["h_sum"],
            (Metadata{MetricType::kHistogram, std::string(kMaxHelpBytes, 'x')}));

  prompb::v2::Metadata& own = *AddV2({1, 2}).mutable_metadata();
  own.set_type(99);
  own.set_help_ref(3);
  EXPECT_EQ(PostV2(), "204 [1] ");
  EXPECT_EQ(sink.metadata["m"], (Metadata{MetricType::kUnknown, "Help."}));
}

TEST_F(RemoteWriteTest, RefusesABadHistogramOrExemplarAndKeepsTheRest) {
  prompb::TimeSeries& series = AddV1({{"__name__", "m"}});
  series.add_histograms()->set_count_int(3);
  EXPECT_THAT(PostV1(),
              AllOf(StartsWith("400 [1]"), HasSubstr("\"m\": a histogram has the count 3")));
  series.mutable_histograms(0)->mutable_positive_deltas()->Resize(100000, 0);
  EXPECT_THAT(PostV1(), AllOf(StartsWith("400 [1]"), HasSubstr("limit of 2048")));
  AddV2({1, 2}).add_exemplars()->add_labels_refs(99);
  EXPECT_THAT(PostV2(), AllOf(StartsWith("400 [1]"), HasSubstr("labels_refs")));
  EXPECT_EQ(Omitted("remote_write", Omission::kMalformed), 3);
}

TEST_F(RemoteWriteTest, SplitsALongSeriesIntoBatches) {
  prompb::TimeSeries& series = AddV1({{"__name__", "m"}});
  for (int i = 0; i < 128 * 1024; ++i) WithSample(series, 6 + i);
  EXPECT_EQ(PostV1(), "204 [131073] ");
  EXPECT_THAT(sink.batch_sizes, ElementsAre(128 * 1024, 1));
}

TEST_F(RemoteWriteTest, AsksForARetryWhenItCannotWrite) {
  AddV1({{"__name__", "m"}});
  const std::string fits = Pack(v1_.SerializeAsString());
  RemoteWriteReceiver small(intake, fits.size() + v1_.ByteSizeLong());
  EXPECT_THAT(Post(small, kV1, std::string(1000, '\0')), StartsWith("503")) << "before it is read";
  EXPECT_THAT(Post(small, kV1, Pack(v1_.SerializeAsString() + v1_.SerializeAsString())),
              StartsWith("503"));
  EXPECT_EQ(Post(small, kV1, fits), "204 [1] ");
  sink.failure = absl::UnavailableError("full");
  EXPECT_EQ(PostV1(), "503 [0] full\n");
}

TEST_F(RemoteWriteTest, NamesTheLimitThatARequestIsPast) {
  EXPECT_THAT(Post(receiver_, kV1, "\xff\xff\xff\xff\x0f"),
              AllOf(StartsWith("413"), HasSubstr("32MiB")));
  v2_.add_symbols(std::string(RequestWriter::kMaxSpelledBytes / 64, 'x'));
  AddV2(std::vector<uint32_t>(66, 4));
  EXPECT_THAT(PostV2(), AllOf(StartsWith("413"), HasSubstr("256MiB")));
  for (size_t i = 0; i < kMaxRemoteWriteSymbols; ++i) v2_.add_symbols();
  EXPECT_THAT(PostV2(), AllOf(StartsWith("413"), HasSubstr("symbols")));
}

TEST_F(RemoteWriteTest, AnswersADamagedBodyWithoutAskingForItAgain) {
  EXPECT_THAT(Post(receiver_, kV1, "m 1\n"), AllOf(StartsWith("400"), HasSubstr("snappy")));
  EXPECT_THAT(Post(receiver_, kV1, Pack("\x0a\x05")),
              AllOf(StartsWith("400"), HasSubstr("protobuf")));
  AddV1({{"__name__", "m"}, {"a", "b"}}).add_histograms()->set_sum(1);
  v1_.add_metadata()->set_help("Help.");
  AddV2({1, 2, 2, 3}).mutable_metadata()->set_help_ref(3);
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string message = i % 2 == 0 ? v1_.SerializeAsString() : v2_.SerializeAsString();
    for (int n = 0; n <= i % 3; ++n)
      message[random() % message.size()] = static_cast<char>(random());
    ASSERT_THAT(Post(receiver_, i % 2 == 0 ? kV1 : kV2, Pack(message)).substr(0, 3),
                testing::AnyOf("204", "400", "415"));
  }
}

}  // namespace
}  // namespace gapless::child
