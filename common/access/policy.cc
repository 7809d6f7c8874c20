#include "common/access/policy.h"

#include <algorithm>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::access {
namespace {

using CertificateNames = absl::StatusOr<std::vector<std::string>>;

// Of the grants that have `right`, prefers one that is not confined to a child. A caller that shows
// two credentials could as well have shown only the wider one.
const Grant* Widest(const std::vector<Grant>& grants, Right right, bool is_named_target) {
  const Grant* widest = nullptr;
  for (const Grant& grant : grants) {
    if (grant.is_dialled_only && !is_named_target) continue;
    if (Includes(grant.rights, right) && (widest == nullptr || grant.child.empty()))
      widest = &grant;
  }
  return widest;
}

CertificateNames VerifiedNames(const Authorities* authorities, const Proof& proof, Time now) {
  if (proof.chain_pem.empty() || authorities == nullptr) {
    return absl::UnauthenticatedError("no certificate was shown");
  }
  CertificateNames names = authorities->Verify(proof.chain_pem, proof.side, now);
  if (names.ok()) return names;
  return absl::UnauthenticatedError(
      absl::StrCat("--tls-ca does not vouch for the certificate (", names.status().message(), ")"));
}

absl::Status UnknownCredential(const Proof& proof, const CertificateNames& names, Right right) {
  std::string certificate = MessageOf(names.status());
  if (names.ok()) {
    certificate = names->empty()
                      ? "the certificate has no name"
                      : "the certificate of " + Quoted(names->front()) + " is not listed";
  }
  return absl::UnauthenticatedError(absl::StrCat(
      proof.token.empty() ? "no token was shown" : "the token is not listed", ", and ", certificate,
      ": show a credential that --token-file lists with the right ", ToAbsl(NameOf(right)),
      right == Right::kSupply || right == Right::kPull || right == Right::kSibling
          ? " (a peer shows its --peer-token-file and its --tls-cert)"
          : " (send the header \"authorization: Bearer TOKEN\")"));
}

absl::StatusOr<std::string> AuthorizeSite(const SiteKeys::Holder& site, Right right) {
  if (site.revoked) {
    return absl::UnauthenticatedError(absl::StrCat(
        "this key of the site ", Quoted(site.child), " was revoked at ", FormatTime(*site.revoked),
        ": give the site a new file from gaplessctl enroll"));
  }
  if (right == Right::kSupply) return site.child;
  return absl::PermissionDeniedError(
      absl::StrCat("the key of the site ", Quoted(site.child), " may only supply its samples"));
}

// The handshake has checked the parent's name. The operator who enrolled this child chose that name
// and these authorities, so the parent needs no line in --token-file.
absl::StatusOr<std::string> AuthorizeParent(const Enrolment& enrolment, const Proof& proof,
                                            Time now) {
  const CertificateNames names = enrolment.authorities.Verify(proof.chain_pem, proof.side, now);
  if (names.ok()) return "";
  return absl::UnauthenticatedError(absl::StrCat("--enrolment does not vouch for the certificate (",
                                                 names.status().message(), ")"));
}

}  // namespace

absl::StatusOr<std::string> Policy::Authorize(const Proof& proof, Right right, Time now) const {
  if (enrolment && proof.side == TlsSide::kServer) return AuthorizeParent(*enrolment, proof, now);
  if (const auto hash = site_keys ? SiteKeyHash(proof.chain_pem) : std::nullopt) {
    if (const auto site = site_keys->Recognize(*hash)) return AuthorizeSite(*site, right);
    return absl::UnauthenticatedError(
        "this site's key is not enrolled here: run gaplessctl enroll at this parent or a sibling");
  }
  std::vector<Grant> grants;
  if (!credentials) {
    grants.push_back({.rights = kAllRights});
  } else if (!proof.token.empty()) {
    grants = credentials->OfToken(proof.token);
  }
  // Verifying a certificate is slow, so skip that when the token alone gives the widest grant.
  const Grant* by_token = Widest(grants, right, proof.is_named_target);
  if (by_token != nullptr && by_token->child.empty() && !proof.needs_certificate) return "";

  const CertificateNames names = VerifiedNames(authorities.get(), proof, now);
  if (!names.ok() && proof.needs_certificate) {
    return absl::UnauthenticatedError(absl::StrCat(
        names.status().message(), ": a certificate from an authority in --tls-ca is required"));
  }
  if (names.ok() && credentials) {
    for (const std::string& name : *names)
      std::ranges::copy(credentials->OfCertificate(name), std::back_inserter(grants));
  }
  if (const Grant* grant = Widest(grants, right, proof.is_named_target)) return grant->child;
  if (const Grant* grant = Widest(grants, right, /*is_named_target=*/true)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "line ", grant->line,
        " of --token-file ends in \"dialled\", so the credential counts only at an address that is "
        "dialled with a child's name, from --children-kubernetes or --children-file"));
  }
  if (grants.empty()) return UnknownCredential(proof, names, right);
  return absl::PermissionDeniedError(
      absl::StrCat("the credential lacks the right ", ToAbsl(NameOf(right)), ": show another, or ",
                   "add the right to line ", grants.front().line, " of --token-file"));
}

std::string Policy::TokenForPeers() const {
  if (peer_token) return *peer_token;
  return credentials ? credentials->bare_token() : "";
}

}  // namespace gapless::access
