#include <etlens/core/overloaded.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/evaluate.h>
#include <etlens/runtime/inputs.h>

namespace etlens {
namespace {

void check_tensor(const TensorSpec& spec, const Tensor& given) {
  const bool is_static = spec.dynamism == Dynamism::Static;
  const auto refuse = [&](std::string_view problem, std::string remedy) {
    throw Error(format("{}: expected {}{}, but got {}", problem, is_static ? "" : "at most ",
                       type_string(spec.dtype, spec.sizes), type_string(given)),
                std::move(remedy));
  };
  require(given.has_data(), "it has a shape but no data");
  if (given.dtype != spec.dtype) {
    refuse("wrong dtype",
           format("Convert it from {} to {}", name_of(given.dtype), name_of(spec.dtype)));
  }
  if (given.sizes == spec.sizes) return;
  const Dims& sizes = spec.sizes;
  if (sizes.size() == 4 && given.sizes == Dims{sizes[0], sizes[2], sizes[3], sizes[1]} &&
      is_static) {
    refuse("wrong layout", "It looks channels-last (NHWC): transpose its axes to (0, 3, 1, 2)");
  }
  if (is_static || given.rank() != spec.sizes.size()) {
    refuse("wrong shape", "Reshape it, or export with dynamic shapes");
  }
  for (size_t dim = 0; dim < given.rank(); ++dim) {
    if (given.sizes[dim] <= sizes[dim]) continue;
    refuse(format("dimension {} is over its bound", dim),
           "Check its shape, or export with a larger maximum");
  }
}

std::optional<Scalar> scalar_from(const Value& given) {
  return match(
      given, [](None) { return std::optional<Scalar>(); },
      [](const std::string&) { return std::optional<Scalar>(); },
      [](const Tensor& tensor) -> std::optional<Scalar> {
        if (tensor.numel() != 1 || !tensor.has_data()) return std::nullopt;
        if (is_floating(tensor.dtype)) return load_as_double(tensor.dtype, tensor.data);
        return load_integer(aligned(tensor), 0);
      },
      [](auto number) { return std::optional<Scalar>(number); });
}

// `given` as the kind of scalar that `spec` is.
std::optional<Value> converted_scalar(const Value& given, const ValueSpec& spec) {
  const std::optional<Scalar> scalar = scalar_from(given);
  if (!scalar) return std::nullopt;
  if (std::holds_alternative<double>(spec)) return scalar_as<double>(*scalar);
  if (std::holds_alternative<double>(*scalar)) return std::nullopt;
  if (std::holds_alternative<bool>(spec)) return scalar_as<int64_t>(*scalar) != 0;
  return scalar_as<int64_t>(*scalar);
}

bool is_used(const Method& method, ValueId id) {
  const auto has = [&](const std::vector<ValueId>& ids) {
    return std::find(ids.begin(), ids.end(), id) != ids.end();
  };
  for (const ValueSpec& value : method.values) {
    const auto* list = std::get_if<IntList>(&value);
    if (list != nullptr && has(list->items)) return true;
  }
  return has(method.outputs) ||
         std::any_of(method.instructions.begin(), method.instructions.end(), [&](const auto& each) {
           return match(
               each, [&](const MoveCall& move) { return move.from == id; },
               [&](const JumpFalseCall& jump) { return jump.condition == id; },
               [](const FreeCall&) { return false; },
               [&](const auto& call) { return has(call.args); });
         });
}

void check_scalar(const Method& method, ValueId id, const Value& exported, const Value& given) {
  const std::optional<Value> number = converted_scalar(given, method.values[id]);
  if (!number) {
    fail("wrong kind: expected a scalar like {}, but got {}", describe(exported), describe(given));
  }
  // Export folds a constant scalar into the graph, so another value would silently be ignored.
  if (!same_bits(*number, exported) && !is_used(method, id)) {
    throw Error(format("wrong value: it was fixed at {} by the export, but got {}",
                       describe(exported), describe(*number)),
                "Export again with that value, or make it a tensor");
  }
}

}  // namespace

std::optional<Value> exported_scalar(const ValueSpec& spec) {
  if (const auto* flag = std::get_if<bool>(&spec)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&spec)) return *integer;
  if (const auto* real = std::get_if<double>(&spec)) return *real;
  return std::nullopt;
}

void check_input_count(const Method& method, size_t count) {
  if (count == method.inputs.size()) return;
  const auto type = [&](ValueId id) -> std::string {
    const TensorSpec* tensor = method.tensor(id);
    return tensor != nullptr ? type_string(tensor->dtype, tensor->sizes) : "a scalar";
  };
  throw Error(
      format("{} expects {} ({}), but got {}", method.name, counted(method.inputs.size(), "input"),
             join(method.inputs, ", ", type), count),
      "Give one for each, in flattened order");
}

void check_input(const Method& method, size_t index, const Value& given) {
  const ValueId id = method.inputs[index];
  try {
    if (const TensorSpec* spec = method.tensor(id)) {
      const auto* tensor = std::get_if<Tensor>(&given);
      if (tensor != nullptr) return check_tensor(*spec, *tensor);
      fail("wrong kind: expected {}, but got {}", type_string(spec->dtype, spec->sizes),
           describe(given));
    }
    if (const auto exported = exported_scalar(method.values[id])) {
      check_scalar(method, id, *exported, given);
    }
  } catch (const Error& error) {  // Not `at_place`, whose text every call would allocate.
    throw Error(format("input {} of {}: {}", index, method.name, error.cause()), error.remedy());
  }
}

void store_input(const Value& given, const ValueSpec& spec, Slot& slot) {
  if (std::holds_alternative<TensorSpec>(spec)) {
    require(slot.is_writable, "an input of the method is a constant");
    const auto& tensor = std::get<Tensor>(given);
    slot.resize(tensor.dtype, tensor.sizes);
    const auto& target = std::get<Tensor>(slot.content);
    if (target.data != tensor.data || !target.is_contiguous() || !tensor.is_contiguous()) {
      copy_elements(target, aligned(tensor));
    }
  } else if (exported_scalar(spec)) {
    std::visit([&](auto number) { slot.content = number; }, *converted_scalar(given, spec));
  }
}

Value conformed(const Value& given, const ValueSpec& spec) {
  const auto* wanted = std::get_if<TensorSpec>(&spec);
  if (wanted == nullptr) return converted_scalar(given, spec).value_or(given);
  require(!std::holds_alternative<None>(given), "it is missing");
  Tensor tensor = aligned(as_tensor(given).value_or(Tensor()));
  Tensor like = tensor;
  if (wanted->dtype == DType::BFloat16 && tensor.dtype == DType::Float32) {
    like.dtype = wanted->dtype;
  }
  check_tensor(*wanted, like);
  Tensor copy = Tensor::zeros(wanted->dtype, tensor.sizes);
  copy.strides = dense_strides(copy.sizes, wanted->dim_order);
  copy_elements(copy, tensor);
  return copy;
}

}  // namespace etlens
