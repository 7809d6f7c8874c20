#include <gmock/gmock.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <string>

#include "child-svc/discovery/kubernetes_targets.h"
#include "common/base/status.h"
#include "common/kubernetes/parser.h"
#include "tests/unit/scrape_config/scratch.h"

namespace gapless::child {
namespace {

using kubernetes::Kind;
using testing::IsSupersetOf;

KubernetesDiscovery KubernetesWith(const std::string& keys) {
  return std::get<KubernetesDiscovery>(
      JobWith("kubernetes_sd_configs: [{" + keys + "}]").discovery.at(0));
}

TEST(KubernetesKeysTest, SelectorsTakeVariablesOfTheEnvironment) {
  ::setenv("TEST_NODE", "node-a", 1);
  EXPECT_EQ(KubernetesWith("role: pod, selectors: [{role: pod, label: 'a=$TEST_NODE', field: "
                           "'spec.nodeName=${TEST_NODE},b=$$'}]")
                .selectors.at(Kind::kPod),
            (KubernetesSelector{"a=node-a", "spec.nodeName=node-a,b=$"}));
}

TEST(KubernetesKeysTest, ARefusalNamesItsCause) {
  ::setenv("TEST_EMPTY", "", 1);
  for (const auto& [keys, words] : std::map<std::string, std::string>{
           {"role: pod, kubeconfig_file: a", "\"kubeconfig_file\" is not supported"},
           {"role: pods", "expected the role pod"},
           {"role: pod, bearer_token: a", "need api_server"},
           {"role: pod, api_server: 'ftp://a'", "the api_server of"},
           {"role: pod, namespaces: {names: ['a/b']}", "not the name of a namespace"},
           {"role: pod, selectors: [{role: service}]", "no selector of the role \"service\""},
           {"role: pod, selectors: [{role: pod, label: 'a b'}]", "not a label selector"},
           {"role: pod, selectors: [{role: pod, field: 'a=$TEST_EMPTY'}]",
            "\"TEST_EMPTY\" is unset or empty"}}) {
    const std::string text =
        "scrape_configs: [{job_name: j, kubernetes_sd_configs: [{" + keys + "}]}]";
    EXPECT_THAT(MessageOf(ParseScrapeConfig(text, "p.yml").status()), testing::HasSubstr(words));
  }
}

// The end-to-end tests compare the other labels with a Prometheus that is too old for these.
class KubernetesTargetsTest : public testing::Test {
 protected:
  void Add(Kind kind, const std::string& json) {
    kubernetes::Page page =
        ParsePage(kind, R"({"kind": "List", "metadata": {"resourceVersion": "1"}, "items": [)" +
                            json + "]}")
            .value();
    for (const kubernetes::Object& object : page.objects) {
      known_[kind][{object.metadata.namespace_name, object.metadata.name}] =
          std::make_shared<kubernetes::Object>(object);
    }
  }
  void AddOwned(Kind kind, const char* name, const char* owner_kind, const char* owner) {
    Add(kind, absl::StrCat(R"({"metadata": {"namespace": "n", "name": ")", name,
                           R"(", "ownerReferences": [{"controller": true, "kind": ")", owner_kind,
                           R"(", "name": ")", owner,
                           R"("}]}, "spec": {"containers": [{}]}, "status": {"podIP": "::1"}})"));
  }
  TargetGroup Group(const std::string& keys, const kubernetes::Objects::key_type& key) {
    const KubernetesDiscovery config = KubernetesWith(keys);
    return KubernetesTargets(*known_.at(config.role).at(key), config, known_, budget_);
  }
  static LabelMap Meta(const LabelMap& labels) {
    LabelMap prefixed;
    for (const auto& [name, value] : labels) prefixed["__meta_kubernetes_" + name] = value;
    return prefixed;
  }

  KubernetesObjects known_;
  TargetBudget budget_;
};

TEST_F(KubernetesTargetsTest, APodGetsItsNamespacesLabelsAndItsOwnersNames) {
  Add(Kind::kNamespace, R"({"metadata": {"name": "n", "labels": {"a/b": "c"}}})");
  AddOwned(Kind::kPod, "web", "ReplicaSet", "web-1");
  AddOwned(Kind::kReplicaSet, "web-1", "Deployment", "shop");
  AddOwned(Kind::kPod, "task", "Job", "nightly-1");
  AddOwned(Kind::kJob, "nightly-1", "CronJob", "nightly");
  const std::string keys =
      "role: pod, attach_metadata: {namespace: true, deployment: true, job: true, cronjob: true}";
  EXPECT_THAT(Group(keys, {"n", "web"}).labels,
              IsSupersetOf(Meta({{"pod_deployment_name", "shop"}, {"namespace_label_a_b", "c"}})));
  EXPECT_THAT(Group(keys, {"n", "task"}).labels,
              IsSupersetOf(Meta({{"pod_job_name", "nightly-1"}, {"pod_cronjob_name", "nightly"}})));
  EXPECT_TRUE(Group("role: pod, attach_metadata: {node: true}", {"n", "web"}).targets.empty());
}

TEST_F(KubernetesTargetsTest, ANodeHasItsConditionsAndAServiceItsBalancersAddresses) {
  Add(Kind::kNode,
      R"({"metadata": {"name": "a"}, "status": {"conditions": [{"type": "DiskPressure", "status": "False"}]}})");
  EXPECT_THAT(Group("role: node", {"", "a"}).labels,
              IsSupersetOf(Meta({{"node_condition_diskpressure", "false"}})));
  Add(Kind::kService,
      R"({"metadata": {"namespace": "n", "name": "s"}, "spec": {"type": "LoadBalancer", "loadBalancerIP": "::3"},
      "status": {"loadBalancer": {"ingress": [{"ip": "::1"}, {"hostname": "h"}, {"ip": "::2"}]}}})");
  EXPECT_THAT(Group("role: service", {"n", "s"}).labels,
              IsSupersetOf(Meta({{"service_loadbalancer_ip", "::1,::2"}})));
}

TEST_F(KubernetesTargetsTest, ADualStackServiceGivesOnlyItsFirstFamily) {
  Add(Kind::kService, R"({"metadata": {"namespace": "n", "name": "s"},
      "spec": {"ipFamilyPolicy": "PreferDualStack", "ipFamilies": ["IPv6", "IPv4"]}})");
  for (const std::string family : {"IPv4", "IPv6"}) {
    Add(Kind::kEndpointSlice,
        R"({"metadata": {"namespace": "n", "name": "e", "labels": {"kubernetes.io/service-name": "s"}},
        "ports": [{"port": 1}], "endpoints": [{"addresses": ["a"]}], "addressType": ")" +
            family + "\"}");
    EXPECT_EQ(Group("role: endpointslice", {"n", "e"}).targets.size(), family == "IPv6" ? 1 : 0);
  }
}

TEST_F(KubernetesTargetsTest, ASmallObjectCannotFillTheMemory) {
  std::string ports = "{}";
  std::string addresses = "\"a\"";
  for (int i = 0; i < 1000; ++i) {
    ports += ",{}";
    addresses += ",\"a\"";
  }
  Add(Kind::kEndpointSlice, absl::StrCat(R"({"metadata": {"name": "e", "annotations": {"a": ")",
                                         std::string(1 << 20, 'a'), R"("}}, "ports": [)", ports,
                                         R"(], "endpoints": [{"addresses": [)", addresses, "]}]}"));
  EXPECT_LT(Group("role: endpointslice", {"", "e"}).targets.size(), 128);
  EXPECT_TRUE(budget_.is_spent());
}

}  // namespace
}  // namespace gapless::child
