// Each node takes its operands in the layout that is nearest to the one that they have.
#include <unordered_set>

#include <etlens/delegates/xnnpack/compile/blob_builder.h>
#include <etlens/delegates/xnnpack/compile/filters.h>
#include <etlens/delegates/xnnpack/compile/write_partition.h>
#include <etlens/ops/views.h>

namespace etlens::xnnpack {
namespace {

using ir::Id;
using ir::Type;

constexpr uint32_t kTransposedOperand = 1;

size_t position_of(const Axes& axes, int64_t dim) {
  return std::ranges::find(axes, dim) - axes.begin();
}

// After a dimension is dropped, those behind it move up.
Axes without_dim(Axes axes, int64_t dim) {
  for (int64_t& axis : axes) axis = axis == dim ? kUnit : axis > dim ? axis - 1 : axis;
  return axes;
}

// With `dim` in some place, even if the tensor has a size of 1 there.
Axes with_dim(Axes axes, const Type& type, int64_t dim) {
  if (position_of(axes, dim) < axes.size()) return axes;
  if (axes.size() == type.rank() && axes[dim] == kUnit) {
    axes[dim] = dim;
    return axes;
  }
  axes = without_units(axes);
  axes.insert(std::ranges::find_if(axes, [&](int64_t axis) { return axis > dim; }) - axes.begin(),
              dim);
  return axes;
}

Axes with_last(Axes axes, const Type& type, int64_t dim) {
  axes = with_dim(axes, type, dim);
  axes.erase(position_of(axes, dim));
  axes.push_back(dim);
  return axes;
}

Dims permutation_of(const ir::Op& permute) {
  Dims order = permute.arguments[1].integers().value();
  for (int64_t& dim : order) dim = static_cast<int64_t>(wrap_dim(dim, order.size()));
  return order;
}

// A run of dimensions that a reshape turns into another run.
struct ReshapedRun {
  Dims from;
  Dims to;
};

std::vector<ReshapedRun> runs_of_reshape(const Type& source, const Type& result) {
  struct Side {
    const Type& type;
    Dims left = long_dims(type);
    SizeExpression size = 1;
    int64_t bound = 1;

    void move_to(Dims& run) {
      run.push_back(left[0]);
      size = size * type.sizes[left[0]];
      bound *= type.bounds[left[0]];
      left.erase(0);
    }
  } from{source}, to{result};
  std::vector<ReshapedRun> runs;
  while (!from.left.empty() || !to.left.empty()) {
    if (runs.empty() || (from.size == to.size && !from.left.empty() && !to.left.empty())) {
      runs.emplace_back();
    }
    ReshapedRun& run = runs.back();
    const bool is_behind = run.from.empty() || (!run.to.empty() && from.bound <= to.bound);
    const bool takes_from = to.left.empty() || (!from.left.empty() && is_behind);
    takes_from ? from.move_to(run.from) : to.move_to(run.to);
  }
  return runs;
}

// The order of the result's dimensions, if the source's lie in `order`. Nothing if a run is torn.
std::optional<Axes> order_after_reshape(const std::vector<ReshapedRun>& runs, const Axes& order) {
  Axes result;
  for (const int64_t* next = order.begin(); next != order.end();) {
    const auto run = std::ranges::find_if(runs, [&](const ReshapedRun& each) {
      return !each.from.empty() && std::ssize(each.from) <= order.end() - next &&
             std::equal(each.from.begin(), each.from.end(), next);
    });
    if (run == runs.end()) return std::nullopt;
    for (const int64_t dim : run->to) result.push_back(dim);
    next += run->from.size();
  }
  return result;
}

class NodeWriter {
 public:
  NodeWriter(const ir::Function& function, const ir::Op& op, SelectedNode node, BlobBuilder& blob,
             NamedData& named_data)
      : function_(function),
        op_(op),
        node_(std::move(node)),
        layer_(node_.layer),
        blob_(blob),
        named_data_(named_data),
        first_(node_.inputs[0]),
        input_(function.type(first_)),
        result_(function.type(node_.result)) {}

