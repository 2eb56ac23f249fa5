// torch.fft, and short-time transforms. The stock runtime has two transforms: from a real signal to
// one side of its spectrum, and back.
#include <etlens/compiler/decompose/complex/parts.h>

namespace etlens::compiler::decompositions {
namespace {

// What a transform divides by, as PyTorch numbers it.
constexpr int64_t kByNothing = 0;
constexpr int64_t kByRootOfLength = 1;
constexpr int64_t kByLength = 2;

// Cut off, or filled up with zeros.
Term with_length(const Term& x, int64_t dim, const Term& length) {
  const Term cut = x.slice(dim, 0, length);
  return pad_dimension(cut, dim, 0, length - cut.size(dim));
}

Term one_side_length(const Term& length) { return floor_divide(length, 2) + 1; }

Term one_sided_spectrum(const Site& at, const Term& signal, const Axes& dims, int64_t norm) {
  return at.emit("_fft_r2c", {widened(signal), dims, norm, true});
}

Term real_signal(const Site& at, const Parts& spectrum, const Axes& dims, int64_t norm,
                 const Term& length) {
  const auto one_side = [&](const Term& part) {
    return with_length(part, item_of(dims, dims.size() - 1), one_side_length(length));
  };
  return at.emit("_fft_c2r", {complex_tensor(at, spectrum.each(one_side)), dims, norm, length});
}

// The other side of a real signal's spectrum is the conjugate of the first, backward.
Parts two_sided_spectrum(const Site& at, const Term& signal, int64_t dim, int64_t norm) {
  const Parts low = parts_of(one_sided_spectrum(at, signal, {dim}, norm));
  const Term end = floor_divide(signal.size(dim) + 1, 2);
  const Parts high = low.each([&](const Term& part) {
                          return part.slice(dim, 1, end).op("flip", {Term(List{dim})});
                        })
                         .conjugate();
  return {concatenate(at, {low.real, high.real}, dim), concatenate(at, {low.imag, high.imag}, dim)};
}

Parts complex_transform(const Site& at, Parts z, const Axes& dims, int64_t norm, bool is_inverse) {
  if (is_inverse) return complex_transform(at, z.conjugate(), dims, norm, false).conjugate();
  for (const int64_t dim : dims) {
    const Parts a = two_sided_spectrum(at, z.real, dim, norm);
    if (z.imag.is_none()) {
      z = a;
      continue;
    }
    const Parts b = two_sided_spectrum(at, z.imag, dim, norm);
    z = {a.real - b.imag, a.imag + b.real};
  }
  return z;
}

Axes wrapped_dims(const Term& x, const Term& dims) {
  Axes axes = dims.integers();
  for (int64_t& axis : axes) axis = x.wrap(axis);
  return axes;
}

// The arguments that all of torch.fft's transforms take: `self, lengths, dims, norm`.
struct FftCall {
  FftCall(const Site& at, bool is_inverse) : input(parts_of(at[0])), lengths(at[1].items()) {
    const Term& x = input.real;
    const int64_t count = lengths.empty() ? x.rank() : std::ssize(lengths);
    dims = wrapped_dims(x, or_else(at[2], last_dims(x, count)));
    lengths.resize(dims.size(), -1);
    const std::string mode = at[3].is_none() ? "backward" : at[3].text();
    norm = mode == "ortho"                      ? kByRootOfLength
           : (mode == "backward") == is_inverse ? kByLength
                                                : kByNothing;
  }

  // The input at the given lengths, along the first `count` dimensions.
  Parts resized(size_t count) const {
    return input.each([&](Term part) {
      for (size_t i = 0; i < count; ++i) {
        if (!equals(lengths[i], -1)) part = with_length(part, dims[i], lengths[i]);
      }
      return part;
    });
  }

