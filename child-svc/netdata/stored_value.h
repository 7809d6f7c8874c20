#pragma once

// An agent stores a value as a 24-bit integer times a power of ten. Both functions take a finite
// value, and give the double that is nearest to that decimal. So a point has the same bits whether
// it came live or in a replay, and the store compresses it well.
namespace gapless::child::netdata {

// For a live value, which the agent sends before it rounds it.
double RoundAsAgent(double value);

// For a replayed value, which has the small error of the agent's multiplication.
double WithoutNoise(double value);

}  // namespace gapless::child::netdata
