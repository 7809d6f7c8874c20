#include "common/admin/access_report.h"

#include "common/admin/fields.h"

namespace gapless::admin {

void PutAccessStatus(const access::Access& access, const replication::NodeStatus& node,
                     v1::AccessStatus& out) {
  for (const auto& [flag, fault] : access.faults()) {
    if (!fault.ok()) out.add_faults(replication::PeerText(MessageOf(fault)));
  }
  for (size_t i = 0; i < std::min(node.denied.size(), access::Denials::kMaxListed); ++i) {
    v1::Denial& entry = *out.add_denials();
    entry.set_address(node.denied[i].address);
    entry.set_call("Offer");
    entry.set_reason(node.denied[i].reason);
    entry.set_count(1);
  }
  for (const access::Denial& denial : access.denials().summary().latest) {
    v1::Denial& entry = *out.add_denials();
    entry.set_address(denial.host);
    entry.set_call(denial.call);
    entry.set_reason(denial.reason);
    entry.set_child(denial.child);
    entry.set_count(denial.count);
    PutTime(denial.last_time, *entry.mutable_last_time());
  }
}

void AddAccessMetrics(const access::Access& access, metrics::MetricsPage& page) {
  const access::Denials::Summary denials = access.denials().summary();
  for (const auto& [reason, count] : {std::pair("unauthenticated", denials.unauthenticated),
                                      {"permission_denied", denials.forbidden}}) {
    page.Add("gapless_access_denied_total", "Calls and requests that were turned away.",
             {{"reason", reason}}, count);
  }
  const std::shared_ptr<const access::Policy> policy = access.policy();
  for (const auto& [flag, fault] : access.faults()) {
    page.Add("gapless_access_file_ok",
             "Whether the flag's file is wholly in force, and its certificate is valid now.",
             {{"flag", flag}}, fault.ok());
    page.Add("gapless_access_file_bad_line",
             "The number of the first bad line of the token file. Otherwise 0.", {{"flag", flag}},
             flag == "token-file" ? policy->credentials->bad_line() : 0);
  }
  const auto add_expiry = [&](const char* flag, Time expires) {
    page.Add("gapless_tls_expiry_timestamp_seconds", "When the certificate in force expires.",
             {{"flag", flag}}, std::chrono::duration<double>(expires.time_since_epoch()).count());
  };
  if (policy->identity) add_expiry("tls-cert", policy->identity->validity.expires);
  if (policy->authorities) add_expiry("tls-ca", policy->authorities->validity().expires);
  if (policy->enrolment) add_expiry("enrolment", policy->enrolment->authorities.validity().expires);
}

}  // namespace gapless::admin
