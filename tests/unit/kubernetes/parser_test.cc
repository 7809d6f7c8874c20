#include "common/kubernetes/parser.h"

#include <gmock/gmock.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace gapless::kubernetes {
namespace {

using testing::HasSubstr;

Object PodWith(const std::string& version, const std::string& more) {
  return ParseWatchEvent(
             Kind::kPod,
             absl::StrCat(
                 R"({"type": "MODIFIED", "object": {"metadata": {"name": "a", "resourceVersion": ")",
                 version, R"("})", more, "}}"))
      .value()
      .object;
}

TEST(KubernetesParserTest, FieldsThatAreNotNeededTakeNoMemoryAndAreNoChange) {
  const std::string volumes =
      R"(, "spec": {"volumes": [{"name": ")" + std::string(100'000, 'v') + R"("}]})";
  EXPECT_EQ(PodWith("2", volumes), PodWith("1", ""));
  EXPECT_LT(PodWith("2", volumes).bytes, 1000);
  EXPECT_NE(PodWith("1", R"(, "status": {"podIP": "::1"})"), PodWith("1", ""));
}

TEST(KubernetesParserTest, AFieldOfAnotherTypeIsAbsent) {
  EXPECT_EQ(PodWith("1", R"(, "spec": {"containers": 1, "nodeName": []}, "status": null)"),
            PodWith("1", ""));
  const Object pod =
      PodWith("1", R"(, "spec": {"containers": [{"ports": [{"containerPort": 65616}]}]})");
  EXPECT_EQ(std::get<Pod>(pod.body).containers.at(0).ports.at(0).number, 0);
}

TEST(KubernetesParserTest, OnlyAListReadsAsAnEmptyOne) {
  EXPECT_TRUE(
      ParsePage(Kind::kPod,
                R"({"kind": "PodList", "metadata": {"resourceVersion": "1"}, "items": null})")
          .value()
          .objects.empty());
  for (const char* text :
       {"", "<html>", "[]", "{}", R"({"kind": "PodList"})",
        R"({"kind": "Status", "metadata": {"resourceVersion": "1"}})",
        R"({"kind": "PodList", "metadata": {"resourceVersion": "1"}, "items": [{}]})"}) {
    EXPECT_FALSE(ParsePage(Kind::kPod, text).ok()) << text;
  }
}

TEST(KubernetesParserTest, AnEventNeedsAKnownTypeAndAVersion) {
  EXPECT_THAT(MessageOf(ParseWatchEvent(Kind::kPod, R"({"type": "NEW\n"})").status()),
              HasSubstr(R"(unknown type "NEW\n")"));
  EXPECT_THAT(
      MessageOf(ParseWatchEvent(Kind::kPod, R"({"type": "BOOKMARK", "object": {}})").status()),
      HasSubstr("no resourceVersion"));
}

TEST(KubernetesParserTest, ASmallAnswerCannotFillTheMemory) {
  std::string text =
      R"({"type": "ADDED", "object": {"metadata": {"name": "a", "resourceVersion": "1"}, "endpoints": [)";
  for (int i = 0; i < 400'000; ++i) text += "{},";
  EXPECT_THAT(MessageOf(ParseWatchEvent(Kind::kEndpointSlice, text + "{}]}}").status()),
              HasSubstr("the limit of 64MiB"));
}

}  // namespace
}  // namespace gapless::kubernetes
