#include "child-svc/otlp/json.h"

#include <gmock/gmock.h>

#include <utility>

#include "common/base/status.h"
#include "tests/unit/otlp/requests.h"

namespace gapless::child::otlp {
namespace {

using ::testing::HasSubstr;

TEST(Json, AnErrorNamesItsPlace) {
  const std::string deep = Nested(1000);
  for (const auto& [json, error] : std::vector<std::pair<std::string, std::string>>{
           {Request(Gauge("{},{'asInt':1.5}")),
            "resourceMetrics[0].scopeMetrics[0].metrics[0].gauge.dataPoints[1].asInt: expected an "
            "integer"},
           {Request(Gauge("{'timeUnixNano':'18446744073709551616'}")), "within its range"},
           {Request("{'name':7}"), "name: expected a string"},
           {Request("", "{'value':" + deep + "}"), "expected less nesting"},
           {Json("{'resourceMetrics':{}}"), "expected an array"},
           {Json("{'resourceMetrics':[{}"), "not a JSON object"},
           {"[]", "not a JSON object"},
           {"", "not a JSON object"},
           {"{}\n{}", "more after"},
           {"\xff\xfe{", "UTF-16"},
       }) {
    EXPECT_THAT(MessageOf(JsonToProtobuf(json).status()), HasSubstr(error));
  }
}

}  // namespace
}  // namespace gapless::child::otlp
