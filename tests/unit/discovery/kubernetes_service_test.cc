#include "parent-svc/discovery/kubernetes_service.h"

#include <gmock/gmock.h>

#include <utility>
#include <vector>

namespace gapless::discovery {
namespace {

kubernetes::Endpoint PodAt(const char* address, const char* pod, const char* node,
                           bool terminating = false) {
  return {.addresses = {address},
          .node = node,
          .target = {.kind = "Pod", .name = pod},
          .terminating = terminating};
}

class FindChildrenTest : public testing::Test {
 protected:
  void AddSlice(const char* type, std::vector<kubernetes::Endpoint> endpoints) {
    const kubernetes::Subset subset{std::move(endpoints), {{.name = "grpc", .number = 7}}};
    const std::string name = std::to_string(slices_.size());
    slices_[{"n", name}] = std::make_shared<kubernetes::Object>(
        kubernetes::Object{.body = kubernetes::Endpoints{type, {subset}}});
  }
  Finding Find(const char* port, const char* name_template) const {
    return FindChildren(slices_, {"n", "s", port}, name_template);
  }

  kubernetes::Objects slices_;
};

TEST_F(FindChildrenTest, ThePortIsANumberOrAName) {
  AddSlice("IPv4", {PodAt("192.0.2.1", "p", "a")});
  EXPECT_EQ(Find("7410", "{node}"), (Finding{NamedAddresses{{{"192.0.2.1", 7410}, "a"}}}));
  EXPECT_EQ(Find("grpc", "e-{node}/{pod}"), (Finding{NamedAddresses{{{"192.0.2.1", 7}, "e-a/p"}}}));
  EXPECT_EQ(Find("http", "{node}"),
            (Finding{NamedAddresses(),
                     R"(the endpoint "192.0.2.1" is not dialled: it has no port "http")"}));
}

TEST_F(FindChildrenTest, AnEndpointWithoutANameIsNotDialled) {
  AddSlice("IPv4", {PodAt("192.0.2.1", "p", ""), PodAt("192.0.2.2", "", "b")});
  EXPECT_EQ(Find("1", "e-{node}").addresses, (NamedAddresses{{{"192.0.2.2", 1}, "e-b"}}));
  EXPECT_THAT(Find("1", "e-{node}").fault, testing::HasSubstr("no nodeName"));
  EXPECT_EQ(Find("1", "e-{pod}").addresses, (NamedAddresses{{{"192.0.2.1", 1}, "e-p"}}));
}

TEST_F(FindChildrenTest, APodIsDialledOnceAndANewPodTakesOverAnAddress) {
  AddSlice("IPv6", {PodAt("2001:db8::1", "both", "a"), PodAt("2001:db8::2", "six", "a")});
  AddSlice("IPv4", {PodAt("192.0.2.1", "both", "a", true), PodAt("192.0.2.3", "old", "a", true),
                    PodAt("192.0.2.3", "new", "a")});
  const NamedAddresses expected{
      {{"192.0.2.1", 1}, "both"}, {{"2001:db8::2", 1}, "six"}, {{"192.0.2.3", 1}, "new"}};
  EXPECT_EQ(Find("1", "{pod}"), Finding{expected});
}

TEST(KubernetesServiceTest, BadFlagsAreRefused) {
  EXPECT_EQ(KubernetesService::Parse("a/b-c:7410").value().ToString(), "a/b-c:7410");
  for (const char* text :
       {"b:1", "a/b", "a/b:0", "a/b:65536", "a/b:", "a/../b:1", "a/b,c:1", "A/b:1"}) {
    EXPECT_FALSE(KubernetesService::Parse(text).ok()) << text;
  }
  for (const char* text : {"", "east", "{Node}", "{node}{zone}", "{node", "{pod}\n"}) {
    EXPECT_FALSE(ParseNameTemplate(text).ok()) << text;
  }
}

}  // namespace
}  // namespace gapless::discovery
