#include <algorithm>
#include <set>

#include <etlens/compiler/decompose/call_example.h>
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/sizes/result_sizes.h>

namespace etlens::compiler {
namespace {

constexpr size_t kLargestShapeOperand = 1 << 16;

class ExampleMaker {
 public:
  ExampleMaker(Lowering& lowering, const Operator& op, const Signature& signature,
               const Term::List& arguments)
      : lowering_(lowering), op_(op), signature_(signature), arguments_(arguments) {}

  CallExample make(const std::vector<DType>& dtypes) {
    std::vector<ResultRequest> requests;
    requests.reserve(dtypes.size());
    for (const DType dtype : dtypes) requests.push_back({dtype});
    CallExample example{operands()};
    if (op_.shape == nullptr) {
      example.result_types = {result_number(lowering_, op_, arguments_)};
      return example;
    }
    example.results = accepted_results(example.operands, requests);
    example.result_types = types_of(example.results);
    if (!signature_.has_out_tensors()) return example;
    for (const size_t position : signature_.mutated())
      example.result_types.push_back(lowering_.type(arguments_[position]));
    return example;
  }

 private:
  // A size that depends on data has no example, and in a record the examples are just the bounds.
  // So they may break a rule that ties two sizes. Then each size that the call has is tried in
  // turn.
  std::vector<Tensor> accepted_results(std::vector<Operand>& tried,
                                       const std::vector<ResultRequest>& requests) {
    std::exception_ptr first_failure;
    const auto results = [&]() -> std::optional<std::vector<Tensor>> {
      try {
        return infer_results(op_, tried, requests);
      } catch (const Error&) {
        if (!is_dynamic_) throw;
        if (!first_failure) first_failure = std::current_exception();
        return std::nullopt;
      }
    };
    if (auto found = results()) return *found;
    std::set<int64_t> guesses(seen_sizes_.begin(), seen_sizes_.end());
    guesses.insert(2);
    is_guessed_ = true;
    for (const bool guesses_all : {false, true}) {
      guesses_all_ = guesses_all;
      for (const int64_t guess : guesses) {
        guess_ = static_cast<double>(guess);
        tried = operands();
        if (auto found = results()) return *found;
      }
    }
    std::rethrow_exception(first_failure);
  }

  int64_t size_of(const SizeExpression& size) {
    if (const auto constant = size.constant()) {
      seen_sizes_.push_back(*constant);
      return *constant;
    }
    is_dynamic_ = true;
    for (const SizeExpression::Atom* symbol : size.symbols()) {
      if (lowering_.symbols().has_example(*symbol)) continue;
      is_guessed_ = true;
      if (symbol->range.most <= INT32_MAX)
        seen_sizes_.push_back(truncate_to_integer(symbol->range.most));
    }
    return seen_sizes_.emplace_back(
        truncate_to_integer(lowering_.symbols().example_of(size, guess_, guesses_all_)));
  }

  Value value_of(ir::Id id) {
    const ir::Type& type = lowering_.function().type(id);
    const Tensor* constant = lowering_.function().constant(id);
    if (constant != nullptr && constant->nbytes() <= kLargestShapeOperand) {
      seen_sizes_.insert(seen_sizes_.end(), constant->sizes.begin(), constant->sizes.end());
      return *constant;
    }
    if (type.number) {
      is_dynamic_ = true;
      if (type.dtype == DType::Int64) return size_of(*type.number);
      if (type.dtype == DType::Bool) return true;
      return lowering_.symbols().example_of(*type.number, guess_, guesses_all_);
    }
    Dims sizes;
    for (const SizeExpression& size : type.sizes)
      sizes.push_back(std::max<int64_t>(size_of(size), 0));
    // Its shape rule adds up the elements.
    if (op_.name == "aten::repeat_interleave.Tensor_out" && arguments_.back().is_none()) {
      return Tensor::zeros(type.dtype, sizes);
    }
    return Tensor::without_data(type.dtype, sizes);
  }

  std::vector<Operand> operands() {
    std::vector<Operand> all;
    all.reserve(arguments_.size());
    for (size_t i = 0; i < arguments_.size(); ++i) {
      all.push_back(ir::to_operand(arguments_[i].argument(), signature_.parameters[i].type,
                                   [&](ir::Id id) { return value_of(id); }));
    }
    return all;
  }

  std::vector<ir::Type> types_of(const std::vector<Tensor>& results) {
    std::vector<ir::Type> all;
    all.reserve(results.size());
    for (const Tensor& result : results) all.push_back({result.dtype, shape_of(result.sizes)});
    const bool is_open = op_.traits.has_data_dependent_sizes;
    if (!is_dynamic_ && !is_open) return all;
    if (!has_size_rule(op_)) {
      for (ir::Type& type : all) {
        for (SizeExpression& size : type.sizes) size = lowering_.symbols().unknown({.least = 0});
      }
      return all;
    }
    const std::vector<Shape> shapes = result_sizes(lowering_, op_, arguments_, all.size());
    for (size_t i = 0; i < all.size(); ++i) {
      // The two kinds of rule check each other.
      const auto agree = [&](const SizeExpression& size, int64_t found) {
        return is_open || is_guessed_ || size_of(size) == found;
      };
      require(std::ranges::equal(shapes[i], results[i].sizes, agree),
              "the dynamic sizes of {} cannot be worked out", op_.name);
      all[i].sizes = shapes[i];
    }
    return all;
  }

  Lowering& lowering_;
  const Operator& op_;
  const Signature& signature_;
  const Term::List& arguments_;
  double guess_ = 2;  // Sizes of 0 and 1 are special.
  std::vector<int64_t> seen_sizes_;
  bool is_dynamic_ = false;
  bool is_guessed_ = false;
  bool guesses_all_ = false;
};

}  // namespace

CallExample example_of_call(Lowering& lowering, const Operator& op, const Signature& signature,
                            const Term::List& arguments, const std::vector<DType>& dtypes) {
  return ExampleMaker(lowering, op, signature, arguments).make(dtypes);
}

}  // namespace etlens::compiler
