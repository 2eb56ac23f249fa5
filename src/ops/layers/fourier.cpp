// Discrete Fourier transforms from real signals to their spectra, and back.

#include <complex>
#include <numbers>
#include <utility>

#include <etlens/ops/common_traits.h>
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>
#include <etlens/ops/layers/shapes.h>

namespace etlens::layers {
namespace {

using Complex = std::complex<double>;

// Cooley and Tukey's transform of any one length. Its time grows with that length's prime factors.
class Fourier {
 public:
  Fourier(Workspace& workspace, int64_t length, bool is_inverse)
      : roots_(workspace.scratch<Complex>(length)), terms_(workspace.scratch<Complex>(length)) {
    constexpr std::array<Complex, 4> kQuarterTurns = {{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
    for (int64_t k = 0; k < length; ++k) {
      const double turns = static_cast<double>(k) / static_cast<double>(length);
      const Complex root = 4 * k % length == 0 ? kQuarterTurns[4 * k / length]
                                               : std::polar(1.0, 2 * std::numbers::pi * turns);
      roots_[k] = is_inverse ? root : std::conj(root);
    }
  }

  // Of `count` elements that lie `stride` apart.
  void transform(const Complex* from, int64_t stride, Complex* to, int64_t count) const {
    if (count == 1) {
      *to = *from;
      return;
    }
    int64_t radix = 2;
    while (count % radix != 0) radix = radix * radix > count ? count : radix + 1;
    const int64_t rest = count / radix;
    const int64_t step = std::ssize(roots_) / count;
    for (int64_t r = 0; r < radix; ++r)
      transform(from + r * stride, stride * radix, to + r * rest, rest);
    for (int64_t k = 0; k < rest; ++k) {
      for (int64_t r = 0; r < radix; ++r) terms_[r] = rotated(to[r * rest + k], r * k * step);
      for (int64_t q = 0; q < radix; ++q) {
        Complex sum = terms_[0];
        for (int64_t r = 1, power = q; r < radix; ++r) {
          sum += rotated(terms_[r], power * rest * step);
          power += power + q < radix ? q : q - radix;
        }
        to[q * rest + k] = sum;
      }
    }
  }

 private:
  // Quarter turns only swap the parts, so that an infinity in one does not make the other NaN.
  Complex rotated(Complex z, int64_t root) const {
    const Complex w = roots_[root];
    if (w.imag() == 0) return z * w.real();
    if (w.real() == 0) return Complex(-z.imag(), z.real()) * w.imag();
    return {z.real() * w.real() - z.imag() * w.imag(), z.real() * w.imag() + z.imag() * w.real()};
  }

  std::span<Complex> roots_;
  std::span<Complex> terms_;
};

enum class Lanes {
  Any,
  Real,
  Mirrored  // The second half of each is first made the conjugate of its first.
};

// An angle depends on the sign of a zero, so a real signal's spectrum gets the stock runtime's.
void settle_zeros(const Complex* signal, int64_t stride, std::span<Complex> spectrum) {
  const size_t length = spectrum.size();
  spectrum[0].imag(0);
  if (length % 2 == 0) spectrum[length / 2].imag(0);
  const auto sample = [&](int64_t k) { return signal[k * stride].real(); };
  if (length == 4) spectrum[1] = {sample(0) - sample(2), sample(3) - sample(1)};
}

// A dense complex tensor in the call's scratch memory, which starts as zeros.
class Spectrum {
 public:
  Spectrum(Workspace& workspace, const Dims& sizes)
      : workspace_(workspace),
        elements_(workspace.scratch<Complex>(element_count(sizes))),
        sizes_(sizes) {
    std::ranges::fill(elements_, Complex());
  }

  // The first `count` along `dim`, as pairs of reals.
  Tensor pairs(size_t dim, int64_t count) const {
    const Tensor all{DType::Complex128, sizes_, contiguous_strides(sizes_),
                     reinterpret_cast<std::byte*>(elements_.data())};
    return as_reals(narrowed(all, dim, 0, count));
  }
  Tensor real_parts() const { return selected(pairs(0, sizes_[0]), sizes_.size(), 0); }

  // PyTorch's normalizations are none, by the root of the length, and by the length.
  void transform(size_t dim, bool is_inverse, int64_t normalization, Lanes lanes) {
    const int64_t length = sizes_[dim];
    const int64_t stride = count_from(sizes_, dim + 1);
    const double scale =
        std::pow(static_cast<double>(length), -0.5 * static_cast<double>(normalization));
    const Fourier fourier(workspace_, length, is_inverse);
    const std::span<Complex> results = workspace_.scratch<Complex>(length);
    for (int64_t index = 0; index < std::ssize(elements_) / length; ++index) {
      Complex* lane = &elements_[index / stride * length * stride + index % stride];
      for (int64_t k = length / 2 + 1; lanes == Lanes::Mirrored && k < length; ++k) {
        lane[k * stride] = std::conj(lane[(length - k) * stride]);
      }
      fourier.transform(lane, stride, results.data(), length);
      if (lanes == Lanes::Real) settle_zeros(lane, stride, results);
      for (int64_t k = 0; k < length; ++k) lane[k * stride] = results[k] * scale;
    }
  }

 private:
  Workspace& workspace_;
  std::span<Complex> elements_;
  Dims sizes_;
};

// Checks the dimensions and the normalization, and returns the dimension that has only one side.
size_t halved_dim(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Dims dims = call.integers(1);
  require(!dims.empty(), "it has no dimension to transform");
  movement::distinct_dims(dims, self.rank());
  for (const int64_t dim : dims) bounded(self.sizes[existing_dim(dim, self.rank())], 1, "length");
  require(call.integer(2) >= 0 && call.integer(2) <= 2,
          "its normalization should be 0, 1 or 2, but is {}", call.integer(2));
  return existing_dim(dims.back(), self.rank());
}

void forward_fourier_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  require(self.dtype == DType::Float32 || self.dtype == DType::Float64,
          "it takes float32 or float64, but was given {}", name_of(self.dtype));
  Dims sizes = self.sizes;
  int64_t& length = sizes[halved_dim(call)];
  if (call.flag(3)) length = length / 2 + 1;
  call.shape_result(0, self.dtype == DType::Float32 ? DType::Complex64 : DType::Complex128, sizes);
}

void forward_fourier_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  if (self.numel() == 0) return;
  Spectrum spectrum(call.workspace(), self.sizes);
  copy_elements(spectrum.real_parts(), self);
  Lanes lanes = Lanes::Real;
  for (const int64_t dim : call.integers(1)) {
    spectrum.transform(existing_dim(dim, self.rank()), /*is_inverse=*/false, call.integer(2),
                       std::exchange(lanes, Lanes::Any));
  }
  const size_t last = halved_dim(call);
  copy_elements(as_reals(call.result()), spectrum.pairs(last, call.result().sizes[last]));
}

void inverse_fourier_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  require(is_complex(self.dtype), "it takes a complex tensor, but was given {}",
          name_of(self.dtype));
  Dims sizes = self.sizes;
  int64_t& length = sizes[halved_dim(call)];
  const int64_t wanted = bounded(call.integer(3), 1, "length");
  require(length > wanted / 2, "a signal of {} needs {} frequencies, but it has {}", wanted,
          wanted / 2 + 1, length);
  length = wanted;
  call.shape_result(0, real_dtype(self.dtype), sizes);
}

void inverse_fourier_kernel(const Call& call) {
  const Tensor& result = call.result();
  if (result.numel() == 0) return;
  const size_t last = halved_dim(call);
  const int64_t frequencies = result.sizes[last] / 2 + 1;
  Spectrum spectrum(call.workspace(), result.sizes);
  copy_elements(spectrum.pairs(last, frequencies),
                as_reals(narrowed(call.tensor(0), last, 0, frequencies)));
  for (const int64_t given : call.integers(1)) {
    const size_t dim = existing_dim(given, result.rank());
    spectrum.transform(dim, /*is_inverse=*/true, call.integer(2),
                       dim == last ? Lanes::Mirrored : Lanes::Any);
  }
  copy_elements(result, spectrum.real_parts());
}

}  // namespace

void add_fourier_transforms(OperatorTable& table) {
  table.group(traits::kOther)
      .add({
          {"aten::_fft_r2c.out", "default",
           "Tensor self, int[] dim, int normalization, bool onesided -> Tensor",
           forward_fourier_shape, forward_fourier_kernel},
          {"aten::_fft_c2r.out", "default",
           "Tensor self, int[] dim, int normalization, int last_dim_size -> Tensor",
           inverse_fourier_shape, inverse_fourier_kernel},
      });
}

}  // namespace etlens::layers
