// Export decomposes attention into:
//
//     scores  = reshape(bmm(reshape(q * s), reshape(transpose(k) * s))) [* scale] [+ mask]
//     weights = softmax(scores)
//     weights = where(not any(not scores == -inf), 0, weights)    <- zeroes fully masked rows
//     result  = bmm(reshape(weights), reshape(v))
#include <cmath>

#include <etlens/runtime/tuning/passes.h>

namespace etlens::tuning {
namespace {

class AttentionMatcher {
 public:
  AttentionMatcher(Draft& draft, Task& softmax) : draft_(draft), softmax_(softmax) {}

  void fuse_if_found() {
    const ValueId scores = softmax_.arguments[0];
    if (!draft_.is_float32(scores) || !draft_.is_float32(softmax_.result()) ||
        !draft_.is_static(scores) || draft_.is_pinned(scores)) {
      return;
    }
    shape_ = draft_.sizes(scores);
    const double dim = draft_.known_number(softmax_.arguments[1]).value_or(0);
    if (shape_.size() != 4 || (dim != -1 && dim != 3)) return;

    const std::optional<ValueId> guarded = match_guard(scores);
    if (draft_.users(scores).size() != (guarded ? 2 : 1)) return;
    Task* second = user_named(result_of(user_named(guarded.value_or(softmax_.result()), kReshape)),
                              "aten::bmm.out");
    Task* first = match_scores(scores);
    if (first == nullptr || second == nullptr) return;
    // Without the guard, a fully masked row must stay NaN.
    if (mask_ && !guarded && !is_finite(*mask_)) return;
    if (has_plain_operands(*first) && has_plain_operands(*second) && fits(*first, *second)) {
      fuse(*first, *second);
    }
  }

 private:
  static std::optional<ValueId> result_of(const Task* task) {
    return task != nullptr ? std::optional(task->result()) : std::nullopt;
  }

  // The only user of `id`, if it is that operator and takes `id` first.
  Task* user_named(std::optional<ValueId> id, std::string_view name) const {
    Task* user = id ? draft_.only_user(*id) : nullptr;
    return user != nullptr && user->is(name) && user->arguments[0] == *id ? user : nullptr;
  }

  // The producer of `id`, if it is that operator and nothing else needs its result.
  Task* private_producer(ValueId id, std::string_view name) const {
    Task* maker = draft_.producer(id);
    return maker != nullptr && maker->is(name) && draft_.only_user(id) != nullptr ? maker : nullptr;
  }

  // Whether it is a constant without infinities, or a choice between two such.
  bool is_finite(ValueId id) const {
    if (const Tensor* tensor = draft_.constant(id)) {
      bool finite = true;
      tensor->for_each_element([&](const std::byte* element) {
        finite = finite && std::isfinite(load_as_double(tensor->dtype, element));
      });
      return finite;
    }
    const Task* maker = draft_.producer(id);
    return maker != nullptr && maker->is("aten::where.self_out") &&
           draft_.constant(maker->arguments[1]) != nullptr && is_finite(maker->arguments[1]) &&
           draft_.constant(maker->arguments[2]) != nullptr && is_finite(maker->arguments[2]);
  }

  // The result of the `where`.
  std::optional<ValueId> match_guard(ValueId scores) const {
    for (const Task* test : draft_.users(scores)) {
      if (!test->is("aten::eq.Scalar_out") ||
          draft_.known_number(test->arguments[1]) != -INFINITY) {
        continue;
      }
      const Task* any = user_named(result_of(user_named(test->result(), "aten::logical_not.out")),
                                   "aten::any.out");
      const Task* where = user_named(result_of(user_named(result_of(any), "aten::logical_not.out")),
                                     "aten::where.self_out");
      if (where == nullptr || where->arguments[2] != softmax_.result() ||
          draft_.known_number(any->arguments[1]) != -1 ||
          draft_.known_number(any->arguments[2]) != 1) {
        continue;
      }
      const Task* zeros = private_producer(where->arguments[1], "aten::full_like.out");
      if (zeros != nullptr && draft_.known_number(zeros->arguments[1]) == 0) return where->result();
    }
    return std::nullopt;
  }

