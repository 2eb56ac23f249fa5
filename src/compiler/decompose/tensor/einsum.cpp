// Products over labelled dimensions: einsum, and what is a special case of it.
#include <algorithm>
#include <map>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

struct Labelled {
  Term tensor;
  Axes labels;  // One for each dimension.
};

using LabelSizes = std::map<int64_t, Term>;

int64_t place_of(int64_t label, const Axes& labels) {
  return std::ranges::find(labels, label) - labels.begin();
}

Axes labels_in(Axes labels, const Axes& set, bool wanted = true) {
  std::erase_if(labels,
                [&](int64_t label) { return (place_of(label, set) < std::ssize(set)) != wanted; });
  return labels;
}

Axes labels_outside(const Axes& labels, const Axes& set) { return labels_in(labels, set, false); }

Axes chained(const std::vector<Axes>& groups) {
  Axes labels;
  for (const Axes& group : groups) labels.insert(labels.end(), group.begin(), group.end());
  return labels;
}

Axes places_of(Axes labels, const Labelled& factor) {
  for (int64_t& label : labels) label = place_of(label, factor.labels);
  return labels;
}

List sizes_of(const Axes& labels, const LabelSizes& sizes) {
  List result;
  for (const int64_t label : labels) result.push_back(sizes.contains(label) ? sizes.at(label) : 1);
  return result;
}

/// Takes the diagonal where a label repeats, and drops sizes of 1, which broadcast.
Labelled simplified(Labelled factor) {
  Axes& labels = factor.labels;
  for (int64_t dim = 0; dim < std::ssize(labels); ++dim) {
    const int64_t label = labels[dim];
    const int64_t first = place_of(label, labels);
    if (first == dim) continue;
    labels.erase(labels.begin() + dim);
    labels.erase(labels.begin() + first);
    labels.push_back(label);
    return simplified({factor.tensor.op("diagonal", {0, first, dim}), labels});
  }
  for (int64_t dim = std::ssize(labels); dim-- > 0;) {
    if (equals(factor.tensor.size(dim), 1)) labels.erase(labels.begin() + dim);
  }
  return {factor.tensor.op("squeeze"), labels};
}

Labelled summed_down_to(const Labelled& factor, const Axes& needed) {
  const Axes dims = places_of(labels_outside(factor.labels, needed), factor);
  if (dims.empty()) return factor;
  return {sum_over(factor.tensor, dims).to(factor.tensor.dtype()),
          labels_in(factor.labels, needed)};
}

/// With one dimension for each group of labels.
Term grouped(const Labelled& factor, const std::vector<Axes>& groups, const LabelSizes& sizes) {
  List shape;
  for (const Axes& group : groups) shape.push_back(product_of(sizes_of(group, sizes)));
  return factor.tensor.permute(places_of(chained(groups), factor)).reshape(shape);
}

Labelled multiplied(Labelled a, Labelled b, const Axes& needed, const LabelSizes& sizes) {
  a = summed_down_to(a, chained({needed, b.labels}));
  b = summed_down_to(b, chained({needed, a.labels}));
  const Axes shared = labels_in(a.labels, b.labels);
  const Axes batch = labels_in(shared, needed);
  const Axes inner = labels_outside(shared, needed);
  const Axes rows = labels_outside(a.labels, shared);
  const Axes columns = labels_outside(b.labels, shared);
  Term left = grouped(a, {batch, rows, inner}, sizes);
  Term right = grouped(b, {batch, inner, columns}, sizes);
  if (batch.empty()) right = right.op("squeeze.dim", {0});
  const Term result = inner.empty() ? left * right : left.op("matmul", {right});
  const Axes labels = chained({batch, rows, columns});
  return {result.reshape(sizes_of(labels, sizes)), labels};
}

/// A letter is its own label. The `hidden` dimensions of an ellipsis count up to -1, and so line up
/// from the right.
Axes parse_labels(std::string_view text, int64_t hidden) {
  Axes labels(text.begin(), text.end());
  if (const size_t dots = text.find("..."); dots != std::string_view::npos) {
    const auto start = labels.begin() + static_cast<int64_t>(dots);
    auto place = labels.erase(start, start + 3);
    for (int64_t label = -1; label >= -hidden; --label) place = labels.insert(place, label);
  }
  return labels;
}

/// Multiplies the factors from left to right, and sums over every label that `result` lacks.
Term contract(std::vector<Labelled> factors, const Axes& result) {
  LabelSizes sizes;
  for (Labelled& factor : factors) {
    factor = simplified(factor);
    for (const int64_t label : factor.labels)
      sizes.emplace(label, factor.tensor.size(place_of(label, factor.labels)));
  }
  Labelled total = item_of(factors, 0);
  for (size_t i = 1; i < factors.size(); ++i) {
    Axes needed = result;
    for (size_t later = i + 1; later < factors.size(); ++later)
      needed = chained({needed, factors[later].labels});
    total = multiplied(total, factors[i], needed, sizes);
  }
  total = summed_down_to(total, result);
  return total.tensor.permute(places_of(labels_in(result, total.labels), total))
      .reshape(sizes_of(result, sizes));
}

Term einsum(std::string equation, const List& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string inputs = equation.substr(0, arrow);
  std::vector<Labelled> factors;
  int64_t most_hidden = 0;
  size_t start = 0;
  for (const Term& operand : operands) {
    require(start <= inputs.size(), "'{}' names fewer than {} operands", equation, operands.size());
    const std::string text = inputs.substr(start, inputs.find(',', start) - start);
    const int64_t hidden = operand.rank() - std::ssize(parse_labels(text, 0));
    factors.push_back({operand, parse_labels(text, hidden)});
    require(std::ssize(factors.back().labels) == operand.rank(),
            "'{}' does not fit a tensor of {} dimensions", text, operand.rank());
    most_hidden = std::max(most_hidden, hidden);
    start += text.size() + 1;
  }
  if (arrow != std::string::npos)
    return contract(factors, parse_labels(equation.substr(arrow + 2), most_hidden));
  std::string output = "...";
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(inputs, letter) == 1) output += letter;
  }
  return contract(factors, parse_labels(output, most_hidden));
}

Term tensordot(const Term& a, const Term& b, const Axes& a_dims, const Axes& b_dims) {
  const Axes a_labels = first_axes(a.rank());
  Axes result = first_axes(a.rank() + b.rank());
  Axes b_labels(result.begin() + a.rank(), result.end());
  for (size_t i = 0; i < a_dims.size(); ++i) {
    int64_t& label = item_of(b_labels, b.wrap(item_of(b_dims, i)));
    std::erase(result, label);
    label = a.wrap(a_dims[i]);
    std::erase(result, label);
  }
  return contract({{a, a_labels}, {b, b_labels}}, result);
}

}  // namespace

void add_einsum_rules(Rules& rules) {
  rules.add({
      {"tensordot", "self, other, dims_self, dims_other",
       [](const Site& at) { return tensordot(at[0], at[1], at[2].integers(), at[3].integers()); }},
      {"einsum", "equation, tensors",
       [](const Site& at) { return einsum(at[0].text(), at[1].items()); }},
      {"inner", "self, other",
       [](const Site& at) {
         if (at[0].rank() == 0 || at[1].rank() == 0) return at[0] * at[1];
         return tensordot(at[0], at[1], {-1}, {-1});
       }},
  });
}

}  // namespace etlens::compiler::decompositions
