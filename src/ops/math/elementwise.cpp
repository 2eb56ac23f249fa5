#include <etlens/ops/math/elementwise.h>
#include <etlens/ops/views.h>

namespace etlens {

void add_term(Promotion& promotion, const Call& call, size_t index) {
  call.is_tensor(index) ? promotion.add(call.tensor(index)) : promotion.add(call.scalar(index));
}

DType working_dtype(const Call& call, size_t terms, Domain domain) {
  Promotion promotion;
  for (size_t i = 0; i < terms; ++i) add_term(promotion, call, i);
  const DType dtype = promotion.dtype();
  if (domain == Domain::Floats) require_floating(dtype);
  if ((domain == Domain::Numbers && dtype == DType::Bool) ||
      (domain == Domain::Bits && is_floating(dtype))) {
    fail("it is not defined for {}", name_of(dtype));
  }
  return domain == Domain::ToFloat ? floating_dtype(dtype) : dtype;
}

void shape_broadcast_result(const Call& call, size_t terms, DType dtype) {
  Dims sizes;
  for (size_t i = 0; i < terms; ++i) {
    if (call.is_tensor(i)) sizes = broadcast_sizes(sizes, call.tensor(i).sizes);
  }
  call.shape_result(0, dtype, sizes);
}

TermCursor::TermCursor(const Call& call, size_t terms, DType dtype)
    : terms_(terms),
      dtype_(dtype),
      remaining_(call.result().numel()),
      index_(Dims::filled(call.result().rank(), 0)) {
  result().view = call.result();
  for (size_t i = 0; i < terms; ++i) {
    Stream& stream = streams_[i];
    if (call.is_tensor(i)) {
      stream.view = broadcast_to(call.tensor(i), result().view.sizes);
    } else {
      const Tensor scalar{dtype, {}, {}, stream.scalar_storage.data()};
      store(scalar, 0, call.is_none(i) ? Scalar(false) : call.scalar(i));
      stream.view = broadcast_to(scalar, result().view.sizes);
    }
  }
}

double TermCursor::term(size_t index, double) const {
  return load_as<double>(dtype_, streams_[index].view, streams_[index].offset);
}

int64_t TermCursor::term(size_t index, int64_t) const {
  return load_as<int64_t>(dtype_, streams_[index].view, streams_[index].offset);
}

// A program may want the result in a wider dtype, which must not undo rounding or wrapping.
template <class T>
void TermCursor::put_number(T value) {
  const Tensor& out = result().view;
  store(out, result().offset, out.dtype == dtype_ ? value : rounded_to(dtype_, value));
  advance();
}

void TermCursor::put(double value) { put_number(value); }
void TermCursor::put(int64_t value) { put_number(value); }

void TermCursor::put_exactly(int64_t value) {
  store(result().view, result().offset, value);
  advance();
}

void TermCursor::advance() {
  --remaining_;
  const Dims& sizes = result().view.sizes;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    const bool wraps = ++index_[dim] == sizes[dim];
    const int64_t steps = wraps ? 1 - sizes[dim] : 1;
    for (size_t i = 0; i <= terms_; ++i) {
      streams_[i].offset += steps * streams_[i].view.strides[dim];
    }
    if (!wraps) break;
    index_[dim] = 0;
  }
}

void add_tensor_and_scalar_forms(OperatorTable::Group group, std::string_view name, ShapeRule shape,
                                 Kernel kernel, std::string_view scalar_overload) {
  group.add({format("aten::{}.Tensor_out", name), "Tensor", kTwoTensors, shape, kernel});
  group.add({format("aten::{}.{}_out", name, scalar_overload), scalar_overload, kTensorAndScalar,
             shape, kernel});
}

}  // namespace etlens
