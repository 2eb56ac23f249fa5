// The layers of ExecuTorch's LLM library other than attention over a cache.

#include <bit>
#include <cmath>
#include <numeric>

#include <etlens/ops/common_traits.h>
#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/math/numbers.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace {

// The library's Hadamard matrix of order 28 is 4 by 4 circulant blocks, with these first rows.
constexpr int64_t kOddOrder = 28;
double odd_hadamard_sign(int64_t row, int64_t column) {
  constexpr int64_t kBlock = 7;
  constexpr std::string_view kFirstRows[] = {
      "+------++----++-+--+-+--++--", "--++++-+-------++--+++-+--+-",
      "-+-++-++--++--+--------++++-", "-++--++-+-++-+++----++------"};
  const int64_t shifted = (column + kOddOrder - row) % kBlock;
  return kFirstRows[row / kBlock][column / kBlock * kBlock + shifted] == '+' ? 1 : -1;
}

// The power of two that the last size is, or is 28 times.
int64_t hadamard_order(const Tensor& tensor) {
  const int64_t size = tensor.sizes[existing_dim(-1, tensor.rank())];
  const int64_t order = size % kOddOrder == 0 ? size / kOddOrder : size;
  require(size == 0 || std::has_single_bit(static_cast<uint64_t>(order)),
          "its last size should be a power of two, or 28 times one, but is {}", size);
  return order;
}

void hadamard_shape(const Call& call) {
  hadamard_order(call.tensor(0));
  call.shape_result(0, call.tensor(0).dtype, call.tensor(0).sizes);
}

// Only the power of two is normalized, as in the library.
void hadamard_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const int64_t order = hadamard_order(self);
  const std::span<double> x = dense<double>(call, self);
  for (int64_t reach = 1; reach < order; reach *= 2) {
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      if ((i & reach) == 0) x[i] += std::exchange(x[i + reach], x[i] - x[i + reach]);
    }
  }
  for (double& element : x) element /= std::sqrt(static_cast<double>(order));
  const int64_t size = self.sizes.back();
  if (size == order) return write_dense(call.result(), 0, x);
  const std::span<double> mixed = dense_or<double>(call, nullptr, self.numel(), 0);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t row = i % size / order;
    for (int64_t column = 0; column < kOddOrder; ++column) {
      mixed[i] += odd_hadamard_sign(row, column) * x[i + (column - row) * order];
    }
  }
  write_dense(call.result(), 0, mixed);
}

// Tensors are [batch, head, position, feature], and the state is [batch, head, key, value].
void delta_rule_shape(const Call& call) {
  const Tensor& query = call.tensor(0);
  const Tensor& value = call.tensor(2);
  require_rank(query, 4, "query");
  require_rank(value, 4, "value");
  const int64_t heads = value.sizes[1];
  require(heads > 0 && query.sizes[1] % heads == 0, "{} query heads cannot share {} states",
          query.sizes[1], heads);
  const Dims keys = {query.sizes[0], heads, query.sizes[2], query.sizes[3]};
  const Dims gates = {keys[0], keys[1], keys[2]};
  const Dims state = {keys[0], heads, keys[3], value.sizes[3]};
  require_sizes(&call.tensor(1), keys, "key");
  require_sizes(&value, {keys[0], heads, keys[2], state[3]}, "value");
  require_sizes(&call.tensor(3), call.tensor(3).rank() == 3 ? gates : keys, "decay");
  require_sizes(&call.tensor(4), gates, "beta");
  require_sizes(&call.tensor(5), state, "state");
  call.shape_result(0, query.dtype, {keys[0], query.sizes[1], keys[2], state[3]});
  call.shape_result(1, query.dtype, state);
}

// At each position the state decays, learns what it gets wrong of the value, and answers queries.
void delta_rule_kernel(const Call& call) {
  const Dims& sizes = call.tensor(1).sizes;
  const int64_t positions = sizes[2];
  const int64_t rows = sizes[3];
  const int64_t columns = call.tensor(2).sizes[3];
  const int64_t sharing = call.tensor(0).sizes[1] / sizes[1];
  const bool decays_by_row = call.tensor(3).rank() == 4;
  const auto argument = [&](size_t index) { return dense<double>(call, call.tensor(index)); };
  const auto queries = argument(0), keys = argument(1), values = argument(2);
  const auto decays = argument(3), betas = argument(4), states = argument(5);
  const std::span<double> answers = dense_or<double>(call, nullptr, call.result().numel(), 0);
  for (int64_t step = 0; step < std::ssize(betas); ++step) {
    const int64_t head = step / positions;
    for (int64_t column = 0; column < columns; ++column) {
      const auto state = [&](int64_t row) -> double& {
        return states[(head * rows + row) * columns + column];
      };
      double error = values[step * columns + column];
      for (int64_t row = 0; row < rows; ++row) {
        state(row) *= decays[decays_by_row ? step * rows + row : step];
        error -= state(row) * keys[step * rows + row];
      }
      for (int64_t row = 0; row < rows; ++row) {
        state(row) += keys[step * rows + row] * error * betas[step];
        for (int64_t reader = head * sharing; reader < (head + 1) * sharing; ++reader) {
          const int64_t query = reader * positions + step % positions;
          answers[query * columns + column] += state(row) * queries[query * rows + row];
        }
      }
    }
  }
  write_dense(call.result(0), 0, answers);
  write_dense(call.result(1), 0, states);
}

