#include <etlens/compiler/decompose/binding.h>
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/rules.h>
#include <etlens/compiler/lowered.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>

namespace etlens::compiler {
namespace {

constexpr int kMaxRuleDepth = 64;

// "aten_add_tensor", as upstream names a node of aten.add.Tensor.
std::string stem_for(std::string_view op) {
  std::string stem(op);
  for (char& c : stem)
    c = c == '.' ? '_' : static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
  return stem;
}

// Their shape rules give the largest shape, whatever the sample.
bool has_data_dependent_shape(const Operator& op) {
  return op.name == "aten::nonzero.out" || op.name == "aten::masked_select.out";
}

}  // namespace

void flatten_terms(const Term& term, Term::List& leaves) {
  if (!term.is_list()) return leaves.push_back(term);
  for (const Term& item : term.items()) flatten_terms(item, leaves);
}

Term Lowering::define(const std::string& stem, ValueFacts facts) {
  std::string name = stem;
  while (facts_.contains(name)) name = format("{}_{}", stem, ++next_number_[stem]);
  facts_[name] = std::move(facts);
  return {this, {ValueName{name}}};
}

Term Lowering::constant(const Tensor& tensor) {
  const Tensor shape = Tensor::without_data(tensor.dtype, tensor.sizes);
  ValueFacts facts{.samples = {shape, shape}, .constant = tensor};
  facts.mark_dynamic(false);
  return define(add_constant(model_, "lowered", tensor), std::move(facts));
}

ValueFacts& Lowering::facts(const Term& term) {
  const auto* value = term.argument().get_if<ValueName>();
  require(value != nullptr, "a tensor was expected, but a literal was given");
  return facts_.at(value->name);
}

Term Lowering::term_for(const Argument& argument,
                        const std::function<Term(const std::string&)>& value_of) {
  if (const auto* value = argument.get_if<ValueName>()) return value_of(value->name);
  const auto* items = argument.get_if<Argument::List>();
  if (items == nullptr) return {this, argument};
  Term::List terms;
  for (const Argument& item : *items) terms.push_back(term_for(item, value_of));
  return terms;
}

ValueFacts Lowering::facts_or_literal(const Term& term) {
  if (term.is_value()) return facts(term);
  const Operand literal = to_operand(term.argument(), "Scalar", {});
  Value number = term.real();
  if (const auto* integer = std::get_if<int64_t>(&literal)) number = *integer;
  if (const auto* flag = std::get_if<bool>(&literal)) number = *flag;
  return {{number, number}, {""}};
}

Term Lowering::call(const std::string& op, const Term::List& arguments,
                    const std::vector<std::string_view>& names,
                    const std::vector<const TensorType*>& declared) {
  if (const Rule* rule = Rules::built_in().find(op)) {
    struct Nesting {
      int& depth;
      ~Nesting() { --depth; }
    } const nesting{++depth_};
    require(depth_ < kMaxRuleDepth, "its decomposition does not end");
    return rule->decompose(Site(*this, bound_arguments(*rule, arguments, names),
                                declared.empty() ? nullptr : declared.front(),
                                std::ssize(declared)));
  }
  const Operator* entry = find_operator_(op);
  if (entry == nullptr) {
    require(depth_ == 0, "it needs {}, which the stock runtime lacks", op);
    fail("{}", kNoKernelOrRule);
  }
  std::vector<DType> dtypes;
  for (const TensorType* type : declared) {
    if (type != nullptr) dtypes.push_back(type->dtype);
  }
  if (dtypes.size() != declared.size()) dtypes.clear();
  return emit(op, bound_arguments(Signature(entry->signature), arguments, names), dtypes);
}

Term Lowering::call_node(const Node& node, const Graph& graph, const Term::List& arguments) {
  // Python's own functions have no schema, and so no names to go by.
  const auto is_named = [](const Node::Input& input) { return !input.name.empty(); };
  std::vector<std::string_view> names;
  if (std::count(node.op.begin(), node.op.end(), '.') >= 2 &&
      std::any_of(node.inputs.begin(), node.inputs.end(), is_named)) {
    for (const Node::Input& input : node.inputs) names.emplace_back(input.name);
  }
  std::vector<const TensorType*> declared;
  for (const std::string_view name : value_names(node.outputs)) {
    declared.push_back(graph.type_of(name));
  }
  return call(node.op, arguments, names, declared);
}

// The stock runtime takes each argument in just the form that its signature has.
Term Lowering::conformed(const Term& term, const Signature& signature, size_t index,
                         const Term::List& all) {
  const std::string_view type = signature.parameters[index].type;
  if (type.starts_with("MemoryFormat")) return {};
  if (term.is_none()) return type.ends_with("[]") ? Term(Term::List()) : term;
  if (type.find("[]") != std::string_view::npos) return term.items();
  if (type.starts_with("float") && term.known_integer()) return term.real();
  if (type.starts_with("bool") && term.known_integer()) return term.flag();
  if (!type.starts_with("Tensor") || term.is_tensor()) return term;

  // A number does not widen the tensors that it meets, unless it is of a higher kind.
  const ValueFacts number = facts_or_literal(term);
  const Tensor element = as_tensor(number.samples[kLarge]).value();
  const Scalar scalar = is_floating(element.dtype)     ? Scalar(load_real(element, 0))
                        : element.dtype == DType::Bool ? Scalar(load_integer(element, 0) != 0)
                                                       : Scalar(load_integer(element, 0));
  Promotion promotion;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].is_tensor() && signature.parameters[i].name != "condition") {
      promotion.add(facts(all[i]).tensor());
    }
  }
  const DType dtype = promotion.add(scalar).dtype();
  if (term.is_value()) {
    return emit("aten.scalar_tensor.default", {term}, {dtype});
  }
  const Tensor tensor = Tensor::zeros(dtype, {});
  store(tensor, 0, scalar);
  return constant(tensor);
}