  void write() {
    using enum Kind;
    if (concatenated_count(layer_.kind) > 0) return write_concatenation();
    switch (layer_.kind) {
      case Transpose:
        return write_permutation();
      case Reshape:
        return write_reshape();
      case Slice:
        return write_slice();
      case Pad:
        return write_padding();
      case Softmax:
        return write_softmax();
      case GlobalAveragePooling:
        return write_mean();
      case FullyConnected:
        return write_linear();
      case BatchMatrixMultiply:
        return write_product();
      case Convolution:
      case DepthwiseConvolution:
      case TransposedConvolution:
      case MaxPooling:
      case AveragePooling:
      case ResizeBilinear:
        return write_image_layer();
      default:
        return node_.inputs.size() == 1 ? write_in(blob_.axes_of(first_)) : write_binary();
    }
  }

 private:
  int64_t dim_argument() const {
    return static_cast<int64_t>(wrap_dim(*op_.arguments[1].get_if<int64_t>(), input_.rank()));
  }

  // An operand's own axes, for axes of the result. The operand may have fewer dimensions.
  Axes axes_for(Id operand, const Axes& axes) const {
    const Type& type = function_.type(operand);
    return axes_in(type, axes, std::ssize(result_.sizes) - std::ssize(type.sizes));
  }

  void read(Id id, const Axes& axes) { layer_.inputs.emplace_back(blob_.value_of(id, axes)); }
  void finish(const Axes& axes) { blob_.compute(node_.result, axes, std::move(layer_)); }

  // All inputs and the result have these axes.
  void write_in(const Axes& axes) {
    for (const Id id : node_.inputs) read(id, axes_for(id, axes));
    add_filter();
    finish(axes);
  }

  void add_filter() {
    if (!node_.filter) return;
    if (node_.precision == Precision::Dynamic)
      layer_.inputs[0] = blob_.dynamically_quantized_input(layer_);
    StoredFilter stored =
        store_filter(function_, node_, function_.constant(op_.arguments[2]), named_data_);
    layer_.inputs.emplace_back(blob_.add_value(std::move(stored.filter)));
    layer_.inputs.emplace_back();
    if (stored.bias) layer_.inputs.back() = blob_.add_value(std::move(*stored.bias));
  }

  // The operand whose layout the fewest bytes must be transposed to, and that layout as axes of the
  // result. It must have each dimension of the result but `optional_dim`.
  std::optional<std::pair<Id, Axes>> leading_operand(int64_t optional_dim = kUnit) const {
    std::optional<std::pair<Id, Axes>> best;
    std::pair<uint64_t, bool> lowest;
    for (const Id id : node_.inputs) {
      const auto first = std::ssize(result_.sizes) - std::ssize(function_.type(id).sizes);
      Axes axes = blob_.axes_of(id);
      for (int64_t& axis : axes) axis += axis == kUnit ? 0 : first;
      if (optional_dim != kUnit) axes = with_dim(axes, result_, optional_dim);
      if (without_units(axes_in(result_, axes)).size() != long_dims(result_).size()) continue;
      // In a tie, a layout that some node asked for is likely to be asked for again.
      std::pair<uint64_t, bool> cost(0, std::ranges::is_sorted(without_units(axes)));
      if (function_.constant(id) != nullptr) cost.first = 1;
      for (const Id other : node_.inputs) {
        if (!blob_.has_order(other, axes_for(other, axes))) {
          cost.first += function_.type(other).max_bytes();
        }
      }
      if (best && cost >= lowest) continue;
      best = {id, axes};
      lowest = cost;
    }
    return best;
  }

  void write_binary() {
    const bool is_first_wider = input_.rank() == result_.rank();
    const auto [leader, axes] = leading_operand().value_or(
        std::pair(node_.inputs[is_first_wider ? 0 : 1], plain_axes(result_)));
    for (const Id id : node_.inputs) {
      layer_.inputs.emplace_back(id == leader ? blob_.value_of(id, axes_for(id, axes))
                                              : blob_.broadcast_value_of(id, axes_for(id, axes)));
    }
    finish(axes);
  }

  void write_concatenation() {
    const Axes axes = leading_operand(dim_argument()).value().second;
    layer_.numbers = {static_cast<uint32_t>(position_of(axes, dim_argument()))};
    write_in(axes);
  }

  void write_permutation() {
    const Dims order = permutation_of(op_);
    blob_.rename(node_.result, first_, [&](Axes axes) {
      for (int64_t& axis : axes) {
        if (axis != kUnit) axis = static_cast<int64_t>(position_of(order, axis));
      }
      return axes;
    });
  }

