#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include <etlens/compiler/decompose/guards.h>
#include <etlens/graph/symbolic.h>
#include <etlens/ops/operator_table.h>

namespace etlens::compiler {
namespace {

// The runs of letters, digits and underscores, in lower case.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || c == '_') {
      words.back() += static_cast<char>(std::tolower(c));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// Whether the value goes only to outputs, reshapes, linear layers and functions of its single
// elements.
bool ignores_rank(std::string_view value, const Graph& graph) {
  std::set<std::string_view> reached = {value};
  for (const Node& node : graph.nodes) {
    std::vector<std::string_view> tensors = names_read_by(node);
    std::erase_if(tensors, [&](std::string_view name) { return graph.type_of(name) == nullptr; });
    if (std::ranges::none_of(tensors, [&](auto name) { return reached.contains(name); })) continue;
    const std::string_view op = OpName(node.op).base;
    const Traits& traits = traits_of(node.op);
    const bool sets_all_sizes = op == "view" || op == "reshape";
    if (sets_all_sizes || traits.is(Family::Annotation)) continue;
    const std::vector<std::string_view> results = value_names(node.outputs);
    const TensorType* result = results.size() == 1 ? graph.type_of(results[0]) : nullptr;
    const auto is_alike = [&](std::string_view name) {
      const TensorType& type = *graph.type_of(name);
      const bool is_weight = op == "linear" && name != tensors[0] && !reached.contains(name);
      return is_weight || type.sizes.empty() ||
             (reached.contains(name) && type.sizes.size() == result->sizes.size());
    };
    const auto names_a_dim = [](const Node::Input& input) {
      return input.name.find("dim") != std::string::npos;
    };
    if (result == nullptr || !std::ranges::all_of(tensors, is_alike) ||
        std::ranges::any_of(node.inputs, names_a_dim) ||
        traits.is(Family::Transpose, Family::Move)) {
      return false;
    }
    reached.insert(results[0]);
  }
  return true;
}

}  // namespace

void Guards::check_squeeze(const Node& node, const Graph& graph, const Term& source) {
  const Argument* named = node.find_input("dim");
  const auto refuse = [](const std::string&) -> Term { fail("its dim is dynamic"); };
  const auto dims = (named != nullptr ? lowering_.term_for(*named, refuse) : Term()).integers();
  for (int64_t dim = 0; dim < source.rank(); ++dim) {
    const auto is_this = [&](int64_t each) { return source.wrap(each) == dim; };
    if (lowering_.type(source).sizes[dim].constant() || !source.may_have_size(dim, 1) ||
        (named != nullptr && std::ranges::none_of(dims, is_this)) ||
        ignores_rank(item_of(value_names(node.outputs), 0), graph)) {
      continue;
    }
    const std::string place = node.origin.source().location();
    require_that(
        lowering_.call("_operator.ne", {source.size(dim), 1}),
        with_sources(format("the size {} must not be 1, since the export keeps it in a squeeze{}",
                            lowering_.type(source).sizes[dim].text(),
                            place.empty() ? "" : " at " + place)));
  }
}

void Guards::require_that(const Term& holds, const std::string& rule) {
  lowering_.emit(std::string(ir::kGuard), {holds, 0, rule.c_str()});
}

void Guards::check_input(const std::string& name, const Term& input) {
  inputs_.emplace_back(name, input);
  if (!input.is_value()) return;
  const ir::Type type = lowering_.type(input);
  if (type.number) {
    if (type.dtype == DType::Int64) check_size(input, *type.number, "the input " + name);
    return;
  }
  if (type.is_static()) return;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    check_size(lowering_.emit("aten.sym_size.int", {input, dim}), type.sizes[dim],
               format("dimension {} of the input {}", dim, name));
  }
}

void Guards::check_size(const Term& found, const SizeExpression& size, const std::string& place) {
  const std::optional<LinearSize> linear = LinearSize::of(size);
  if (!linear || sources_.contains(linear->symbol->text)) {
    const auto same =
        std::ranges::find(sources_, size, [](auto& entry) { return entry.second.size; });
    require_that(call_prim("eq", {found, term_of(size)}),
                 same != sources_.end()
                     ? format("{} must equal {}", place, same->second.place)
                     : with_sources(format("{} must be {}", place, size.text())));
    return;
  }
  // As in PyTorch, 0 and 1 pass where a range starts at 2.
  const Interval range =
      size.range([&](const auto& symbol) { return declared_.stated_range(symbol.text); });
  if (range.least > 2 || size.range().least > 0) {
    const double least = range.least > 2 ? range.least : size.range().least;
    require_that(call_prim("ge", {found, truncate_to_integer(least)}),
                 format("{} must be at least {:.0f}", place, least));
  }
  if (std::isfinite(range.most)) {
    require_that(call_prim("le", {found, truncate_to_integer(range.most)}),
                 format("{} must be at most {:.0f}", place, range.most));
  }
  Term value = found - linear->offset;
  if (linear->factor > 1) {
    value = floor_divide(value, linear->factor);
    const int64_t rest = (linear->offset % linear->factor + linear->factor) % linear->factor;
    require_that(call_prim("eq", {found, value * linear->factor + linear->offset}),
                 format("{} must be {}a multiple of {}", place,
                        rest != 0 ? format("{} more than ", rest) : "", linear->factor));
  }
  sources_[linear->symbol->text] = {value, place, size};
}

Term Guards::term_of(const SizeExpression& x) {
  Term sum = x.constant_term();
  for (const SizeExpression::Monomial& monomial : x.monomials()) {
    Term product = monomial.coefficient;
    for (const auto& factor : monomial.factors) product = product * term_of(*factor);
    sum = product + sum;
  }
  return sum;
}