std::vector<ValueFacts> Lowering::infer(const Operator& op, const Signature& signature,
                                        const Term::List& arguments,
                                        const std::vector<DType>& dtypes) {
  constexpr size_t kLargestShapeOperand = 1 << 16;
  std::vector<ResultRequest> requests;
  requests.reserve(dtypes.size());
  for (const DType dtype : dtypes) requests.push_back({dtype});
  bool is_doubtful = false;
  bool is_unbounded = false;
  const auto results_for = [&](size_t sample) {
    const auto value_of = [&](const std::string& name) -> Value {
      const ValueFacts& known = facts_.at(name);
      is_doubtful |= known.is_doubtful();
      is_unbounded |= known.is_unbounded;
      const bool gives_data = known.constant && known.constant->nbytes() <= kLargestShapeOperand;
      return gives_data ? *known.constant : known.samples[sample];
    };
    std::vector<Operand> operands;
    for (size_t i = 0; i < arguments.size(); ++i) {
      operands.push_back(
          to_operand(arguments[i].argument(), signature.parameters[i].type, value_of));
    }
    if (op.name == "aten::_local_scalar_dense") {
      is_doubtful = is_unbounded = true;
      operands[0] = Tensor::zeros(std::get<Tensor>(operands[0]).dtype, {});
    }
    if (op.shape == nullptr) return evaluate(op, operands);
    const std::vector<Tensor> shapes = infer_results(op, operands, requests);
    return std::vector<Value>(shapes.begin(), shapes.end());
  };

  // A sample may break a constraint between sizes that we do not know. The other then stands in.
  std::array<std::optional<std::vector<Value>>, 2> results;
  for (const size_t sample : {kSmall, kLarge}) {
    try {
      results[sample] = results_for(sample);
    } catch (const Error&) {
      if (sample == kLarge && (!results[kSmall] || !is_doubtful)) throw;
      is_doubtful = true;
    }
  }
  const std::vector<Value>& large = results[kLarge] ? *results[kLarge] : *results[kSmall];
  const std::vector<Value>& small = results[kSmall] ? *results[kSmall] : large;
  std::vector<ValueFacts> all;
  for (size_t i = 0; i < large.size(); ++i) {
    ValueFacts& made =
        all.emplace_back(ValueFacts{.samples = {large[i], small[i]}, .is_unbounded = is_unbounded});
    if (made.is_tensor() && made.tensor(kLarge).rank() != made.tensor(kSmall).rank())
      made.samples[kSmall] = large[i];
    if (has_data_dependent_shape(op)) {
      made.tensor(kSmall).sizes[0] = std::clamp<int64_t>(made.tensor(kLarge).sizes[0] - 1, 0, 2);
    }
    made.mark_dynamic(is_doubtful);
  }
  return all;
}

Term Lowering::emit(const std::string& op, const Term::List& given,
                    const std::vector<DType>& dtypes) {
  const Operator* entry = find_operator_(op);
  require(entry != nullptr, "it needs {}, which the stock runtime lacks", op);
  const Signature signature(entry->signature);
  const Term::List bound = bound_arguments(signature, given, {});
  Term::List arguments;
  std::vector<Node::Input> inputs;
  for (size_t i = 0; i < bound.size(); ++i) {
    arguments.push_back(conformed(bound[i], signature, i, bound));
    inputs.push_back({std::string(signature.parameters[i].name), arguments.back().argument()});
  }
  Term::List results;
  for (ValueFacts& made : infer(*entry, signature, arguments, dtypes)) {
    results.push_back(define(stem_for(op), std::move(made)));
  }
  add_node(op, std::move(inputs), results);
  const bool is_single = signature.results != Signature::Results::TensorList && results.size() == 1;
  return is_single ? results.front() : Term(results);
}

void Lowering::add_node(const std::string& op, std::vector<Node::Input> inputs,
                        const Term::List& results) {
  Node node{.name = stem_for(op), .op = op, .op_type = op, .inputs = std::move(inputs)};
  for (const Term& result : results) node.outputs.push_back(result.argument());
  if (!results.empty()) node.name = value_names(node.outputs).front();
  if (source_ != nullptr) {
    node.origin = source_->origin;
    if (node.origin.source_node.empty()) node.origin.source_node = source_->name;
  }
  graph_->nodes.push_back(std::move(node));
}

void Lowering::finish() {
  Graph& top = model_.exported.graph;
  for (const auto& [name, known] : facts_) {
    if (!known.is_tensor()) {
      using Kind = ScalarType::Kind;
      const auto* integer = std::get_if<int64_t>(&known.samples[kLarge]);
      const bool is_real = std::holds_alternative<double>(known.samples[kLarge]);
      top.scalar_types[name] = {integer != nullptr ? Kind::Int
                                : is_real          ? Kind::Float
                                                   : Kind::Bool,
                                {integer != nullptr ? *integer : 0, "?"}};
      continue;
    }
    Dims bounds = known.tensor(kLarge).sizes;
    for (size_t dim = 0; dim < bounds.size(); ++dim) {
      bounds[dim] = std::max(bounds[dim], known.tensor(kSmall).sizes[dim]);
    }
    TensorType& type = top.tensor_types[name] = static_type(known.tensor().dtype, bounds);
    for (size_t dim = 0; dim < bounds.size(); ++dim)
      type.sizes[dim].expression = known.expressions[dim];
  }
}

}  // namespace etlens::compiler