// A matrix as torchao packs it for any processor. After a header come blocks of 8 rows. In a block,
// each group of columns has its levels, 8 scales and 8 sums. Levels go 8 columns of a row at a
// time, and a byte holds two of 4 bits that are 16 levels apart.
struct PackedMatrix {
  static constexpr int64_t kHeaderBytes = 64;
  static constexpr int64_t kRows = 8;
  static constexpr int64_t kRun = 8;

  int64_t rows, columns, group_size, bits;

  int64_t level_bytes() const { return kRows * group_size * bits / 8; }
  int64_t group_bytes() const { return level_bytes() + kRows * 8; }
  int64_t groups() const { return columns / group_size; }

  void check(const Tensor& packed, int64_t experts, std::string_view name) const {
    require(group_size % (2 * kRun) == 0 && columns % group_size == 0,
            "{} columns do not split into groups of {}", columns, group_size);
    require_rank(packed, 2, name);
    const int64_t bytes = element_count({(rows + kRows - 1) / kRows, groups(), group_bytes()});
    require(packed.dtype == DType::UInt8 && packed.sizes[0] == experts &&
                packed.sizes[1] >= kHeaderBytes + bytes,
            "its {} is {}, but should be u8[{}, {}]", name, type_string(packed), experts,
            kHeaderBytes + bytes);
  }

  double row_times(const Tensor& packed, int64_t expert, int64_t row, const double* x) const {
    const auto byte = [&](int64_t at) {
      return std::to_integer<uint8_t>(
          packed.data[expert * packed.strides[0] + at * packed.strides[1]]);
    };
    // The header's second number is the kind of packing.
    require(byte(4) == 1, "its weights are not in torchao's universal packing");
    double total = 0;
    for (int64_t group = 0; group < groups(); ++group, x += group_size) {
      const int64_t start = kHeaderBytes + (row / kRows * groups() + group) * group_bytes();
      double sum = 0;
      for (int64_t k = 0; k < group_size; ++k) {
        const int64_t i = (k / kRun * kRows + row % kRows) * kRun + k % kRun;
        sum += x[k] *
               (bits == 8 ? static_cast<int8_t>(byte(start + i))
                          : (byte(start + i / 32 * 16 + i % 16) >> (i % 32 < 16 ? 0 : 4) & 15) - 8);
      }
      const int64_t at = start + level_bytes() + row % kRows * 4;
      total += sum *
               std::bit_cast<float>(std::array{byte(at), byte(at + 1), byte(at + 2), byte(at + 3)});
    }
    return total;
  }
};

// The checked arguments of a mixture of experts, each of which is a gated feed-forward layer.
struct Mixture {
  explicit Mixture(const Call& call)
      : chosen(bounded(call.integer(5), 1, "number of activated experts")),
        experts(bounded(call.integer(6), chosen, "number of experts")),
        hidden(bounded(call.integer(7), 1, "hidden size")),
        width(bounded(call.integer(8), 1, "width")),
        up{2 * hidden, width, bounded(call.integer(9), 1, "group size"), call.integer(10)},
        down{width, hidden, up.group_size, up.bits},
        is_sigmoid(call.text(11) == "sigmoid") {
    require(up.bits == 4 || up.bits == 8, "its weights should have 4 or 8 bits, not {}", up.bits);
    require(is_sigmoid || call.text(11) == "softmax",
            "it scores by sigmoid or softmax, not by '{}'", call.text(11));
    require_rank(call.tensor(0), 2, "input");
    require_sizes(&call.tensor(0), {call.tensor(0).sizes[0], width}, "input");
    require_sizes(&call.tensor(1), {experts, width}, "gate weight");
    if (call.tensor(2).numel() > 0)
      require_count(&call.tensor(2), is_sigmoid ? experts : 0, "bias");
    up.check(call.tensor(3), experts, "packed_w13");
    down.check(call.tensor(4), experts, "packed_w2");
  }

  int64_t chosen, experts, hidden, width;
  PackedMatrix up, down;
  bool is_sigmoid;
};

void mixture_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, {call.tensor(0).sizes[0], Mixture(call).width});
}

