#include "child-svc/otlp/export.h"

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "child-svc/otlp/json.h"
#include "child-svc/otlp/receiver.h"
#include "common/base/status.h"
#include "common/query/sample_text.h"
#include "opentelemetry/metrics_service.pb.h"
#include "tests/unit/otlp/requests.h"

namespace gapless::child::otlp {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

// Describes each sample in a line. Its time is relative to kNow, and left out if it is that.
class LineSink final : public SampleSink {
 public:
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view /*origin*/) override {
    GAPLESS_RETURN_IF_ERROR(failure);
    ++batches;
    WriteResult result;
    for (size_t i = 0; i < batch.samples.size(); ++i) {
      const auto& [series, point] = batch.samples[i];
      const int64_t offset = ToUnixMillis(point.time) - kNow;
      if (offset < 0) {
        result.Refuse(i, RefusalCause::kTooOld);
        continue;
      }
      const SeriesName& name = batch.series.at(series);
      std::vector<Label> labels = OutgoingLabels(name.chart, name.dimension, "");
      std::erase(labels, Label{kChildLabel, ""});
      lines.push_back(absl::StrReplaceAll(
          absl::StrCat(query::SeriesPrefix(labels), " ", ValueOf(batch, name, point.bits),
                       offset == 0 ? "" : absl::StrCat(" @", offset)),
          {{"\"", "'"}}));
    }
    for (const auto& [chart, described] : batch.descriptions) {
      metadata[std::string(chart.Get(kNameLabel))] = described;
    }
    return result;
  }

  absl::Status failure;
  int batches = 0;
  std::vector<std::string> lines;
  std::vector<Histogram> histograms;
  std::map<std::string, Metadata> metadata;

 private:
  std::string ValueOf(const WriteBatch& batch, const SeriesName& name, uint64_t bits) {
    const ValueKind kind = KindOf(name.dimension);
    std::string text = kind == ValueKind::kHistogram ? "native " : "";
    if (bits == kStaleMarkerBits) return text + "stale";
    if (kind == ValueKind::kFloat) query::AppendValue(FromBits(bits), text);
    if (kind == ValueKind::kHistogram) {
      absl::StrAppend(&text, histograms.emplace_back(HistogramIn(batch.payloads.Find(bits))).count);
    }
    if (kind != ValueKind::kExemplar) return text;
    for (const Exemplar& exemplar : ExemplarsIn(batch.payloads.Find(bits))) {
      absl::StrAppend(&text, "#", query::LabelsText(exemplar.labels), FromBits(exemplar.bits));
    }
    return text;
  }
};

class ExportTest : public testing::Test {
 protected:
  // Returns the message of the partial success.
  std::string Send(const std::string& json, size_t limit = kMaxSpelledBytes) {
    sink_.lines.clear();
    const PartialSuccess partial =
        WriteExport(intake_, JsonToProtobuf(json).value(), limit).value();
    rejected_ = partial.rejected_points;
    return absl::StrReplaceAll(partial.message, {{"\"", "'"}});
  }
  // For an export of which nothing is left out.
  std::vector<std::string> Stored(const std::string& json) {
    EXPECT_EQ(Send(json), "");
    return sink_.lines;
  }

  SeriesFilter filter_;
  LineSink sink_;
  Omissions omissions_;
  const Intake intake_{"edge", filter_, sink_, omissions_};
  int64_t rejected_ = 0;
};

