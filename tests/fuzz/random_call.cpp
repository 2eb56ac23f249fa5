#include "fuzz/random_call.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <etlens/compiler/compilable.h>
#include <etlens/compiler/decompose/rules.h>
#include <etlens/ops/operator_table.h>

#include "support/graph_builder.h"
#include "support/one_of.h"

namespace etlens::fuzz {
namespace {

enum class Kind { Tensor, Indices, Tensors, Integer, Integers, Real, Flag, Text, DType, None };

struct Parameter {
  std::string_view name;
  Kind kind;
  bool has_default;
};

// Rules name their parameters, but give them no types.
constexpr std::pair<Kind, std::string_view> kKindsByName[] = {
    {Kind::Indices, "index indices offsets offs mask condition zero_point zero_points"},
    {Kind::Tensors, "tensors hx params"},
    {Kind::Integer,
     "a b axis bins chunks col diagonal dim dim0 dim1 dim2 end end_dim groups high ignore_index "
     "interpolation_mode k length low m n num_classes num_groups num_layers offset padding_mode "
     "quant_max quant_min reduction row sections split_size start start_dim step steps "
     "window_length"},
    {Kind::Integers,
     "block_size destination dilation dims dims_other dims_self expand1 expand2 expand3 "
     "kernel_size normalized_shape output_padding output_size pad padding shape shifts size sizes "
     "split_sizes stride sumdim"},
    {Kind::Real, "alpha beta dropout eps fill_value max maxnorm min momentum p s value"},
    {Kind::Flag,
     "align_corners batch_first bidirectional has_biases keepdim train training transposed "
     "use_input_stats"},
    {Kind::Text, "equation mapping_type mode reduce"},
    {Kind::DType, "dtype input_dtype out_dtype output_dtype target_dtype"},
};

Kind kind_by_name(std::string_view name) {
  for (const auto& [kind, names] : kKindsByName) {
    if (std::ranges::count(split(names, ' '), name) > 0) return kind;
  }
  return Kind::Tensor;
}

Kind kind_of(const Signature::Parameter& parameter) {
  const std::string_view type = parameter.type;
  if (type.ends_with("[]")) return type.starts_with("Tensor") ? Kind::Tensors : Kind::Integers;
  if (type.starts_with("ScalarType")) return Kind::DType;
  if (type.starts_with("Tensor")) {
    return kind_by_name(parameter.name) == Kind::Indices ? Kind::Indices : Kind::Tensor;
  }
  if (type.starts_with("float")) return Kind::Real;
  if (type.starts_with("bool")) return Kind::Flag;
  return type.starts_with("str") ? Kind::Text : Kind::Integer;
}

std::vector<Parameter> parameters_of(const std::string& op) {
  std::vector<Parameter> all;
  if (const compiler::Rule* rule = compiler::Rules::built_in().find(op)) {
    for (const auto& [type, name, default_text] : rule->parsed_parameters()) {
      all.push_back({name, kind_by_name(name), !default_text.empty()});
    }
    return all;
  }
  const Signature signature(compiler::operator_for(op)->signature);
  for (const Signature::Parameter& each : signature.parameters) {
    all.push_back({each.name, kind_of(each), !each.default_text.empty()});
  }
  return all;
}

class CallMaker {
 public:
  explicit CallMaker(std::mt19937& random) : random_(random) {}

  Model make(const std::string& op) {
    GraphBuilder::Inputs inputs;
    for (const Parameter& each : parameters_of(op)) {
      if (each.has_default && one_in(2)) continue;
      const auto any_kind = static_cast<Kind>(below(static_cast<int>(Kind::None) + 1));
      inputs.emplace_back(each.name, argument(is_odd() ? any_kind : each.kind));
    }
    builder_.node({}, op, inputs).outputs.push_back({ValueName{"result"}});
    Model model = builder_.model({"result"});
    model.exported.symbol_ranges["s0"] = {2, 4};
    return model;
  }

 private:
  static constexpr int64_t kHuge = int64_t{1} << 40;

