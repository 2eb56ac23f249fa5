// Resizing images. Resizing by other filters, or of volumes, is compiled to `index_select`.
#include <cstring>

#include <etlens/ops/elements.h>
#include <etlens/ops/families.h>
#include <etlens/ops/layers/resampling.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/loops.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

using layers::Source;

// Both are contiguous, and differ only along `dim`.
void take_along(Workspace& workspace, const Tensor& to, const Tensor& from, size_t dim,
                std::span<const Source> sources) {
  const int64_t run = layers::count_from(to.sizes, dim + 1);
  const auto bytes = run * static_cast<int64_t>(size_of(to.dtype));
  const int64_t count = std::ssize(sources);
  const auto copy_runs = [&](auto size) {
    parallel_ranges(workspace, to.numel() / run, run, [&](Range range) {
      const std::byte* line = from.data + range.begin / count * from.sizes[dim] * bytes;
      for (int64_t i = range.begin, at = i % count; i < range.end; ++i) {
        std::memmove(to.data + i * size, line + sources[at].first * size, size);
        if (++at < count) continue;
        at = 0;
        line += from.sizes[dim] * bytes;
      }
    });
  };
  // A size that is known here makes each copy one instruction.
  bytes == 4 ? copy_runs(std::integral_constant<int64_t, 4>()) : copy_runs(bytes);
}

// An index that is out of range is left for the plain kernel to explain.
bool tuned_index_select(const Call& call) {
  const Tensor& self = call.tensor(0);
  if (self.rank() == 0 || self.dtype != call.result().dtype || call.result().numel() == 0)
    return false;
  const size_t dim = existing_dim(call.integer(1), self.rank());
  const Tensor& indices = call.tensor(2);
  const std::span<Source> sources = call.workspace().scratch<Source>(indices.numel());
  auto next = sources.begin();
  for_each_offset<1>({&indices}, [&](const auto& at) {
    *next++ = {load_integer(indices, at[0]), 0};
  });
  const auto is_valid = [&](Source source) {
    return source.first >= 0 && source.first < self.sizes[dim];
  };
  if (!std::ranges::all_of(sources, is_valid)) return false;
  const Tensor from = staged(call.workspace(), self);
  write_staged(call.workspace(), call.result(), Layout::Contiguous,
               [&](const Tensor& to) { take_along(call.workspace(), to, from, dim, sources); });
  return true;
}

// Calls `resize(to, from, dim)` on contiguous images in the result's own layout, whose height is
// along `dim` and whose width is along the next.
template <class Resize>
void in_layout_of_result(const Call& call, const Resize& resize) {
  const bool is_planar = call.result().is_contiguous();
  const auto laid_out = [&](const Tensor& image) { return is_planar ? image : as_pixels(image); };
  const Tensor from = staged(call.workspace(), laid_out(call.tensor(0)));
  write_staged(call.workspace(), laid_out(call.result()), Layout::Contiguous,
               [&](const Tensor& to) { resize(to, from, is_planar ? size_t{2} : size_t{1}); });
}

bool tuned_upsample_nearest(const Call& call) {
  if (call.tensor(0).dtype != call.result().dtype || call.result().numel() == 0) return false;
  Workspace& workspace = call.workspace();
  in_layout_of_result(call, [&](const Tensor& to, const Tensor& from, size_t dim) {
    Dims sizes = to.sizes;
    sizes[dim] = from.sizes[dim];
    const Tensor widened = scratch_tensor(workspace, to.dtype, sizes);
    take_along(workspace, widened, from, dim + 1, layers::nearest_sources(call, 1));
    take_along(workspace, to, widened, dim, layers::nearest_sources(call, 0));
  });
  return true;
}

// Of contiguous floats, as `take_along`.
void blend_along(Workspace& workspace, const Tensor& to, const Tensor& from, size_t dim,
                 std::span<const Source> sources) {
  const int64_t run = layers::count_from(to.sizes, dim + 1);
  const int64_t count = std::ssize(sources);
  parallel_ranges(workspace, to.numel() / run, 2 * run, [&](Range range) {
    const float* line = floats_of(from) + range.begin / count * from.sizes[dim] * run;
    for (int64_t i = range.begin, at = i % count; i < range.end; ++i) {
      const float share = sources[at].share;
      const float* low = line + sources[at].first * run;
      float* blend = floats_of(to) + i * run;
      if (share == 0) {
        std::copy_n(low, run, blend);
      } else {
        for (int64_t k = 0; k < run; ++k) blend[k] = (1 - share) * low[k] + share * low[run + k];
      }
      if (++at < count) continue;
      at = 0;
      line += from.sizes[dim] * run;
    }
  });
}

bool tuned_upsample_bilinear(const Call& call) {
  if (!are_floats({&call.tensor(0), &call.result()})) return false;
  Workspace& workspace = call.workspace();
  in_layout_of_result(call, [&](const Tensor& to, const Tensor& from, size_t dim) {
    Dims sizes = to.sizes;
    sizes[dim] = from.sizes[dim];
    const Tensor widened = scratch_tensor(workspace, DType::Float32, sizes);
    blend_along(workspace, widened, from, dim + 1, layers::bilinear_sources(call, 1));
    blend_along(workspace, to, widened, dim, layers::bilinear_sources(call, 0));
  });
  return true;
}

}  // namespace

void tune_resampling(OperatorTable& table) {
  table.tune("aten::index_select.out", tuned_index_select);
  table.tune("aten::upsample_nearest2d.vec_out", tuned_upsample_nearest);
  table.tune("aten::upsample_bilinear2d.vec_out", tuned_upsample_bilinear);
}

}  // namespace etlens::tuned
