#pragma once

#include "common/promql/evaluation.h"

// Each evaluates one kind of node, as Evaluation::Evaluate does.
namespace gapless::promql {

absl::Status Aggregate(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                       Sink sink);
absl::Status ApplySign(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                       Sink sink);
absl::Status Operate(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                     Sink sink);

// The kinds of operation between two vectors.
absl::Status OperateOnMatches(Evaluation& evaluation, const Expression& expression,
                              const Steps& steps, Sink sink);
absl::Status OperateOnSets(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                           Sink sink);

}  // namespace gapless::promql
