#include "runner_values.h"

#include <etlens/core/error.h>
#include <etlens/formats/npy/npy.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/evaluate.h>
#include <etlens/ops/views.h>

namespace etlens {

namespace et = executorch::runtime;

RunnerInputs::RunnerInputs(const et::MethodMeta& meta, const std::vector<std::string>& paths) {
  if (paths.size() != meta.num_inputs()) {
    throw Error(format("{} takes {}, but got {}", meta.name(), counted(meta.num_inputs(), "input"),
                       paths.size()),
                "Give --input once for each");
  }
  for (size_t i = 0; i < paths.size(); ++i) {
    in_file(paths[i], "`etlens show` lists the method's inputs", [&] {
      const Tensor given = read_npy(open_file(paths[i]));
      const et::Tag tag = meta.input_tag(i).get();
      if (tag == et::Tag::Tensor) return add_tensor(meta.input_tensor_meta(i).get(), given);
      require(given.numel() == 1, "input {} is a scalar, not {}", i, type_string(given));
      const double number = given.to_doubles()[0];
      if (tag == et::Tag::Int) {
        values_.emplace_back(static_cast<int64_t>(number));
      } else if (tag == et::Tag::Bool) {
        values_.emplace_back(number != 0);
      } else {
        values_.emplace_back(number);
      }
    });
  }
}

void RunnerInputs::add_tensor(const et::TensorInfo& info, const Tensor& given) {
  const DType dtype = dtype_from_code(static_cast<int64_t>(info.scalar_type()));
  const Dims order = Dims::of(info.dim_order());
  // NumPy has no bfloat16.
  const DType saved = dtype == DType::BFloat16 ? DType::Float32 : dtype;
  require(given.dtype == saved && given.rank() == order.size(), "it holds {}, not {}",
          type_string(given), type_string(dtype, Dims::of(info.sizes())));

  // ExecuTorch takes the bytes as they lie, so put them in its order.
  const Tensor in_order = permuted(aligned(given), order);
  const Tensor dense = Tensor::zeros(dtype, in_order.sizes);
  copy_elements(dense, in_order);
  const Dims strides = dense_strides(given.sizes, order);
  tensors_.push_back(executorch::extension::make_tensor_ptr(
      std::vector<int32_t>(given.sizes.begin(), given.sizes.end()), dense.data,
      std::vector<uint8_t>(order.begin(), order.end()),
      std::vector<int32_t>(strides.begin(), strides.end()), info.scalar_type(),
      executorch::aten::DeviceType::CPU, executorch::aten::TensorShapeDynamism::DYNAMIC_BOUND,
      [owner = dense.owner](void*) {}));
  values_.emplace_back(*tensors_.back());
}

Value from_evalue(const et::EValue& value) {
  if (value.isInt()) return value.toInt();
  if (value.isBool()) return value.toBool();
  if (value.isDouble()) return value.toDouble();
  if (!value.isTensor()) return None();
  const executorch::aten::Tensor& tensor = value.toTensor();
  return Tensor{dtype_from_code(static_cast<int64_t>(tensor.scalar_type())),
                Dims::of(tensor.sizes()), Dims::of(tensor.strides()),
                static_cast<std::byte*>(tensor.mutable_data_ptr())};
}

}  // namespace etlens
