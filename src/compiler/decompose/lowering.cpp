#include <etlens/compiler/compilable.h>
#include <etlens/compiler/decompose/call_example.h>
#include <etlens/compiler/decompose/complex/parts.h>
#include <etlens/compiler/decompose/left_out.h>
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/rules.h>
#include <etlens/core/overloaded.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/targets/target.h>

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

// `term`, with `change` applied to whatever in it is no list.
template <class Change>
Term with_leaves(const Term& term, const Change& change) {
  if (!term.is_list()) return change(term);
  Term::List items = term.items();
  for (Term& item : items) item = with_leaves(item, change);
  return items;
}

Term converted(const Term& term, DType from, DType to) {
  return with_leaves(term, [&](const Term& leaf) {
    return leaf.is_tensor() && leaf.dtype() == from ? leaf.to(to) : leaf;
  });
}

// One that holds every value of `dtype`, and that more of the stock kernels take.
DType wider_dtype(DType dtype) {
  if (is_floating(dtype)) return is_half(dtype) ? DType::Float32 : dtype;
  if (dtype == DType::Bool) return DType::UInt8;
  return dtype < DType::Int64 ? DType::Int64 : dtype;
}

bool is_always_empty(const ir::Type& type) {
  return type.is_static() && std::ranges::count(type.sizes, SizeExpression(0)) > 0;
}

Term default_term(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text.starts_with('\'')) return std::string(text.substr(1, text.size() - 2)).c_str();
  if (text.starts_with('[')) {
    Term::List items;
    for (const std::string_view item : split(text.substr(1, text.size() - 2), ',')) {
      if (!item.empty()) items.push_back(default_term(item));
    }
    return items;
  }
  if (const auto integer = parse_integer(text)) return *integer;
  return parse_real(text).value();
}

// One argument for each parameter, as Python matches them, with defaults filled in. Those without
// a name go by position.
Term::List bound_arguments(std::span<const Signature::Parameter> parameters,
                           const Term::List& arguments,
                           const std::vector<std::string_view>& names) {
  Term::List bound;
  for (const auto& parameter : parameters) {
    size_t index = std::find(names.begin(), names.end(), parameter.name) - names.begin();
    // Overloads that share a rule disagree on what to call their first argument.
    if (index == names.size()) {
      const bool is_positional = names.empty() || bound.empty() ||
                                 (bound.size() < names.size() && names[bound.size()].empty());
      index = is_positional && (names.empty() || parameter.default_text.empty()) ? bound.size()
                                                                                 : arguments.size();
    }
    require(index < arguments.size() || !parameter.default_text.empty(),
            "its argument {} is missing", parameter.name);
    bound.push_back(index < arguments.size() ? arguments[index]
                                             : default_term(parameter.default_text));
  }
  return bound;
}

const Operator* find_composite(const Target* target, std::string_view op) {
  if (target == nullptr) return nullptr;
  const std::string_view base = OpName(op).base;
  for (const Operator& composite : target->composites) {
    if (OpName(composite.name).base == base && composite.graph_name() == op) return &composite;
  }
  return nullptr;
}

}  // namespace

void flatten_terms(const Term& term, Term::List& leaves) {
  if (!term.is_list()) return leaves.push_back(term);
  for (const Term& item : term.items()) flatten_terms(item, leaves);
}

ir::Id id_of(const Term& term) {
  const auto* id = term.argument().get_if<ir::Id>();
  require(id != nullptr, "a tensor was expected, but a literal was given");
  return *id;
}

void Lowering::set_source(const Node& node) {
  Origin origin = node.origin;
  if (origin.source_node.empty()) origin.source_node = node.name;
  origin_ = std::make_shared<const Origin>(std::move(origin));
}

void Lowering::insert_before(ir::Op& op) {
  next_ = &op;
  origin_ = op.origin;
}

bool Lowering::keeps(std::string_view op) const { return target_ != nullptr && target_->keeps(op); }

const Operator* Lowering::find_operator(std::string_view op) const {
  const Operator* entry = table_.resolve(op);
  if (entry == nullptr || target_ == nullptr) return entry;
  return is_compilable(*entry) || keeps(entry->name) ? entry : nullptr;
}

Term Lowering::define(std::string_view stem, ir::Type type) {
  return {this, unchecked_.emplace_back(function_.add_value(std::move(type), stem))};
}

Term Lowering::constant(const Tensor& tensor) {
  return {this, function_.add_constant(tensor, "lowered")};
}

Term Lowering::term_for(const Argument& argument,
                        const std::function<Term(const std::string&)>& value_of) {
  return match(
      argument.content, [&](const ValueName& value) { return value_of(value.name); },
      [&](const Argument::List& items) {
        Term::List terms;
        for (const Argument& item : items) terms.push_back(term_for(item, value_of));
        return Term(terms);
      },
      [](const Argument::Body&) -> Term { fail("a graph stands where a value should"); },
      [&](const auto& literal) { return Term(this, literal); });
}

