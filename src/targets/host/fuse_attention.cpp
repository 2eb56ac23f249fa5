// Export decomposes attention into:
//
//     scores  = reshape(bmm(reshape(q * s), reshape(transpose(k) * s))) [* scale] [+ mask]
//     weights = softmax(scores)
//     weights = where(not any(not scores == -inf), 0, weights)    <- zeroes fully masked rows
//     result  = bmm(reshape(weights), reshape(v))
#include <cmath>

#include <etlens/passes/reshapes.h>
#include <etlens/passes/softmax_guard.h>
#include <etlens/targets/host/host.h>

namespace etlens::ir {
namespace {

class AttentionMatcher {
 public:
  AttentionMatcher(Function& function, Op& softmax) : function_(function), softmax_(softmax) {}

  void fuse_if_found() {
    const Id scores = softmax_.operand(0);
    const double dim = function_.known_number(softmax_.arguments[1]).value_or(0);
    if (!function_.is_float32(scores) || !function_.is_float32(softmax_.result()) ||
        function_[scores].is_pinned || function_.type(scores).rank() != 4 ||
        (dim != -1 && dim != 3)) {
      return;
    }
    const std::optional<Id> guarded = result_of(find_softmax_guard(function_, softmax_));
    if (function_[scores].users.size() != (guarded ? 2 : 1)) return;
    Op* second = user_named(result_of(user_named(guarded.value_or(softmax_.result()), kReshape)),
                            "aten::bmm.out");
    const Op* first = match_scores(scores);
    if (first == nullptr || second == nullptr) return;
    // Without the guard, a fully masked row must stay NaN.
    if (!mask_.is_none() && !guarded && !is_finite(mask_)) return;
    if (has_plain_operands(*first) && has_plain_operands(*second) && fits(*first, *second)) {
      fuse(*first, *second);
    }
  }

 private:
  static std::optional<Id> result_of(const Op* op) {
    return op != nullptr ? std::optional(op->result()) : std::nullopt;
  }

  static Argument size_given_to(const Op& reshape, size_t dim) {
    return std::get<Argument::List>(reshape.arguments[1].content).at(dim);
  }

  // The only user of `id`, if it is that operator and takes `id` first.
  Op* user_named(std::optional<Id> id, std::string_view name) const {
    Op* user = id ? function_.only_user(*id) : nullptr;
    return user != nullptr && user->is(name) && user->arguments[0] == *id ? user : nullptr;
  }

  // The producer of `id`, if it is that operator and nothing else needs its result.
  Op* private_producer(Id id, std::string_view name) const {
    Op* maker = function_.producer(id);
    return maker != nullptr && maker->is(name) && function_.only_user(id) != nullptr ? maker
                                                                                     : nullptr;
  }

  // Whether it is a constant without infinities, or a choice between such.
  bool is_finite(const Argument& mask) const {
    if (const Tensor* tensor = function_.constant(mask)) {
      bool finite = true;
      tensor->for_each_element([&](const std::byte* element) {
        finite = finite && std::isfinite(load_as_double(tensor->dtype, element));
      });
      return finite;
    }
    const Op* maker = function_.producer(mask);
    return maker != nullptr && maker->is("aten::where.self_out") &&
           function_.is_known(maker->arguments[1]) && is_finite(maker->arguments[1]) &&
           function_.is_known(maker->arguments[2]) && is_finite(maker->arguments[2]);
  }

  // Looks through a product with a number, or a quotient, and takes that into the scale.
  Id without_scaling(Id id) {
    const Op* maker = function_.producer(id);
    if (maker == nullptr || function_[id].is_pinned) return id;
    const bool divides = maker->is("aten::div.out") || maker->is("aten::div.Scalar_out");
    if (!divides && !maker->is("aten::mul.out") && !maker->is("aten::mul.Scalar_out")) return id;
    const auto factor = function_.known_number(maker->arguments[1]);
    if (!factor || !std::isnormal(*factor) || !function_.is_float32(maker->arguments[0])) return id;
    scale_ = divides ? scale_ / *factor : scale_ * *factor;
    return maker->operand(0);
  }

  // The first bmm.
  const Op* match_scores(Id scores) {
    const Op* add = function_.producer(scores);
    if (add != nullptr && add->is("aten::add.out") &&
        function_.known_number(add->arguments[2]) == 1) {
      mask_ = add->arguments[1];
      scores = add->operand(0);
      if (!function_.is_float32(mask_) || function_.only_user(scores) == nullptr) return nullptr;
    }
    scores_ = &function_.type(scores);
    const Op* reshape = function_.producer(without_scaling(scores));
    if (reshape == nullptr || !reshape->is(kReshape) || scores_->rank() != 4) return nullptr;
    batch_ = size_given_to(*reshape, scores_->sizes[0].constant() ? 1 : 0);
    return private_producer(reshape->operand(0), "aten::bmm.out");
  }

  bool has_plain_operands(const Op& product) const {
    const std::vector<Id> values = {product.operand(0), product.operand(1), product.result()};
    return std::ranges::all_of(
        values, [&](Id id) { return function_.is_float32(id) && !function_.is_mutable(id); });
  }

  // The weights have as many elements as the scores, so the mask was not the larger of the two.
  bool fits(const Op& first, const Op& second) const {
    const Shape& sizes = scores_->sizes;
    const Shape flat = {sizes[0] * sizes[1], sizes[2], sizes[3]};
    return (sizes[0].constant() || sizes[1].constant()) &&
           function_.producer(second.operand(0)) != nullptr &&
           function_.type(first.result()).sizes == flat &&
           function_.type(second.operand(0)).sizes == flat;
  }

  // [B * H, rows, columns] as [B, H, rows, columns].
  Type by_head(Id id) const {
    const Type& flat = function_.type(id);
    return reshaped_type(flat, {scores_->sizes[0], scores_->sizes[1], flat.sizes[1], flat.sizes[2]},
                         {scores_->bounds[0], scores_->bounds[1], flat.bounds[1], flat.bounds[2]});
  }

  void fuse(const Op& first, Op& second) {
    const auto with_heads = [&](Id id) {
      return reshape(function_, second, id, by_head(id), batch_);
    };
    const Id query = without_scaling(with_heads(first.operand(0)));
    const Id keys_across = without_scaling(with_heads(first.operand(1)));
    const Id value = with_heads(second.operand(1));
    Type keys = by_head(first.operand(1));
    std::swap(keys.sizes[2], keys.sizes[3]);
    std::swap(keys.bounds[2], keys.bounds[3]);
    const Id key = function_.insert_value(second, "aten::permute_copy.out",
                                          {keys_across, Dims{0, 1, 3, 2}}, std::move(keys));
    const Id result =
        function_.insert_value(second, "etlens::attention.out", {query, key, value, mask_, scale_},
                               by_head(second.result()));
    insert_reshape(function_, second, result, second.result(), result,
                   size_given_to(*function_.producer(second.operand(0)), 0));
    function_.remove(second, {Fate::Kind::Fused, second.instruction});
  }

  Function& function_;
  Op& softmax_;
  const Type* scores_ = nullptr;  // [B, H, L, S], before the mask is added.
  Argument batch_;                // Whichever of B and H is dynamic.
  Argument mask_;
  double scale_ = 1;
};

}  // namespace

void fuse_attention(Function& function) {
  walk(function.body(), [&](Op& op) {
    if (op.is("aten::_softmax.out")) AttentionMatcher(function, op).fuse_if_found();
  });
}

}  // namespace etlens::ir