  Parts input;
  List lengths;
  Axes dims;
  int64_t norm = kByNothing;
};

Term fft_of_any(const Site& at, bool is_inverse) {
  const FftCall call(at, is_inverse);
  return complex_tensor(
      at, complex_transform(at, call.resized(call.dims.size()), call.dims, call.norm, is_inverse));
}

Term fft_of_real(const Site& at, bool is_inverse) {
  const FftCall call(at, is_inverse);
  const Term spectrum =
      one_sided_spectrum(at, call.resized(call.dims.size()).real, call.dims, call.norm);
  return is_inverse ? spectrum.op("conj") : spectrum;
}

Term fft_to_real(const Site& at, bool is_inverse) {
  const FftCall call(at, is_inverse);
  Term length = item_of(call.lengths, call.dims.size() - 1);
  if (equals(length, -1)) length = (call.input.real.size(call.dims.back()) - 1) * 2;
  const Parts spectrum = call.resized(call.dims.size() - 1);
  return real_signal(at, is_inverse ? spectrum : spectrum.conjugate(), call.dims, call.norm,
                     length);
}

Term shift_spectrum(const Site& at, int64_t rounding) {
  const Axes dims = at[1].is_none() ? first_axes(at[0].rank()) : wrapped_dims(at[0], at[1]);
  List shifts;
  for (const int64_t dim : dims) shifts.push_back(floor_divide(at[0].size(dim) + rounding, 2));
  return dims.empty() ? at[0] : at[0].op("roll", {shifts, dims});
}

Term frequencies(const Site& at, bool is_one_sided) {
  const Term& length = at[0];
  const Term steps = at.arange(is_one_sided ? one_side_length(length) : length, DType::Float64);
  const Term is_negative = steps.op("ge.Scalar", {floor_divide(length + 1, 2)});
  return (is_one_sided ? steps : choose(is_negative, steps - length, steps)) / (length * at[1]);
}

// From arguments that start with `self, n_fft, hop_length, win_length, window`.
struct Frames {
  explicit Frames(const Site& at)
      : length(at[1].integer()), hop(or_else(at[2], length / 4).integer()) {
    require(hop > 0, "its hop length should be positive, but is {}", hop);
    const Term given =
        at[4].is_none() ? at.full({or_else(at[3], length)}, 1, real_dtype(at[0].dtype())) : at[4];
    window = parts_of(given).each([&](const Term& part) {
      const Term missing = length - part.size(0);
      const Term before = floor_divide(missing, 2);
      return pad_dimension(part, 0, before, missing - before);
    });
  }

  // [..., frames, length] as [..., samples]: one shifted sum for each hop that a frame spans.
  Term overlapped(const Term& frames) const {
    const int64_t spans = unrolled((length + hop - 1) / hop);
    const Term pieces = unflatten(with_length(frames, -1, spans * hop), -1, {spans, hop});
    Term sum;
    for (int64_t span = 0; span < spans; ++span) {
      const Term piece = pieces.op("select.int", {-2, span});
      sum = scale_and_shift(pad_dimension(piece, -2, span, spans - 1 - span), {}, sum);
    }
    return reshape_from(sum, -2, {sum.size(-2) * hop})
        .slice(-1, 0, (frames.size(-2) - 1) * hop + length);
  }