ir::Type Lowering::type_or_literal(const Term& term) {
  if (term.is_value()) return type(term);
  if (term.is_real()) return {DType::Float64, {}, SizeExpression::real(term.real())};
  return {term.is_flag() ? DType::Bool : DType::Int64, {}, term.any_integer()};
}

// PyTorch's kernels compute half precision in float32, and round only their results.
Term Lowering::apply(const Rule& rule, Term::List arguments,
                     const std::vector<const TensorType*>& declared) {
  const DType wide = rule.least_precision.value_or(DType::Float16);
  const auto is_narrow = [&](DType dtype) {
    return is_floating(dtype) && size_of(dtype) < size_of(wide);
  };
  if (wide == DType::Float64 && arguments[0].is_tensor()) {
    arguments[0] = arguments[0].to(floating_dtype(arguments[0].dtype()));
  }
  Promotion promotion;
  Term::List leaves;
  if (rule.least_precision) flatten_terms(arguments, leaves);
  bool has_narrow = false;
  for (const Term& leaf : leaves) {
    if (!leaf.is_tensor() || !is_floating(leaf.dtype())) continue;
    promotion.add(leaf.type());
    has_narrow |= is_narrow(leaf.dtype());
  }
  const auto widened = [&](const Term& leaf) -> Term {
    if (leaf.is_tensor()) return is_narrow(leaf.dtype()) ? leaf.to(wide) : leaf;
    const auto* dtype = leaf.argument().get_if<DType>();
    return dtype != nullptr && is_narrow(*dtype) ? Term(wide) : leaf;
  };
  if (has_narrow) arguments = with_leaves(arguments, widened).items();
  Term result =
      rule.decompose(Site(*this, std::move(arguments),
                          declared.empty() ? nullptr : declared.front(), std::ssize(declared)));
  // A node's results are converted to their declared dtypes, some of which may be wide.
  if (!declared.empty() || !is_narrow(promotion.dtype())) return result;
  return converted(result, wide, promotion.dtype());
}

Term Lowering::call_complex(const std::string& op, const Term::List& arguments,
                            const std::vector<std::string_view>& names,
                            const std::vector<const TensorType*>& declared) {
  if (const Rule* own = Rules::built_in().find(op, /*is_complex=*/true)) {
    return apply(*own, bound_arguments(own->parsed_parameters(), arguments, names), declared);
  }
  const Rule* rule = Rules::built_in().find(op);
  const Operator* entry = find_operator(op);
  require(rule != nullptr || entry != nullptr, "{}", why_unsupported(op));
  const auto parameters =
      rule != nullptr ? rule->parsed_parameters() : Signature(entry->signature).parameters;
  return decompositions::call_by_parts(
      Site(*this, bound_arguments(parameters, arguments, names), nullptr), op, parameters);
}

