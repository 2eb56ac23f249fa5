// The arithmetic that the stock runtime has on complex tensors. Our own programs compute on their
// parts instead.

#include <complex>

#include <etlens/ops/families.h>
#include <etlens/ops/math/lanes.h>

namespace etlens {
namespace {

using Complex = std::complex<double>;

// For the offsets of a complex tensor's parts.
Tensor with_real_dtype(const Tensor& tensor) {
  return {real_dtype(tensor.dtype), {}, {}, tensor.data};
}

Complex load_complex(const Tensor& tensor, int64_t offset) {
  if (!is_complex(tensor.dtype)) return load_real(tensor, offset);
  const Tensor parts = with_real_dtype(tensor);
  return {load_real(parts, 2 * offset), load_real(parts, 2 * offset + 1)};
}

void store_complex(const Tensor& tensor, int64_t offset, Complex value) {
  if (!is_complex(tensor.dtype)) return store(tensor, offset, value.real());
  const Tensor parts = with_real_dtype(tensor);
  store(parts, 2 * offset, value.real());
  store(parts, 2 * offset + 1, value.imag());
}

void map_complex(const Call& call, Complex (*formula)(Complex)) {
  const Tensor& result = call.result();
  const Tensor& self = call.tensor(0);
  for_each_offset<2>({&result, &self}, [&](const auto& at) {
    store_complex(result, at[0], formula(load_complex(self, at[1])));
  });
}

template <class Formula>
void combine_complex(const Call& call, Formula formula) {
  const Tensor& result = call.result();
  const Tensor a = broadcast_to(call.tensor(0), result.sizes);
  const Tensor b = broadcast_to(call.tensor(1), result.sizes);
  for_each_offset<3>({&result, &a, &b}, [&](const auto& at) {
    store_complex(result, at[0], formula(load_complex(a, at[1]), load_complex(b, at[2])));
  });
}

void sum_complex(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Dims dims = call.integers(1).empty() ? identity_order(self.rank()) : call.integers(1);
  Lanes(self, dims, call.flag(2)).for_each([&](const Tensor& lane, const Dims& index) {
    Complex total;
    for_each_offset<1>({&lane}, [&](const auto& at) { total += load_complex(lane, at[0]); });
    store_complex(call.result(), offset_of(call.result(), index), total);
  });
}

void multiply_complex_matrices(const Call& call) {
  const Tensor& a = call.tensor(0);
  const Tensor& b = call.tensor(1);
  for_each_index(call.result().sizes, [&](const Dims& at) {
    Complex total;
    for (int64_t k = 0; k < a.sizes[2]; ++k) {
      total += load_complex(a, offset_of(a, {at[0], at[1], k})) *
               load_complex(b, offset_of(b, {at[0], k, at[2]}));
    }
    store_complex(call.result(), offset_of(call.result(), at), total);
  });
}

}  // namespace

void add_complex_kernels(OperatorTable& table) {
  using C = const Call&;
  table.add_complex("dim_order_ops::_to_dim_order_copy.out",
                    [](C call) { map_complex(call, [](Complex z) { return z; }); });
  table.add_complex("aten::_conj_physical.out",
                    [](C call) { map_complex(call, [](Complex z) { return std::conj(z); }); });
  table.add_complex("aten::abs.out", [](C call) {
    map_complex(call, [](Complex z) { return Complex(std::abs(z)); });
  });
  table.add_complex("aten::add.out", [](C call) {
    combine_complex(call, [alpha = call.real(2)](Complex a, Complex b) { return a + alpha * b; });
  });
  table.add_complex("aten::sub.out", [](C call) {
    combine_complex(call, [alpha = call.real(2)](Complex a, Complex b) { return a - alpha * b; });
  });
  table.add_complex("aten::mul.out", [](C call) { combine_complex(call, std::multiplies<>()); });
  table.add_complex("aten::div.out", [](C call) { combine_complex(call, std::divides<>()); });
  table.add_complex("aten::sum.IntList_out", sum_complex);
  table.add_complex("aten::bmm.out", multiply_complex_matrices);
}

}  // namespace etlens