  // Looks through a product with a number, or a quotient, and takes that into the scale.
  ValueId without_scaling(ValueId id) {
    const Task* maker = draft_.producer(id);
    if (maker == nullptr || draft_.is_pinned(id)) return id;
    const bool divides = maker->is("aten::div.out") || maker->is("aten::div.Scalar_out");
    if (!divides && !maker->is("aten::mul.out") && !maker->is("aten::mul.Scalar_out")) return id;
    const ValueId source = maker->arguments[0];
    const auto factor = draft_.known_number(maker->arguments[1]);
    if (!factor || !std::isnormal(*factor) || !draft_.is_float32(source) ||
        draft_.is_mutable(source)) {
      return id;
    }
    scale_ = divides ? scale_ / *factor : scale_ * *factor;
    return source;
  }

  // The first bmm.
  Task* match_scores(ValueId scores) {
    const Task* add = draft_.producer(scores);
    if (add != nullptr && add->is("aten::add.out") && draft_.known_number(add->arguments[2]) == 1) {
      mask_ = add->arguments[1];
      scores = add->arguments[0];
      if (!draft_.is_float32(*mask_) || draft_.is_mutable(*mask_) ||
          draft_.only_user(scores) == nullptr || draft_.sizes(scores) != shape_) {
        return nullptr;
      }
    }
    const Task* reshape = draft_.producer(without_scaling(scores));
    if (reshape == nullptr || !reshape->is(kReshape)) return nullptr;
    return private_producer(reshape->arguments[0], "aten::bmm.out");
  }

  bool has_plain_operands(const Task& product) const {
    const std::vector<ValueId> values = {product.arguments[0], product.arguments[1],
                                         product.result()};
    return std::all_of(values.begin(), values.end(), [&](ValueId id) {
      return draft_.is_float32(id) && draft_.is_static(id) && !draft_.is_mutable(id) &&
             draft_.sizes(id).size() == 3;
    });
  }

  bool fits(const Task& first, const Task& second) const {
    const Dims flat = {shape_[0] * shape_[1], shape_[2], shape_[3]};
    return draft_.sizes(first.result()) == flat && draft_.sizes(second.arguments[0]) == flat;
  }

  // [B * H, rows, columns] as [B, H, rows, columns].
  ValueId by_head(ValueId id, Task& before) {
    const Dims sizes = draft_.sizes(id);
    return draft_.reshape(id, {shape_[0], shape_[1], sizes[1], sizes[2]}, before);
  }

  void fuse(const Task& first, Task& second) {
    const ValueId query = without_scaling(by_head(first.arguments[0], second));
    const ValueId keys_across = without_scaling(by_head(first.arguments[1], second));
    const ValueId value = by_head(second.arguments[1], second);
    const ValueId key = draft_.add_tensor(
        DType::Float32, {shape_[0], shape_[1], shape_[3], draft_.sizes(keys_across)[2]});
    draft_.insert(second, "aten::permute_copy.out",
                  {keys_across, draft_.add_integers({0, 1, 3, 2})}, {key});

    const Dims flat = draft_.sizes(second.result());
    const ValueId result =
        draft_.add_tensor(DType::Float32, {shape_[0], shape_[1], flat[1], flat[2]});
    draft_.insert(
        second, "etlens::attention.out",
        {query, key, value, mask_ ? *mask_ : draft_.add_value(None()), draft_.add_value(scale_)},
        {result});
    draft_.insert_reshape(second, result, second.result());
    draft_.remove(second, {Fate::Kind::Fused, second.origin});
  }

  Draft& draft_;
  Task& softmax_;
  Dims shape_;  // Of the scores: [B, H, L, S].
  std::optional<ValueId> mask_;
  double scale_ = 1;
};

}  // namespace

void fuse_attention(Draft& draft) {
  for (Task& task : draft.tasks()) {
    if (task.is("aten::_softmax.out")) AttentionMatcher(draft, task).fuse_if_found();
  }
}

}  // namespace etlens::tuning