  void write_reshape() {
    std::vector<ReshapedRun> runs = runs_of_reshape(input_, result_);
    const auto keeps_size = [](const ReshapedRun& run) {
      return run.from.size() == 1 && run.to.size() == 1;
    };
    if (std::ranges::all_of(runs, keeps_size)) {
      return blob_.rename(node_.result, first_, [&](Axes axes) {
        for (int64_t& axis : axes) {
          if (axis != kUnit) axis = runs[position_of(long_dims(input_), axis)].to[0];
        }
        return axes;
      });
    }
    const Axes order = without_units(blob_.axes_of(first_));
    if (const std::optional<Axes> kept = order_after_reshape(runs, order)) {
      const Axes axes =
          std::ranges::is_sorted(*kept) ? plain_axes(result_) : padded_to(*kept, result_.rank());
      return blob_.reshape(node_.result, axes, first_, order);
    }
    // The elements must move, and may as well go where a permutation wants them next.
    const ir::Op* user = function_.only_user(node_.result);
    if (user != nullptr && user->op != nullptr && user->op->traits.is(Family::Permute)) {
      const Axes wanted = axes_in(result_, permutation_of(*user));
      for (ReshapedRun& run : runs) std::swap(run.from, run.to);
      if (const std::optional<Axes> before = order_after_reshape(runs, without_units(wanted))) {
        return blob_.reshape(node_.result, wanted, first_, *before);
      }
    }
    blob_.reshape(node_.result, plain_axes(result_), first_, plain_axes(input_));
  }

  // A length of zero takes the whole dimension.
  void write_slice() {
    const SliceRange range = slice_range(function_, op_).value();
    const auto dim = static_cast<int64_t>(range.dim);
    const Axes axes = with_dim(blob_.axes_of(first_), input_, dim);
    layer_.numbers = {static_cast<uint32_t>(axes.size())};
    layer_.lists.assign(2, std::vector<uint32_t>(axes.size()));
    layer_.lists[0][position_of(axes, dim)] = range.start;
    layer_.lists[1][position_of(axes, dim)] = range.length;
    read(first_, axes_in(input_, axes));
    finish(result_.rank() < input_.rank() ? without_dim(axes, dim) : axes);
  }

  // PyTorch's amounts come in pairs, from the last dimension backward.
  void write_padding() {
    const Dims amounts = op_.arguments[1].integers().value();
    const bool grows_unit = long_dims(result_).size() != long_dims(input_).size();
    const Axes axes = grows_unit ? plain_axes(result_) : padded_to(blob_.axes_of(first_), 1);
    layer_.lists.assign(2, std::vector<uint32_t>(axes.size()));
    for (size_t i = 0; i < amounts.size(); ++i) {
      const size_t place = position_of(axes, static_cast<int64_t>(input_.rank() - 1 - i / 2));
      if (amounts[i] != 0) layer_.lists[i % 2].at(place) = amounts[i];
    }
    write_in(axes);
  }

  void write_softmax() {
    if (input_.rank() == 0) return write_in({kUnit});
    write_in(with_last(blob_.axes_of(first_), input_, dim_argument()));
  }

  void write_linear() {
    const int64_t last = std::ssize(input_.sizes) - 1;
    write_in(padded_to(with_last(blob_.axes_of(first_), input_, last), 2));
  }

  // A convolution of a line has rows of height 1, and a pooling may lack the batch.
  void write_image_layer() {
    if (input_.rank() == 4) return write_in({0, 2, 3, 1});
    write_in(node_.filter ? Axes{0, kUnit, 2, 1} : Axes{kUnit, 1, 2, 0});
  }