  int below(int count) { return static_cast<int>(random_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  bool is_odd() { return one_in(oddity_); }

  Arg argument(Kind kind) {
    switch (kind) {
      case Kind::Tensor:
        return tensor(DType::Float32);
      case Kind::Indices:
        return tensor(one_in(4) ? DType::Bool : DType::Int64);
      case Kind::Tensors:
        return list(one_in(2) ? Kind::Tensor : Kind::Indices);
      case Kind::Integer:
        return one_in(20) ? dynamic_size() : Arg(integer());
      case Kind::Integers:
        return list(Kind::Integer);
      case Kind::Real:
        return real();
      case Kind::Flag:
        return one_in(2);
      case Kind::Text:
        return text();
      case Kind::DType:
        return dtype();
      case Kind::None:
        break;
    }
    return {};
  }

  Arg list(Kind kind) {
    std::vector<Arg> items(is_odd() ? below(20)
                                    : one_of(random_, {1, 2, 4, rank_, std::abs(rank_ - 2)}));
    for (Arg& item : items) item = argument(is_odd() && one_in(4) ? Kind::None : kind);
    return list_of(items);
  }

  int64_t integer() {
    if (!is_odd()) return one_of<int64_t>(random_, {-1, 0, 0, 1, 1, 1, 2, size_});
    return one_of<int64_t>(random_, {-3, -2, 3, 7, INT32_MAX, kHuge, -kHuge, INT64_MAX, INT64_MIN});
  }

  double real() {
    return is_odd() ? one_of<double>(random_, {-1, 1e300, -HUGE_VAL, HUGE_VAL, NAN})
                    : one_of(random_, {0., .5, 2.});
  }

  std::string text() {
    return one_of(random_,
                  {"", "amax", "mean", "prod", "sum", "circular", "reflect", "same", "floor", "fro",
                   "tanh", "ASYMMETRIC", "i", "ii", "ij,jk", "...i,...i->...", "ij->k", "i->ii"});
  }

  DType dtype() {
    return one_of(random_, {DType::Bool, DType::Int8, DType::UInt8, DType::Int32, DType::Int64,
                            DType::Float16, DType::Float32, DType::Float64});
  }

  // Most tensors of a call agree in their shapes, or few calls would get past the first check.
  Arg tensor(DType usual) {
    std::vector<int64_t> sizes(one_in(3) ? below(3) : rank_, size_);
    if (is_odd()) sizes.resize(one_in(8) ? 16 : below(6), 1);
    TensorType type = typed(is_odd() ? dtype() : usual, sizes);
    for (SymbolicSize& size : type.sizes) {
      if (!is_odd()) continue;
      size = one_in(4) ? SymbolicSize{2, "s0"}
                       : SymbolicSize{one_of<int64_t>(random_, {0, 1, 3, kHuge})};
    }
    return input(type);
  }

  Arg input(const TensorType& type) {
    const std::string name = format("x{}", builder_.graph().inputs.size());
    builder_.input(name, type);
    return ValueName{name};
  }

  Arg dynamic_size() {
    const std::string name = format("n{}", builder_.graph().inputs.size());
    const Arg source = input({DType::Float32, {{2, "s0"}}, {{1}}});
    builder_.node({}, "aten.sym_size.int", {{"self", source}, {"dim", 0}})
        .outputs.push_back({ValueName{name}});
    return ValueName{name};
  }

  std::mt19937& random_;
  GraphBuilder builder_;
  int oddity_ = one_of(random_, {4, 12, 100});
  int rank_ = below(6);
  int64_t size_ = one_of(random_, {1, 2, 3, 4});
};

}  // namespace

std::vector<std::string> compilable_ops() {
  std::set<std::string> ops;
  for (const auto& rule : compiler::Rules::built_in().entries()) ops.insert(rule.first);
  for (const auto& entry : OperatorTable::built_in().entries()) {
    const std::string op = entry.second.graph_name();
    if (compiler::operator_for(op) != nullptr) ops.insert(op);
  }
  return {ops.begin(), ops.end()};
}

Model random_call(const std::string& op, std::mt19937& random) {
  return CallMaker(random).make(op);
}

}  // namespace etlens::fuzz
