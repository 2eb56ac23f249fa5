#include <algorithm>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// Amounts come in pairs, from the last dimension backward. The stock kernels take no negative
// ones, so those become slices.
struct Padding {
  List added;
  std::vector<int64_t> removed;

  explicit Padding(const Term& amounts) {
    for (const Term& amount : amounts.items()) {
      removed.push_back(amount.known_integer() ? std::max<int64_t>(-amount.integer(), 0) : 0);
      added.push_back(removed.back() > 0 ? Term(0) : amount);
    }
    require(added.size() % 2 == 0, "it has {} amounts, but pairs are expected", added.size());
  }

  int64_t dimensions() const { return std::ssize(added) / 2; }

  bool adds_nothing() const {
    return std::ranges::all_of(added, [](const Term& n) { return n.known_integer() == 0; });
  }

  Term crop(Term x) const {
    for (int64_t i = 0; i < dimensions(); ++i) {
      const int64_t before = removed[2 * i];
      const int64_t after = removed[2 * i + 1];
      if (before + after > 0) x = x.slice(-1 - i, before, x.size(-1 - i) - after);
    }
    return x;
  }
};

Term pad_with_constant(const Site& at) {
  const Padding padding(at[1]);
  const Term x = padding.crop(at[0]);
  return padding.adds_nothing() ? x : at.emit("constant_pad_nd", {x, padding.added, at[2]});
}

Term pad_from_edges(const Site& at, std::string_view kind) {
  const Padding padding(at[1]);
  if (padding.adds_nothing()) return padding.crop(at[0]);
  const std::string op = format("{}_pad{}d", kind, padding.dimensions());
  return padding.crop(at.emit(op, {at[0], padding.added}));
}

Term pad_circularly(const Site& at) {
  const Padding padding(at[1]);
  Term x = padding.crop(at[0]);
  for (int64_t i = 0; i < padding.dimensions(); ++i) {
    const int64_t dim = x.wrap(-1 - i);
    const Term& before = padding.added[2 * i];
    const Term& after = padding.added[2 * i + 1];
    List parts;
    if (before.known_integer() != 0)
      parts.push_back(x.slice(dim, x.size(dim) - before, x.size(dim)));
    parts.push_back(x);
    if (after.known_integer() != 0) parts.push_back(x.slice(dim, 0, after));
    if (parts.size() > 1) x = concatenate(at, parts, dim);
  }
  return x;
}

Term pad_by_mode(const Site& at) {
  const std::string mode = at[2].is_none() ? "constant" : at[2].text();
  if (mode == "reflect") return pad_from_edges(at, "reflection");
  if (mode == "replicate") return pad_from_edges(at, "replication");
  if (mode == "circular") return pad_circularly(at);
  require(mode == "constant",
          "its mode is '{}', but constant, reflect, replicate or circular is expected", mode);
  return at[0].op("constant_pad_nd", {at[1], or_else(at[3], 0)});
}

}  // namespace

void add_padding_rules(Rules& rules) {
  rules.add({
      {"pad", "self, pad, mode=None, value=None", pad_by_mode},
      {"constant_pad_nd", "self, pad, value=0", pad_with_constant},
      {"_pad_circular", "self, pad", pad_circularly},
      {"reflection_pad1d reflection_pad2d reflection_pad3d", "self, padding",
       bind_back(pad_from_edges, "reflection")},
      {"replication_pad1d replication_pad2d replication_pad3d", "self, padding",
       bind_back(pad_from_edges, "replication")},
  });
}

}  // namespace etlens::compiler::decompositions
