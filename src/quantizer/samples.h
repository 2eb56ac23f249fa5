// Which samples are fitted to, and which are kept for judging.
#pragma once

#include <etlens/quantizer/float_model.h>
#include <etlens/quantizer/quantize.h>

namespace etlens::quantizer {

/// Each list starts with one sample of each method, and any start of it is spread over the whole.
/// So work that is too long for all samples may stop early.
struct SampleSplit {
  std::vector<SampleCall> fitted;
  std::vector<SampleCall> held_out;
  size_t repeated = 0;
};

/// Holds out a quarter of each method's samples. A repeated sample counts once, since one on both
/// sides would flatter the result. Throws if a method has just one.
SampleSplit split_samples(std::span<const Sample> samples, std::span<const Model> models);

}  // namespace etlens::quantizer
