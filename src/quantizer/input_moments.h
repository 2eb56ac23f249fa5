// The means and covariances of a layer's inputs, which say how an error in its weight shows.
#pragma once

#include <etlens/quantizer/float_model.h>

namespace etlens::quantizer {

/// At most `count` of the rows of inputs that the call multiplies by its weight: tokens, or the
/// patches of an image. `turn` varies which. A row has the inputs of each group in turn.
Tensor input_rows(const Layer& layer, const SeenCall& call, int64_t count, int64_t turn,
                  Workspace& workspace);

struct InputStatistics {
  /// Some columns of the weight, whose rounding errors can make up for one another.
  struct Block {
    std::vector<int64_t> columns;  // By rising variance.
    Tensor factors;                // The U of `factorize`, for their covariance.
  };

  std::vector<double> means;     // For each group, those of its columns.
  std::vector<float> variances;  // For each column, over all groups and relative to their mean.
  std::vector<Block> blocks;
};

/// Its memory does not grow with the rows.
class InputMoments {
 public:
  explicit InputMoments(const Layer& layer);

  /// More rows than these would hardly improve the result.
  int64_t wanted_rows() const;

  bool has_wanted_rows() const { return count_ >= static_cast<double>(wanted_rows()); }

  void add(const Tensor& rows, Workspace& workspace);

  /// Nothing if there were no rows.
  std::optional<InputStatistics> finish(Workspace& workspace) &&;

 private:
  InputStatistics::Block finish_block(const Tensor& products, int64_t first,
                                      const InputStatistics& statistics,
                                      Workspace& workspace) const;

  int64_t groups_;
  int64_t width_;  // Of one group.
  double count_ = 0;
  std::vector<float> origin_;  // The first rows' mean. Sums around it cancel less.
  std::vector<double> sums_;
  std::vector<Tensor> products_;  // The blocks on the diagonal, summed over the groups.
};

}  // namespace etlens::quantizer