void mixture_kernel(const Call& call) {
  const Mixture mixture(call);
  const int64_t width = mixture.width;
  Workspace& workspace = call.workspace();
  const std::span<double> tokens = dense<double>(call, call.tensor(0));
  const std::span<double> gate = dense<double>(call, call.tensor(1));
  const std::span<double> bias = dense_or<double>(
      call, call.tensor(2).numel() > 0 ? &call.tensor(2) : nullptr, mixture.experts, 0);
  const std::span<double> sums = dense_or<double>(call, nullptr, call.result().numel(), 0);
  const std::span<double> scores = workspace.scratch<double>(mixture.experts);
  const std::span<int64_t> ranking = workspace.scratch<int64_t>(mixture.experts);
  const std::span<double> shares = workspace.scratch<double>(mixture.chosen);
  const std::span<double> hidden = workspace.scratch<double>(mixture.hidden);

  // The bias changes which experts are chosen, and not their shares.
  const auto route = [&](const double* x) {
    for (int64_t e = 0; e < mixture.experts; ++e) {
      const double score = dot(x, &gate[e * width], width);
      scores[e] = mixture.is_sigmoid ? sigmoid_of(score) : score;
    }
    std::iota(ranking.begin(), ranking.end(), 0);
    std::ranges::sort(ranking, {}, [&](int64_t e) {
      return std::pair(-std::fmax(scores[e] + bias[e], -HUGE_VAL), e);
    });
    std::ranges::transform(ranking.first(shares.size()), shares.begin(),
                           [&](int64_t e) { return scores[e]; });
    if (!mixture.is_sigmoid) return apply_softmax(shares);
    const double total = std::max(std::accumulate(shares.begin(), shares.end(), 0.0), 0x1p-126);
    for (double& share : shares) share *= call.real(12) / total;
  };
  for (int64_t first = 0; first < std::ssize(tokens); first += width) {
    const double* x = &tokens[first];
    route(x);
    for (int64_t k = 0; k < mixture.chosen; ++k) {
      const auto up = [&](int64_t row) {
        return mixture.up.row_times(call.tensor(3), ranking[k], row, x);
      };
      for (int64_t row = 0; row < mixture.hidden; ++row) {
        const double opening = up(row);
        hidden[row] = opening * sigmoid_of(opening) * up(mixture.hidden + row);
      }
      for (int64_t row = 0; row < width; ++row) {
        sums[first + row] +=
            shares[k] * mixture.down.row_times(call.tensor(4), ranking[k], row, hidden.data());
      }
    }
  }
  write_dense(call.result(), 0, sums);
}

void tile_crop_shape(const Call& call) {
  const Tensor& image = call.tensor(0);
  require_rank(image, 3, "input");
  const int64_t side = bounded(call.integer(1), 1, "tile size");
  require(image.sizes[1] % side == 0 && image.sizes[2] % side == 0, "tiles of {} do not cover {}",
          side, type_string(image));
  const int64_t tiles = element_count({image.sizes[1] / side, image.sizes[2] / side});
  call.shape_result(0, image.dtype, {tiles, image.sizes[0], side, side});
}

void tile_crop_kernel(const Call& call) {
  const Tensor& image = call.tensor(0);
  const int64_t side = call.integer(1);
  const int64_t across = image.sizes[2] / side;
  for (int64_t tile = 0; image.numel() > 0 && tile < call.result().sizes[0]; ++tile) {
    const Tensor band = narrowed(image, 1, tile / across * side, side);
    copy_elements(selected(call.result(), 0, tile), narrowed(band, 2, tile % across * side, side));
  }
}

}  // namespace

void add_llm_layers(OperatorTable& table) {
  constexpr std::string_view kDeltaRule =
      "Tensor query, Tensor key, Tensor value, Tensor decay, Tensor beta, Tensor initial_state -> "
      "Tensor, Tensor";
  table.group(traits::kOther)
      .add({
          {"llama::fast_hadamard_transform.out", "default", "Tensor mat -> Tensor", hadamard_shape,
           hadamard_kernel},
          {"llama::gated_delta_rule.out", "default", kDeltaRule, delta_rule_shape,
           delta_rule_kernel},
          {"llama::channelwise_gated_delta_rule.out", "default", kDeltaRule, delta_rule_shape,
           delta_rule_kernel},
          {"llama::quantized_moe_ffn.out", "default",
           "Tensor x, Tensor gate_weight, Tensor expert_bias, Tensor packed_w13, Tensor packed_w2, "
           "int num_activated_experts, int num_experts, int hidden_dim, int dim, int group_size, "
           "int weight_nbit, str score_func, float route_scale -> Tensor",
           mixture_shape, mixture_kernel},
      });
  table.group(traits::kMove)
      .add({"preprocess::tile_crop.out", "default", "Tensor input, int tile_size -> Tensor",
            tile_crop_shape, tile_crop_kernel});
}

}  // namespace etlens::layers