TEST_F(ExportTest, NumbersKeepTheirValuesAndGetTheirTypes) {
  EXPECT_THAT(
      Stored(Request(R"(
      {'name':'c','description':'Help.','unit':'s','sum':{'isMonotonic':true,
       'aggregationTemporality':2,'dataPoints':[{NOW,'asInt':'9007199254740992'}]}},
      {'name':'u','unit':'1','sum':{'aggregationTemporality':2,'dataPoints':[{NOW,'asInt':-3}]}},
      {'name':'g','gauge':{'dataPoints':[{NOW,'asDouble':0.30000000000000004}]}},
      {'name':'i','metadata':[{'key':'prometheus.type','value':{'stringValue':'info'}}],
       'gauge':{'dataPoints':[{NOW,'asDouble':0}]}})")),
      ElementsAre("c_seconds_total 9007199254740992", "u -3", "g 0.30000000000000004", "i 0"));
  EXPECT_EQ(sink_.metadata["c_seconds_total"], (Metadata{MetricType::kCounter, "Help."}));
  EXPECT_EQ(sink_.metadata["u"].type, MetricType::kGauge);
  EXPECT_EQ(sink_.metadata["i"].type, MetricType::kInfo);
}

TEST_F(ExportTest, EveryKindOfAttributeBecomesText) {
  for (const auto& [value, text] : std::vector<std::pair<std::string, std::string>>{
           {"'boolValue':false", "false"},
           {"'intValue':'-9223372036854775808'", "-9223372036854775808"},
           {"'doubleValue':1e20", "100000000000000000000"},
           {"'doubleValue':1.5e-7", "1.5e-7"},
           {"'doubleValue':'-Infinity'", "-Infinity"},
           {"'bytesValue':'_-8'", "/+8="},
           {"'arrayValue':{'values':[{},{'doubleValue':'NaN'},{'stringValue':'\\u0001\\n'}]}",
            R"([null,\'NaN\',\'\\u0001\\n\'])"},
           {"'kvlistValue':{'values':[{'key':'b','value':{'intValue':1}},"
            "{'key':'a','value':{'arrayValue':{}}}]}",
            R"({\'a\':[],\'b\':1})"},
       }) {
    EXPECT_THAT(Stored(Request(
                    Gauge("{NOW,'asInt':1,'attributes':[{'key':'a','value':{" + value + "}}]}"))),
                ElementsAre("m{a='" + text + "'} 1"));
  }
}

TEST_F(ExportTest, AttributesThatCollideLoseNoValue) {
  const std::vector attributes{Text("a_b", "3"),      Text("a.b", "2"),    Text("a--b", "1"),
                               Text("1st", "x"),      Text("job", "cron"), Text("instance", "i"),
                               Text("__name__", "n"), Text("le", "7"),     Text("child", "other")};
  EXPECT_THAT(
      Stored(Request(Cumulative("histogram", "{NOW,'count':1,'attributes':[" +
                                                 absl::StrJoin(attributes, ",") + "]}"),
                     Text("service.name", "s") + "," + Text("service.instance.id", "i"))),
      ElementsAre("m_bucket{_name_='n',a_b='1;2;3',exported_child='other',exported_job='cron',"
                  "exported_le='7',instance='i',job='s',key_1st='x',le='+Inf'} 1",
                  StartsWith("m_count{")));
}

TEST_F(ExportTest, TheScopeLabelsEachSeries) {
  EXPECT_THAT(
      Stored(Request(Gauge("{NOW,'asInt':1,'attributes':[" + Text("otel.scope.name", "own") + "]}"),
                     "",
                     "'schemaUrl':'u','scope':{'name':'n','version':'v','attributes':[" +
                         Text("a.b", "c") + "," + Text("schema.url", "dropped") + "]},")),
      ElementsAre("m{otel_scope_a_b='c',otel_scope_name='own;n',otel_scope_schema_url='u',"
                  "otel_scope_version='v'} 1"));
}

TEST_F(ExportTest, TargetInfoCanBeJoinedAtEveryPoint) {
  std::vector<std::string> points;
  for (const int64_t offset : {1000, 0, 2000, 86'401'000, 86'400'000}) {
    points.push_back("{'asInt':1," + At(offset) + "}");
  }
  const std::string metric = Gauge(absl::StrJoin(points, ","));
  const std::string service = Text("service.name", "s") + "," + Text("service.namespace", "n");
  std::vector<std::string> lines = Stored(Request(metric, service + "," + Text("os.type", "x")));
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("m{job='n/s'} 1"); });
  const std::string info = "target_info{job='n/s',os_type='x'} 1";
  EXPECT_THAT(lines, ElementsAre(info, info + " @86400000", info + " @86401000"));
  EXPECT_EQ(sink_.metadata["target_info"].type, MetricType::kInfo);

  EXPECT_THAT(Stored(Request(metric, service)), SizeIs(points.size()));
  EXPECT_THAT(Stored(Request(metric, Text("os.type", "x"))), SizeIs(points.size()));
  EXPECT_THAT(Send(Request(metric, Text("args", std::string(kMaxLabelBytes, 'x')) + "," + service)),
              StartsWith("'target_info': the attributes are past the limit"));
  EXPECT_THAT(sink_.lines, AllOf(SizeIs(points.size()), testing::Each(StartsWith("m{job='n/s'}"))));
  EXPECT_EQ(rejected_, 0);
}