  int64_t length;
  int64_t hop;
  Parts window;
};

Term short_time_transform(const Site& at, bool is_centered) {
  require(at[8].is_none() || !at[8].flag(),
          "align_to_window is not supported; pad the signal instead");
  const Frames frames(at);
  const auto cut = [&](Term signal) {
    if (is_centered) {
      const int64_t margin = frames.length / 2;
      const Term padded = with_rank(signal, 3).op("pad", {List{margin, margin}, at[10]});
      signal = padded.reshape(with_size(signal, -1, padded.size(-1)));
    }
    return signal.op("unfold", {-1, frames.length, frames.hop});
  };
  const Parts pieces = complex_product(parts_of(at[0]).each(cut), frames.window);
  const bool is_real = pieces.imag.is_none();
  const Axes last = {pieces.real.rank() - 1};
  const int64_t norm = at[5].flag() ? kByRootOfLength : kByNothing;
  const Parts spectra = or_else(at[6], is_real).flag()
                            ? parts_of(one_sided_spectrum(at, pieces.real, last, norm))
                            : complex_transform(at, pieces, last, norm, false);
  const Term result =
      complex_tensor(at, spectra.each([](const Term& part) { return part.transpose(-2, -1); }));
  return or_else(at[7], !is_real).flag() ? result : result.op("view_as_real");
}

Term inverse_short_time_transform(const Site& at) {
  const Frames frames(at);
  require(frames.window.imag.is_none(), "its window should be real");
  const Term& window = frames.window.real;
  const Parts spectra =
      parts_of(at[0]).each([](const Term& part) { return part.transpose(-2, -1); });
  const Axes last = {spectra.real.rank() - 1};
  const int64_t norm = at[6].flag() ? kByRootOfLength : kByLength;
  const Parts pieces = at[8].flag()
                           ? complex_transform(at, spectra, last, norm, true)
                           : Parts{real_signal(at, spectra, last, norm, frames.length), {}};
  const Term envelope =
      frames.overlapped((window * window).expand({spectra.real.size(-2), frames.length}));
  const int64_t margin = at[5].flag() ? frames.length / 2 : 0;
  const Term length = or_else(at[7], envelope.size(0) - 2 * margin);
  const auto trimmed = [&](const Term& x) { return x.slice(-1, margin, length + margin); };
  const Parts signal = pieces.each([&](const Term& part) {
    return with_length(trimmed(frames.overlapped(part * window)) / trimmed(envelope), -1, length);
  });
  return at[8].flag() ? complex_tensor(at, signal) : signal.real;
}

}  // namespace

void add_fourier_rules(Rules& rules) {
  const auto add_for_any_input = [&](const Rule& rule) {
    rules.add({rule});
    rules.add_complex({rule});
  };
  const auto add_family = [&](std::string_view name, const Rule::Decompose& decompose) {
    add_for_any_input({format("fft_{}", name), "self, n=None, dim=-1, norm=None", decompose});
    add_for_any_input({format("fft_{}2", name), "self, s=None, dim=[-2,-1], norm=None", decompose});
    add_for_any_input({format("fft_{}n", name), "self, s=None, dim=None, norm=None", decompose});
  };
  add_family("fft", bind_back(fft_of_any, false));
  add_family("ifft", bind_back(fft_of_any, true));
  add_family("rfft", bind_back(fft_of_real, false));
  add_family("ihfft", bind_back(fft_of_real, true));
  add_family("hfft", bind_back(fft_to_real, false));
  add_family("irfft", bind_back(fft_to_real, true));

  constexpr std::string_view kShortTime =
      "self, n_fft, hop_length=None, win_length=None, window=None, normalized=False, "
      "onesided=None, "
      "return_complex=None, align_to_window=None, center=True, pad_mode='reflect'";
  add_for_any_input({"stft", kShortTime, bind_back(short_time_transform, false)});
  add_for_any_input({"stft.center", kShortTime,
                     [](const Site& at) { return short_time_transform(at, at[9].flag()); }});
  rules.add({
      {"_fft_r2c", "self, dim, normalization, onesided",
       [](const Site& at) {
         const Axes dims = wrapped_dims(at[0], at[1]);
         if (at[3].flag()) return one_sided_spectrum(at, at[0], dims, at[2].integer());
         return complex_tensor(at,
                               complex_transform(at, {at[0], {}}, dims, at[2].integer(), false));
       }},
      {"fft_fftshift", "self, dim=None", bind_back(shift_spectrum, 0)},
      {"fft_ifftshift", "self, dim=None", bind_back(shift_spectrum, 1)},
      {"fft_fftfreq", "n, d=1.0", bind_back(frequencies, false)},
      {"fft_rfftfreq", "n, d=1.0", bind_back(frequencies, true)},
  });
  rules.add_complex({
      {"_fft_c2c", "self, dim, normalization, forward",
       [](const Site& at) {
         return complex_tensor(
             at, complex_transform(at, parts_of(at[0]), wrapped_dims(at[0], at[1]), at[2].integer(),
                                   !at[3].flag()));
       }},
      {"_fft_c2r", "self, dim, normalization, last_dim_size",
       [](const Site& at) {
         return real_signal(at, parts_of(at[0]), wrapped_dims(at[0], at[1]), at[2].integer(),
                            at[3]);
       }},
      {"istft",
       "self, n_fft, hop_length=None, win_length=None, window=None, center=True, normalized=False, "
       "length=None, return_complex=False",
       inverse_short_time_transform},
  });
}

}  // namespace etlens::compiler::decompositions