  void write_mean() {
    Dims dims = op_.arguments[1].integers().value();
    for (int64_t& dim : dims) dim = static_cast<int64_t>(wrap_dim(dim, input_.rank()));
    const Axes own = blob_.axes_of(first_);
    Axes reduced;
    Axes kept;
    for (const int64_t axis : without_units(own)) {
      (std::ranges::count(dims, axis) > 0 ? reduced : kept).push_back(axis);
    }
    const bool ends_reduced = !reduced.empty() && without_units(own).back() == reduced.back();
    const bool is_of_rows = ends_reduced && reduced.size() == 1 && input_.dtype == DType::Float32 &&
                            input_.sizes[reduced[0]].constant() &&
                            input_.bounds[reduced[0]] <= kLongestMean;
    Axes axes = is_of_rows ? read_rows_to_average(reduced[0])
                           : read_planes_to_average(kept, reduced, ends_reduced);
    std::ranges::sort(dims, std::greater<>());
    for (const int64_t dim : dims) {
      if (result_.rank() < input_.rank()) axes = without_dim(axes, dim);
    }
    finish(axes);
  }

  // The pooling node is vectorized only across the last dimension. Along it, a product with a
  // vector is several times as fast. Gives the axes of the means.
  Axes read_rows_to_average(int64_t dim) {
    const Axes axes = padded_to(with_last(blob_.axes_of(first_), input_, dim), 3);
    Dims sizes = Dims::filled(axes.size(), 1);
    sizes.back() = input_.bounds[dim];
    read(first_, axes);
    layer_.inputs.emplace_back(blob_.filled(Datatype::Float32, sizes, 1.0 / sizes.back()));
    layer_.kind = Kind::BatchMatrixMultiply;
    layer_.flags = kTransposedOperand;
    return axes;
  }

  // The pooling node reduces the two dimensions before the last. Gives the axes of the means.
  Axes read_planes_to_average(Axes kept, const Axes& reduced, bool ends_reduced) {
    constexpr uint32_t kKeepDims = 0x40;
    const Axes own = blob_.axes_of(first_);
    if (kept.empty() || (ends_reduced && kept.size() + 3 <= kMostDims)) kept.push_back(kUnit);
    kept = padded_to(kept, std::max<size_t>(own.size(), 2) - 2);
    Axes axes = kept;
    for (const int64_t axis : padded_to(reduced, 2)) axes.insert(axes.size() - 1, axis);
    read(first_, axes);
    // After a convolution, keeping them leaves the image that the next convolution takes.
    if (result_.rank() < input_.rank() || axes != own) return kept;
    layer_.flags = kKeepDims;
    return axes;
  }

  void write_product() {
    const Id right = node_.inputs[1];
    const Axes axes = padded_to(identity_order(result_.rank()), 3);
    const Axes straight = axes_for(right, axes);
    Axes across = straight;
    std::swap(across[across.size() - 2], across.back());
    read(first_, axes_for(first_, axes));
    // XNNPACK packs the second operand faster if it is transposed. It turns a transpose round to
    // get that, even one that the first operand shares.
    if (blob_.has_order(right, across) || !blob_.has_order(right, straight) ||
        blob_.value_of(right, straight) == layer_.inputs[0]) {
      layer_.flags = kTransposedOperand;
    }
    read(right, layer_.flags == kTransposedOperand ? across : straight);
    finish(axes);
  }

  const ir::Function& function_;
  const ir::Op& op_;
  SelectedNode node_;
  Layer layer_;
  BlobBuilder& blob_;
  NamedData& named_data_;
  Id first_;
  const Type& input_;  // Of the first.
  const Type& result_;
};

}  // namespace

WrittenPartition write_partition(const ir::Function& function, const Partition& partition,
                                 NamedData& named_data) {
  std::vector<std::optional<SelectedNode>> nodes;
  std::unordered_set<const ir::Op*> fused;
  for (const ir::Op* op : partition.ops) {
    const auto& node =
        nodes.emplace_back(fused.contains(op) ? std::nullopt : select_node(function, *op).node);
    if (!node) continue;
    fused.insert(node->before.begin(), node->before.end());
    fused.insert(node->after.begin(), node->after.end());
  }
  BlobBuilder blob(function);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const ir::Op& op = *partition.ops[i];
    if (fused.contains(&op)) continue;
    check_invariant(nodes[i].has_value(), "{} is in a partition, but has no node", op.op->name);
    nodes[i]->layer.debug_handle = partition.first_handle + static_cast<int64_t>(i);
    NodeWriter(function, op, std::move(*nodes[i]), blob, named_data).write();
  }
  for (const Id id : partition.outputs) blob.add_output(id);
  return std::move(blob).finish();
}

}  // namespace etlens::xnnpack