TEST_F(ExportTest, AClassicHistogramCountsUpAndPutsEachExemplarInItsBucket) {
  EXPECT_THAT(
      Stored(Request(Cumulative("histogram", R"({NOW,'count':6,'sum':-1.5,
          'explicitBounds':[-1,0.00001,1e7],'bucketCounts':[1,0,'2',3],'exemplars':[
            {'asDouble':1e8,'traceId':'000102030405060708090A0B0C0D0e0f','spanId':'0000000000000000'},
            {'asInt':-1,'spanId':'ff00000000000001'},{'asInt':5,)" +
                                                 At(9) + R"(},{'asInt':-2}]})"))),
      ElementsAre("m_bucket{le='-1'} 1", "m_bucket{le='-1'} #{span_id='ff00000000000001'}-1#-2",
                  "m_bucket{le='0.00001'} 1", "m_bucket{le='10000000'} 3",
                  "m_bucket{le='10000000'} #5 @9", "m_bucket{le='+Inf'} 6",
                  "m_bucket{le='+Inf'} #{trace_id='000102030405060708090a0b0c0d0e0f'}1e+08",
                  "m_count 6", "m_sum -1.5"));
  EXPECT_EQ(sink_.metadata["m_sum"].type, MetricType::kHistogram);
}

TEST_F(ExportTest, ABadExemplarCostsOnlyItselfAndLongAttributesGiveWayToTheIds) {
  const std::string id = "'asInt':1,'spanId':'0000000000000001','filteredAttributes':[";
  const std::string point = "{NOW,'asInt':7,'exemplars':[{" + id + Text("span_id", "x") + "," +
                            Text("a.b", "c") + "]},{" + id + Text("a", std::string(105, 'x')) +
                            "]},{'asInt':1,'traceId':'not hex'}]}";
  EXPECT_EQ(Send(Request(Cumulative("sum", point))),
            "'m': an exemplar's trace id or span id is malformed");
  EXPECT_EQ(rejected_, 0);
  EXPECT_THAT(sink_.lines, ElementsAre("m_total 7",
                                       "m_total #{a_b='c',span_id='0000000000000001'}1"
                                       "#{span_id='0000000000000001'}1"));
  EXPECT_THAT(Stored(Request(Gauge(point))), ElementsAre("m 7"));
}

TEST_F(ExportTest, ASummaryHasASeriesForEachQuantile) {
  EXPECT_THAT(Stored(Request(Cumulative(
                  "summary", "{NOW,'count':2,'quantileValues':[{'quantile':0.99,'value':5},{}]}"))),
              ElementsAre("m{quantile='0'} 0", "m{quantile='0.99'} 5", "m_count 2", "m_sum 0"));
  EXPECT_EQ(sink_.metadata["m"].type, MetricType::kSummary);
}

TEST_F(ExportTest, AnExponentialHistogramBecomesANativeOne) {
  EXPECT_THAT(Stored(Request(Cumulative("exponentialHistogram", R"(
      {NOW,'count':45,'sum':2.5,'scale':-1,'zeroCount':1,'zeroThreshold':0.5,
       'positive':{'offset':3,'bucketCounts':[10,0,0,20,5,2]},
       'negative':{'offset':-2,'bucketCounts':[0,7,0]},'exemplars':[{'asInt':4}]},
      {'count':15,'sum':1,'scale':10,'positive':{'offset':-1,'bucketCounts':[1,2,0,0,4,8]},)" +
                                                                    At(1) + "}"))),
              ElementsAre("m native 45", "m #4", "m native 15 @1"));
  const Histogram& first = sink_.histograms.at(0);
  EXPECT_EQ(std::tuple(first.schema, first.sum, first.zero_count, first.zero_threshold),
            std::tuple(-1, 2.5, 1, 0.5));
  EXPECT_EQ(first.positive, (Buckets{{{4, 1}, {2, 3}}, {10, 20, 5, 2}}));
  EXPECT_EQ(first.negative, (Buckets{{{0, 1}}, {7}}));
  const Histogram& second = sink_.histograms.at(1);
  EXPECT_EQ(std::tuple(second.schema, second.zero_threshold), std::tuple(8, 1e-128));
  EXPECT_EQ(second.positive, (Buckets{{{0, 3}}, {1, 6, 8}}));
}

TEST_F(ExportTest, APointWithoutARecordedValueEndsItsSeries) {
  const std::string point =
      "{NOW,'flags':1,'explicitBounds':[1],'quantileValues':[{'quantile':1}]}";
  std::vector<std::string> metrics;
  for (const char* kind : {"gauge", "sum", "histogram", "exponentialHistogram", "summary"}) {
    metrics.push_back(Cumulative(kind, point));
  }
  EXPECT_THAT(
      Stored(Request(absl::StrJoin(metrics, ","))),
      ElementsAre("m stale", "m_total stale", "m_bucket{le='1'} stale", "m_bucket{le='+Inf'} stale",
                  "m_count stale", "m_sum stale", "m native stale", "m{quantile='1'} stale",
                  "m_count stale", "m_sum stale"));
}

TEST_F(ExportTest, ABadPointIsRejectedWholeWithItsCauseAndTheRestIsKept) {
  const auto with = [](const std::string& attributes) {
    return "{NOW,'asInt':1,'attributes':[" + attributes + "]}";
  };
  const std::string deep = Nested(17);
  const auto exponential = [](const std::string& fields) {
    return Cumulative("exponentialHistogram", "{NOW," + fields + "}");
  };
  const auto delta = [&](const std::string& kind) {
    return absl::StrReplaceAll(Cumulative(kind, with("")), {{"lity':2", "lity':1"}});
  };
  for (const auto& [metric, cause] : std::vector<std::pair<std::string, std::string>>{
           {delta("sum"), "delta temporality"},
           {delta("histogram"), "delta temporality"},
           {delta("exponentialHistogram"), "delta temporality"},
           {"{'name':'m','sum':{'dataPoints':[{NOW,'asInt':1}]}}", "temporality is not set"},
           {Gauge("{}"), "no time"},
           {Gauge("{'timeUnixNano':1700000000000,'asInt':1}"), "nanoseconds are expected"},
           {Gauge("{NOW}"), "no value"},
           {Gauge(with(""), ""), "name needs"},
           {Gauge(with(Text("", "x"))), "no key"},
           {Gauge(with(Text("a", "cut \\ud83d"))), "not valid UTF-8"},
           {Gauge(with(Times(129, Text("a", "x")))), "limit of 128"},
           {Gauge(with("{'key':'a','value':" + deep + "}")), "deeper than the limit of 16"},
           // Only the last bucket's labels are too long.
           {Cumulative("histogram",
                       "{NOW,'explicitBounds':[1,1e99],'bucketCounts':[0,0,0],"
                       "'attributes':[" +
                           Text("a", std::string(16'300, 'x')) + "]}"),
            "bytes of labels"},
           {Cumulative("histogram", "{NOW,'explicitBounds':[1],'bucketCounts':[1]}"),
            "one count more"},
           {Cumulative("histogram", "{NOW,'explicitBounds':[1,1],'bucketCounts':[0,0,0]}"), "rise"},
           {Cumulative("histogram", "{NOW,'explicitBounds':['NaN'],'bucketCounts':[0,0]}"), "rise"},
           {Cumulative("histogram", "{NOW,'bucketCounts':[" + Times(2049, "0") + "]}"), "of 2048"},
           {Cumulative("summary", "{NOW,'quantileValues':[{'quantile':99}]}"), "between 0 and 1"},
           {Cumulative("summary", "{NOW,'quantileValues':[{},{}]}"), "repeated"},
           {exponential("'count':0"), "no sum"},
           {exponential("'sum':0,'scale':-53"), "scale is below -4"},
           {exponential("'sum':1,'count':2,'zeroCount':1"), "has the count 2"},
           {exponential("'sum':1,'count':1,'positive':{'offset':2147483647,'bucketCounts':[1]}"),
            "too large"},
       }) {
    EXPECT_THAT(Send(Request(metric + "," + Gauge(with(""), "good"))), HasSubstr(cause));
    EXPECT_EQ(rejected_, 1) << cause;
    EXPECT_THAT(sink_.lines, ElementsAre("good 1")) << cause;
  }
}

TEST_F(ExportTest, TheAnswerNamesTheMetricsOfEachCauseAndStaysShort) {
  std::vector<std::string> metrics{Gauge("{NOW}", "z")};
  for (int i = 0; i < 1000; ++i) metrics.push_back(Gauge("{},{}", absl::StrCat("m", i)));
  EXPECT_EQ(Send(Request(absl::StrJoin(metrics, ","))),
            "'z': a point has no value; 'm0', 'm1', 'm2', 'm3', 'm4', 'm5', 'm6', 'm7', and more: "
            "a point has no time");
  EXPECT_EQ(rejected_, 2001);
  EXPECT_EQ(omissions_.Snapshot()["otlp"].at(Raw(Omission::kMalformed)), 2001);
}

TEST_F(ExportTest, WhatTheStoreRefusesIsCountedInPoints) {
  const std::string old = "{'sum':1," + At(-1) + "}";
  EXPECT_THAT(Send(Request(Cumulative("histogram", old + ",{NOW}," + Times(20, old)))),
              AllOf(StartsWith("63 samples refused"), HasSubstr("older than --retention")));
  EXPECT_EQ(rejected_, 21);
  EXPECT_THAT(sink_.lines, ElementsAre("m_bucket{le='+Inf'} 0", "m_count 0"));
}

TEST_F(ExportTest, LabelsThatEveryPointRepeatsCountTowardALimit) {
  const std::string request = Request(Gauge(Times(2000, "{NOW,'asInt':1}")),
                                      Text("service.name", std::string(10'000, 's')));
  EXPECT_THAT(Send(request, size_t{10} << 20), HasSubstr("limit of 10MiB"));
  EXPECT_EQ(sink_.lines.size(), (10 << 20) / (10'000 + 1 + 64));
  EXPECT_EQ(sink_.lines.size() + rejected_, 2000);
  EXPECT_EQ(sink_.batches, 2);
}

TEST_F(ExportTest, AnyFailureOfTheStoreAsksForARetry) {
  sink_.failure = absl::ResourceExhaustedError("full");
  EXPECT_EQ(WriteExport(intake_, *JsonToProtobuf(Request(Gauge("{NOW,'asInt':1},{}")))).status(),
            absl::UnavailableError("full"));
  EXPECT_THAT(omissions_.Snapshot(), IsEmpty());
}

TEST_F(ExportTest, AnExportPastTheBudgetAsksForARetryAndKeepsNoneOfIt) {
  const std::string message = *JsonToProtobuf(Request(Gauge("{NOW,'asInt':1}")));
  Receiver receiver(intake_, message.size());
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(absl::IsUnavailable(receiver.Export(message + message).status()));
    EXPECT_EQ(receiver.Export(message).value(), "");
  }
  EXPECT_THAT(sink_.lines, ElementsAre("m 1", "m 1"));
}

// Protobuf packs lists of numbers and leaves out zeros, unlike JsonToProtobuf.
TEST_F(ExportTest, ProtobufsOwnEncodingGivesTheSameAndNoPartOfItIsTaken) {
  const std::string json = Request(
      Cumulative("histogram", "{NOW,'count':3,'sum':0,'explicitBounds':[0],'bucketCounts':[1,2]}") +
      "," +
      Cumulative("exponentialHistogram",
                 "{NOW,'count':301,'sum':0,'negative':{'bucketCounts':[300,0,1]}}"));
  const std::vector<std::string> expected = Stored(json);
  opentelemetry::proto::collector::metrics::v1::ExportMetricsServiceRequest request;
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &request, options).ok());
  const std::string message = request.SerializeAsString();
  sink_.lines.clear();
  for (size_t size = 1; size < message.size(); ++size) {
    EXPECT_TRUE(absl::IsInvalidArgument(WriteExport(intake_, message.substr(0, size)).status()));
  }
  EXPECT_EQ(WriteExport(intake_, message).value().message, "");
  EXPECT_EQ(sink_.lines, expected);
  EXPECT_EQ(PayloadOf(sink_.histograms.at(1)), PayloadOf(sink_.histograms.at(0)));
}

TEST_F(ExportTest, JsonIsReadAsPeopleAndProgramsWriteIt) {
  EXPECT_THAT(Stored("\xef\xbb\xbf" + Json(R"({'new':[{'a':[1e999,null]}],'resource_metrics':[{
      'resource':null,'scopeMetrics':[{'metrics':[{'n\u0061me':'m','sum':{'future':{},
      'aggregationTemporality':'AGGREGATION_TEMPORALITY_CUMULATIVE','dataPoints':[
        {'timeUnixNano':1.7e18 ,'asDouble':100000000000000000000 }]}}]}]}]})") +
                     "\r\n"),
              ElementsAre("m 1e+20"));
  EXPECT_THAT(Stored("{}"), IsEmpty());
}

}  // namespace
}  // namespace gapless::child::otlp
