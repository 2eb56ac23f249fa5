#include <algorithm>

#include <etlens/compiler/passes/passes.h>
#include <etlens/compiler/passes/rewriter.h>
#include <etlens/ops/views.h>

namespace etlens::compiler {
namespace {

constexpr std::string_view kViewOp = "aten.view_copy.default";
constexpr std::string_view kPermuteOp = "aten.permute_copy.default";

// These change nothing but, perhaps, the dtype.
constexpr std::string_view kCopyOps[] = {"aten.clone.default", "aten.alias_copy.default",
                                         "aten.detach_copy.default", "aten.lift_fresh_copy.default",
                                         "aten._to_copy.default"};

// These keep the order of the elements whenever they keep their number.
constexpr std::string_view kOrderKeepingOps[] = {
    "aten.squeeze_copy.dim",    "aten.squeeze_copy.dims", "aten.unsqueeze_copy.default",
    "aten.expand_copy.default", "aten.slice_copy.Tensor", "aten.select_copy.int",
    "aten.narrow_copy.default", "aten.repeat.default"};

bool is_listed(std::span<const std::string_view> ops, const Node& node) {
  return std::find(ops.begin(), ops.end(), node.op) != ops.end();
}

class Simplifier {
 public:
  explicit Simplifier(Model& model) : rewriter_(model) {}

  void run() {
    rewriter_.run([&](Node& node) {
      if (node.outputs.size() != 1 || node.inputs.empty() ||
          rewriter_.type(node.outputs[0]) == nullptr) {
        return Rewriter::Verdict::Keep;
      }
      join_permutes(node);
      prefer_view(node);
      join_views(node);
      const Argument* source = unchanged_operand(node);
      if (source == nullptr) return Rewriter::Verdict::Keep;
      rewriter_.replace(node.outputs[0], *source);
      return Rewriter::Verdict::Drop;
    });
  }

 private:
  // The order of dimensions, each from 0, for any operator that permutes them.
  std::optional<Dims> permutation_of(const Node& node) const {
    if (node.op != kPermuteOp && node.op != "aten.t_copy.default" &&
        node.op != "aten.transpose_copy.int") {
      return std::nullopt;
    }
    const size_t rank = rewriter_.type(node.outputs[0])->sizes.size();
    Dims order = identity_order(rank);
    if (rank < 2) return order;
    if (node.op == "aten.t_copy.default") return Dims{1, 0};
    if (node.op == kPermuteOp) {
      const auto dims = literal_integers(operand(node, 1));
      if (!dims) return std::nullopt;
      for (size_t i = 0; i < rank; ++i) order[i] = static_cast<int64_t>(wrap_dim((*dims)[i], rank));
      return order;
    }
    const auto* a = operand(node, 1).get_if<int64_t>();
    const auto* b = operand(node, 2).get_if<int64_t>();
    if (a == nullptr || b == nullptr) return std::nullopt;
    std::swap(order[wrap_dim(*a, rank)], order[wrap_dim(*b, rank)]);
    return order;
  }

  void join_permutes(Node& node) const {
    auto order = permutation_of(node);
    const Node* before = order ? rewriter_.producer(operand(node, 0)) : nullptr;
    const auto first = before != nullptr ? permutation_of(*before) : std::nullopt;
    if (!order || !first) return;
    for (int64_t& dim : *order) dim = (*first)[dim];
    set_call(node, kPermuteOp, {operand(*before, 0), integer_list(*order)});
  }

  bool moves_only_unit_dims(const Node& node, const Dims& sizes) const {
    const auto order = permutation_of(node);
    if (!order) return false;
    Dims others;
    for (const int64_t dim : *order) {
      if (sizes[dim] != 1) others.push_back(dim);
    }
    return std::is_sorted(others.begin(), others.end());
  }

  // A view costs neither time nor memory.
  void prefer_view(Node& node) const {
    const auto from = rewriter_.static_sizes(operand(node, 0));
    const auto to = rewriter_.static_sizes(node.outputs[0]);
    if (!from || !to || element_count(*from) != element_count(*to)) return;
    if (is_listed(kOrderKeepingOps, node) || moves_only_unit_dims(node, *from)) {
      set_call(node, kViewOp, {operand(node, 0), integer_list(*to)});
    }
  }

  void join_views(Node& node) const {
    const Node* before = node.op == kViewOp ? rewriter_.producer(operand(node, 0)) : nullptr;
    if (before != nullptr && before->op == kViewOp) node.inputs[0].argument = operand(*before, 0);
  }

  bool have_one_shape(const Argument& a, const Argument& b) const {
    const auto sizes = rewriter_.static_sizes(a);
    return sizes && sizes == rewriter_.static_sizes(b);
  }

  // The operand whose elements the result has, if their dtypes agree.
  const Argument* copied_operand(const Node& node) const {
    const Argument& first = operand(node, 0);
    if (is_listed(kCopyOps, node)) return &first;
    if (node.op == kViewOp) return have_one_shape(first, node.outputs[0]) ? &first : nullptr;
    if (const auto order = permutation_of(node)) {
      return *order == identity_order(order->size()) ? &first : nullptr;
    }
    if (node.op == "aten.copy.default" && have_one_shape(operand(node, 1), node.outputs[0])) {
      return &operand(node, 1);
    }
    if (node.op == "aten.mul.Scalar" || node.op == "aten.div.Scalar") {
      return literal_number(operand(node, 1)) == 1 ? &first : nullptr;
    }
    const auto* parts = node.op == "aten.cat.default" ? first.get_if<Argument::List>() : nullptr;
    return parts != nullptr && parts->size() == 1 ? parts->data() : nullptr;
  }

  const Argument* unchanged_operand(const Node& node) const {
    const Argument* source = copied_operand(node);
    const TensorType* type = source != nullptr ? rewriter_.type(*source) : nullptr;
    return type != nullptr && type->dtype == rewriter_.type(node.outputs[0])->dtype ? source
                                                                                    : nullptr;
  }

  Rewriter rewriter_;
};

}  // namespace

void simplify(Model& model) {
  Simplifier(model).run();
  // The first of two joined nodes would otherwise still count as a reader in the next pass.
  remove_dead_code(model);
}

}  // namespace etlens::compiler
