// Copies and casts. The result's own dtype and strides say what to convert to.
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens {
namespace {

using namespace movement;

Tensor whole_view(const Call& call) { return call.tensor(0); }

void cast_kernel(const Call& call) { copy_elements(call.result(), call.tensor(0)); }

Tensor broadcast_source(const Call& call) {
  return broadcast_to(call.tensor(1), call.tensor(0).sizes);
}

void overwrite_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, broadcast_source(call).sizes);
}

void overwrite_kernel(const Call& call) { copy_elements(call.result(), broadcast_source(call)); }

}  // namespace

void add_copy_operators(OperatorTable& table) {
  using namespace traits;
  constexpr std::string_view kPlain = "Tensor self -> Tensor";
  constexpr std::string_view kReordering =
      "Tensor self, bool non_blocking=False, int[]? dim_order=None -> Tensor";
  table.group(kCopy).add({
      view_operator<whole_view>("aten::alias_copy.out", "default", kPlain),
      view_operator<whole_view>("aten::detach_copy.out", "default", kPlain),
      view_operator<whole_view>("aten::lift_fresh_copy.out", "default", kPlain),
      view_operator<whole_view>("aten::clone.out", "default",
                                "Tensor self, MemoryFormat? memory_format=None -> Tensor"),
      view_operator<whole_view>("dim_order_ops::_clone_dim_order.out", "default", kReordering),
  });
  table.group(kMove).add({
      // Between host and device, which are the same memory here.
      view_operator<whole_view>("et_copy::_h2d_copy.out", "default", kPlain),
      view_operator<whole_view>("et_copy::_d2h_copy.out", "default", kPlain),
      // It marks where a model is split between delegates.
      {"llama::fallback.out", "default", "Tensor input -> Tensor", shape_like_self, cast_kernel},
      {"aten::copy.out", "default", "Tensor self, Tensor src, bool non_blocking=False -> Tensor",
       overwrite_shape, overwrite_kernel},
      {"aten::copy_", "default", "Tensor! self, Tensor src, bool non_blocking=False -> self",
       overwrite_shape, overwrite_kernel},
  });
  table.group(kCast).add({
      {"aten::_to_copy.out", "default",
       "Tensor self, bool non_blocking=False, MemoryFormat? memory_format=None -> Tensor",
       shape_like_self, cast_kernel},
      {"dim_order_ops::_to_dim_order_copy.out", "default", kReordering, shape_like_self,
       cast_kernel},
  });
}

}  // namespace etlens