Term Guards::term_of(const SizeExpression::Atom& atom) {
  using enum SizeExpression::Function;
  Term::List x;
  for (const SizeExpression& argument : atom.arguments) x.push_back(term_of(argument));
  switch (atom.function) {
    case Symbol:
      require(sources_.contains(atom.text), "no input gives the size {}", atom.text);
      return sources_.at(atom.text).value;
    case Float:
      return atom.range.most;
    case FloorDivide:
      return floor_divide(x[0], x[1]);
    case Modulo:
      return lowering_.call("_operator.mod", x);
    case Min:
      return lowering_.call("torch.sym_min", x);
    case Max:
      return lowering_.call("torch.sym_max", x);
    case IsZero:
      return call_prim("eq", {x[0], 0}).as_number();
    case IsNonNegative:
      return call_prim("ge", {x[0], 0}).as_number();
    case Where:
      return lowering_.call("torch.sym_ite", {call_prim("eq", {x[0], 0}), x[2], x[1]});
    case Floor:
      return lowering_.call("math.floor", x);
    case Round:
      return lowering_.call("builtins.round", x);
    case Fraction:
    case FloatDivide:
      return x[0] / x[1];
    case FloatAdd:
      return x[0] + x[1];
    case FloatMultiply:
      return x[0] * x[1];
    case FloatPower:
      return lowering_.call("_operator.pow", {lowering_.call("torch.sym_float", {x[0]}), x[1]});
    case BitAnd:
      return lowering_.call("_operator.and_", x);
    case BitOr:
      return lowering_.call("_operator.or_", x);
    case BitXor:
      return lowering_.call("_operator.xor", x);
    case Math:
      break;
  }
  return lowering_.call(format("math.{}", math_functions()[x[1].integer()].name), {x[0]});
}

// Export names an input by its path, so L['batch']['ids'] is batch_ids. It leaves out the name of
// **kwargs, and may number all inputs instead. The input's own name replaces the path in `rule`.
SizeExpression Guards::value_at(std::string_view path, std::string& rule) const {
  if (const auto symbol = sources_.find(path); symbol != sources_.end()) {
    return SizeExpression::symbol(symbol->first, symbol->second.size.symbols().at(0)->range);
  }
  std::vector<std::string> words = words_of(path.substr(1));
  std::optional<int64_t> dim;
  if (path.find(".size()[") != std::string_view::npos && words.size() > 2) {
    dim = parse_integer(words.back());
    words.resize(words.size() - 2);
  }
  auto input = inputs_.end();
  for (size_t first = 0; first < words.size() && input == inputs_.end(); ++first) {
    const std::string name = join(std::span(words).subspan(first), "_");
    input = std::ranges::find(inputs_, name, [](const auto& entry) { return entry.first; });
  }
  if (input == inputs_.end() && words.size() == 2 && words[0].ends_with("args")) {
    const int64_t index = parse_integer(words[1]).value_or(-1);
    if (index >= 0 && index < std::ssize(inputs_)) input = inputs_.begin() + index;
  }
  require(input != inputs_.end(), "no input goes by the name {}", path);
  rule.replace(rule.find(path), path.size(),
               dim ? format("{}.shape[{}]", input->first, *dim) : input->first);
  const ir::Type type = lowering_.type_or_literal(input->second);
  require(type.is_tensor() == dim.has_value(), "{} is no size", path);
  return type.number ? *type.number : item_of(type.sizes, input->second.wrap(dim.value_or(0)));
}

void Guards::check_guard(const std::string& code) {
  // A program's inputs are contiguous, whatever the example's were.
  if (code.find(".stride()") != std::string::npos ||
      code.find(".storage_offset()") != std::string::npos) {
    return;
  }
  try {
    std::string rule = "the inputs must satisfy " + code;
    const SizeExpression holds =
        read_size_expression(code, [&](std::string_view path) { return value_at(path, rule); });
    const auto range_of = [](const SizeExpression::Atom& symbol) { return symbol.range; };
    if ((1 - holds).upper_bound(range_of) <= 0) return;
    require_that(call_prim("eq", {term_of(holds), 1}), with_sources(rule));
  } catch (const Error& error) {
    throw Error(format("it has a size rule that a program cannot check: {}", error.cause()),
                "Compile with --no-guards, and let the app keep to that rule");
  }
}

// PyTorch words it as "Runtime assertion failed for expression u0 >= 0 on node 'ge'".
void Guards::check_assertion(const Term& holds, std::string_view message) {
  if (!holds.is_value() && holds.flag()) return;
  constexpr std::string_view kFront = "Runtime assertion failed for expression ";
  std::string rule(message);
  if (message.starts_with(kFront)) {
    message = message.substr(0, message.rfind(" on node")).substr(kFront.size());
    if (std::ranges::any_of(ignored_,
                            [&](const auto& start) { return message.starts_with(start); }))
      return;
    rule = format("the export requires {}", message);
  }
  require_that(holds.is_tensor() ? holds.to(DType::Bool).op("item") : holds, with_sources(rule));
}

std::string Guards::with_sources(std::string_view rule) const {
  const std::vector<std::string> words = words_of(rule);
  std::vector<std::string> meanings;
  for (const auto& [symbol, source] : sources_) {
    if (std::ranges::count(words, symbol) == 0) continue;
    meanings.push_back(format("{} is {}", source.size.text(), source.place));
  }
  return meanings.empty() ? std::string(rule)
                          : format("{}, where {}", rule, join(meanings, " and "));
}

}  // namespace etlens::compiler
