// Which samples are fitted to, and which are kept for judging.
#pragma once

#include <etlens/quantizer/float_model.h>
#include <etlens/quantizer/quantize.h>

namespace etlens::quantizer {

/// Without memory, each list starts with one sample of each method, and any start of it is spread
/// over the whole. So work that is too long for all samples may stop early.
struct SampleSplit {
  std::vector<SampleCall> fitted;
  std::vector<SampleCall> held_out;
  size_t repeated = 0;
  std::vector<SampleCall> sequence;  // What the calls' `earlier` lists point into.
};

/// What a call reads of those before it.
enum class Memory {
  None,
  State,
  Cache,  ///< A language model's, of which a call at position 0 reads nothing.
};

/// Holds out a quarter of each method's samples. A repeated sample counts once, since one on both
/// sides would flatter the result. Throws if a method has just one.
///
/// With memory, the samples are calls in turn. The last are held out, since errors add up.
SampleSplit split_samples(std::span<const Sample> samples, std::span<const Model> models,
                          Memory memory);

/// The export's own inputs, for each method that has them.
std::vector<SampleCall> examples_of(std::span<const Model> models);

/// Whether its inputs are only integers, of which many differ. Any such tokens bring out the large
/// channels that real text does, whereas random floats are nothing like an image.
bool is_varied_text(const SampleCall& example);

/// Calls of a language model on arbitrary tokens, which serve in the same way. None for any other.
std::vector<Sample> random_text(const compiler::Draft& draft);

}  // namespace etlens::quantizer
