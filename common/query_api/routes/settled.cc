// The route that says how far rules can be evaluated.

#include "common/query_api/settled.h"

#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/query_api/routes/routes.h"

namespace gapless::query_api {

absl::StatusOr<Reply> AnswerSettled(const Call& call) {
  return call.Run([&](Job& /*job*/) -> absl::StatusOr<Reply> {
    const auto status = call.runner.NodeStatus();
    GAPLESS_ASSIGN_OR_RETURN(Settled settled, FindSettled(call.runner.fleet(), *status,
                                                          call.caller.only_child, WallNow()));
    return Reply{.write_data = [kept = std::move(settled)](Json& json, const http::ByteSink& sink) {
      json.Raw(R"({"until":)").Timestamp(kept.until).Raw(R"(,"children":[)");
      for (const Settled::Child& child : kept.children) {
        json.Next().Raw(R"({"child":)").String(child.name);
        if (child.oldest) json.Raw(R"(,"oldest":)").Timestamp(*child.oldest);
        json.Raw(R"(,"until":)").Timestamp(child.until).Raw("}");
        GAPLESS_RETURN_IF_ERROR(json.FlushIfLong(sink));
      }
      json.Raw("]}");
      return absl::OkStatus();
    }};
  });
}

}  // namespace gapless::query_api