Term Lowering::call(const std::string& op, const Term::List& arguments,
                    const std::vector<std::string_view>& names,
                    const std::vector<const TensorType*>& declared) {
  if (decompositions::has_complex(arguments) && !traits_of(op).is(Family::Annotation)) {
    return call_complex(op, arguments, names, declared);
  }
  if (const Rule* rule = Rules::built_in().find(op)) {
    struct Nesting {
      int& depth;
      ~Nesting() { --depth; }
    } const nesting{++depth_};
    require(depth_ < kMaxRuleDepth, "its decomposition does not end");
    Term result =
        apply(*rule, bound_arguments(rule->parsed_parameters(), arguments, names), declared);
    const Operator* whole = find_composite(target_, op);
    if (whole == nullptr) return result;
    const Signature signature(whole->signature);
    return emit_composite(*whole, bound_arguments(signature.parameters, arguments, names), result);
  }
  const Operator* entry = find_operator(op);
  if (entry == nullptr) {
    require(depth_ == 0, "it needs {}, which the stock runtime lacks", op);
    fail("{}", why_unsupported(op));
  }
  std::vector<DType> dtypes;
  for (const TensorType* type : declared) {
    if (type != nullptr) dtypes.push_back(type->dtype);
  }
  if (dtypes.size() != declared.size()) dtypes.clear();
  return emit(op, bound_arguments(Signature(entry->signature).parameters, arguments, names),
              dtypes);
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
  if (const Rule* own = node_rules != nullptr ? node_rules->find(node.op) : nullptr)
    return apply(*own, bound_arguments(own->parsed_parameters(), arguments, names), declared);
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
  const DType kind = type_or_literal(term).dtype;
  Scalar scalar = term.is_value() || !term.is_real() ? 0 : term.real();
  if (kind == DType::Int64) scalar = term.is_value() ? 0 : term.any_integer();
  if (kind == DType::Bool) scalar = !term.is_value() && term.flag();
  Promotion promotion;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].is_tensor() && signature.parameters[i].name != "condition") {
      promotion.add(all[i].type());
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

// A composite has no shape rule. Its decomposition gives the types, and is then dead code.
Term Lowering::emit_composite(const Operator& op, const Term::List& arguments,
                              const Term& decomposed) {
  ir::Op& call = add(ir::Op::Kind::Call, arguments);
  call.op = &op;
  return with_leaves(decomposed, [&](const Term& part) {
    Term result = define(stem_for(op.graph_name()), type(part));
    function_.add_result(call, id_of(result));
    return result;
  });
}

// Nothing unless the call would be right on stock with a wider dtype in place of its first.
std::optional<Term> Lowering::emit_widened(const Operator& op, const CallExample& example,
                                           Term::List arguments) {
  if (arguments.empty() || !arguments[0].is_tensor()) return std::nullopt;
  const DType narrow = arguments[0].dtype();
  const DType wide = wider_dtype(narrow);
  const auto widen = [&](Tensor& tensor) {
    if (tensor.dtype == narrow) tensor = Tensor::without_data(wide, tensor.sizes);
  };
  CallExample widened = example;
  for (Operand& operand : widened.operands) {
    if (auto* tensor = std::get_if<Tensor>(&operand)) widen(*tensor);
  }
  std::ranges::for_each(widened.results, widen);
  if (stock_fault(op, widened.operands, widened.results)) return std::nullopt;

  std::vector<DType> dtypes;
  for (const Tensor& result : widened.results) dtypes.push_back(result.dtype);
  for (Term& argument : arguments) argument = converted(argument, narrow, wide);
  Term::List results = emit(op.graph_name(), arguments, dtypes).items();
  for (size_t i = 0; i < dtypes.size(); ++i) results[i] = results[i].to(example.results[i].dtype);
  return results.size() == 1 ? results[0] : Term(results);
}

Term Lowering::emit(const std::string& op, const Term::List& given,
                    const std::vector<DType>& dtypes) {
  const Operator* entry = find_operator(op);
  require(entry != nullptr, "it needs {}, which the stock runtime lacks", op);
  const Signature signature(entry->signature);
  const Term::List bound = bound_arguments(signature.parameters, given, {});
  Term::List arguments;
  for (size_t i = 0; i < bound.size(); ++i) {
    arguments.push_back(conformed(bound[i], signature, i, bound));
  }
  CallExample example = example_of_call(*this, *entry, signature, arguments, dtypes);
  Term::List results;
  const bool is_single =
      signature.results != Signature::Results::TensorList && example.result_types.size() == 1;
  // Many stock kernels reject an empty tensor, and there is nothing to compute anyway.
  if (!example.results.empty() && std::ranges::all_of(example.result_types, is_always_empty)) {
    for (const Tensor& result : example.results)
      results.push_back(constant(Tensor::zeros(result.dtype, result.sizes)));
    return is_single ? results.front() : Term(results);
  }
  if (entry->traits.only_moves_data() && example.results.size() == 1 && is_single &&
      is_float8(example.results[0].dtype) &&
      function_.is_known(Term(arguments).argument())) {  // So that `Term::to` finds a weight.
    const ir::Op call{
        .op = entry, .arguments = std::get<ir::Argument::List>(Term(arguments).argument().content)};
    return constant(function_.evaluate(
        entry->name, call.operands([&](ir::Id id) { return function_.stand_in(id); })));
  }
  if (stock_fault(*entry, example.operands, example.results)) {
    if (auto widened = emit_widened(*entry, example, arguments)) return *widened;
  }
  ir::Op& call = add(ir::Op::Kind::Call, arguments);
  call.op = entry;
  for (ir::Type& made : example.result_types) {
    function_.add_result(call, id_of(results.emplace_back(define(stem_for(op), std::move(made)))));
  }
  return is_single ? results.front() : Term(results);
}

ir::Op& Lowering::add(ir::Op::Kind kind, const Term::List& arguments) {
  ir::Op op{.kind = kind, .origin = origin_};
  op.arguments.reserve(arguments.size());
  for (const Term& argument : arguments) op.arguments.push_back(argument.argument());
  if (next_ != nullptr) return function_.insert(*next_, std::move(op));
  return function_.append(*region_, std::move(op));
}

void Lowering::require_bounds() {
  for (const ir::Id id : std::exchange(unchecked_, {})) {
    for (const SizeExpression& size : function_.type(id).sizes) {
      require(symbols().upper_bound(size).has_value(),
              "a size of its result depends on data and has no upper bound; state one with "
              "torch._check(n <= 1024)");
    }
  }
}

void Lowering::finish() {
  for (const ir::Id id : function_.ids()) set_bounds(id);
}

void Lowering::set_bounds(ir::Id id) {
  ir::Type& type = function_[id].type;
  type.bounds = {};
  for (const SizeExpression& size : type.sizes) {
    type.bounds.push_back(std::max<int64_t>(symbols().upper_bound(size).value_or(0), 0));
  }
}

}  // namespace etlens::compiler
