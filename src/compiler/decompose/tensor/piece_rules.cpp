// Cutting tensors into pieces, and joining, repeating and rearranging them.
#include <algorithm>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

/// The pieces before, between and after `cuts`. As slices, those that nothing reads cost nothing.
Term cut_at(const Term& x, const Term& dim, const List& cuts) {
  List pieces;
  Term start = 0;
  for (const Term& cut : cuts) {
    pieces.push_back(x.slice(dim.integer(), start, cut));
    start = cut;
  }
  pieces.push_back(x.slice(dim.integer(), start, Term()));
  return pieces;
}

Term cut_every(const Term& x, const Term& dim, const Term& step, int64_t count) {
  List cuts;
  for (int64_t i = 1; i < count; ++i) cuts.push_back(step * i);
  return cut_at(x, dim, cuts);
}

Term divide_up(const Term& a, const Term& b) { return floor_divide(a + (b - 1), b); }

/// An export fixes the number of results even where the sizes that decide it are dynamic.
int64_t piece_count(const Site& at, const Term& count) {
  return count.known_integer() || !at.declared_count() ? count.integer() : *at.declared_count();
}

Term split(const Site& at) {
  const Term count = divide_up(at[0].size(at[2].integer()), at[1]);
  return cut_every(at[0], at[2], at[1], unrolled(piece_count(at, count)));
}

Term split_with_sizes(const Site& at) {
  List cuts = at[1].items();
  if (!cuts.empty()) cuts.pop_back();
  for (size_t i = 1; i < cuts.size(); ++i) cuts[i] = cuts[i - 1] + cuts[i];
  return cut_at(at[0], at[2], cuts);
}

Term chunk(const Site& at) {
  const Term size = at[0].size(at[2].integer());
  const Term step = divide_up(size, at[1]);
  const int64_t count = size.known_integer().value_or(0) > 0
                            ? divide_up(size, step).integer()
                            : at.declared_count().value_or(at[1].integer());
  return cut_every(at[0], at[2], step, unrolled(count));
}

Term split_into_sections(const Site& at) {
  const Term size = at[0].size(at[2].integer());
  const int64_t count = unrolled(at[1].integer());
  List cuts;
  Term cut = 0;
  for (int64_t i = 1; i < count; ++i) {
    cut = cut + floor_divide(size + (count - i), count);  // The first sections take what is left.
    cuts.push_back(cut);
  }
  return cut_at(at[0], at[2], cuts);
}

Term split_along(const Site& at, int64_t dim) {
  return at[0].op(at[1].is_list() ? "tensor_split.indices" : "tensor_split.sections", {at[1], dim});
}

Term unbind(const Site& at) {
  List pieces;
  const int64_t count = unrolled(piece_count(at, at[0].size(at[1].integer())));
  for (int64_t i = 0; i < count; ++i) pieces.push_back(at[0].op("select.int", {at[1], i}));
  return pieces;
}

Term cat(const Site& at) {
  const List all = at[0].items();
  require(!all.empty(), "it joins no tensors");
  const DType dtype = common_dtype(all);
  List parts;
  for (const Term& part : all) {
    // An empty vector may stand beside tensors of any rank.
    if (!equals(part.size(part.rank() == 1 ? 0 : at[1].integer()), 0))
      parts.push_back(part.to(dtype));
  }
  if (parts.empty()) return std::ranges::max(all, {}, &Term::rank).to(dtype);
  if (parts.size() == 1) return parts[0];
  return at.emit("cat", {Term(parts), parts[0].wrap(at[1].integer())});
}

template <class Change>
Term cat_changed(const Site& at, int64_t dim, Change change) {
  List parts = at[0].items();
  for (Term& part : parts) part = change(part);
  return concatenate(at, parts, dim);
}

Term stack(const Site& at) {
  const int64_t dim = at[1].integer();
  return cat_changed(at, dim, [&](const Term& x) { return x.unsqueeze(dim); });
}

Term hstack(const Site& at) {
  const int64_t dim = item_of(at[0].items(), 0).rank() > 1 ? 1 : 0;
  return cat_changed(at, dim, [](const Term& x) { return with_rank(x, 1); });
}

Term vstack(const Site& at) {
  return cat_changed(at, 0, [](const Term& x) { return with_rank(x, 2); });
}

Term dstack(const Site& at) {
  return cat_changed(at, 2, [](const Term& x) { return x.op("atleast_3d"); });
}

Term column_stack(const Site& at) {
  return cat_changed(at, 1, [](const Term& x) { return x.rank() < 2 ? x.reshape({-1, 1}) : x; });
}

Term cartesian_product(const Site& at) {
  if (at[0].items().size() == 1) return at[0].items()[0];
  const Term grids = at.call("meshgrid", {at[0]});
  return at.call("stack", {grids, -1}).reshape({-1, std::ssize(grids.items())});
}

/// Each tensor from `dim` on, in rows of equal chunks, side by side.
Term chunk_cat(const Site& at) {
  const int64_t dim = item_of(at[0].items(), 0).wrap(at[1].integer());
  return cat_changed(at, dim + 1, [&](const Term& x) {
    const Term length = x.size(dim);
    return reshape_from(pad_dimension(x, dim, 0, divide_up(length, at[2]) * at[2] - length), dim,
                        {at[2], -1});
  });
}

Term combinations(const Site& at) {
  const int64_t count = at[0].size(0).integer();
  const int64_t length = unrolled(at[1].integer());
  if (length == 0) return at.full({0}, 0, at[0].dtype());
  std::vector<int64_t> all;
  Axes chosen;
  const std::function<void(int64_t)> extend = [&](int64_t first) {
    if (std::ssize(chosen) == length) {
      all.insert(all.end(), chosen.begin(), chosen.end());
      unrolled(std::ssize(all));
      return;
    }
    const int64_t still_needed = at[2].flag() ? 1 : length - std::ssize(chosen);
    for (int64_t next = first; next + still_needed <= count; ++next) {
      chosen.push_back(next);
      extend(at[2].flag() ? next : next + 1);
      chosen.pop_back();
    }
  };
  require(length <= 64, "it takes {} at a time, but the limit is 64", length);
  extend(0);
  const Tensor table = Tensor::zeros(DType::Int64, {std::ssize(all) / length, length});
  std::ranges::copy(all, reinterpret_cast<int64_t*>(table.data));
  return pick(at[0], 0, at.constant(table));
}

Term block_diag(const Site& at) {
  Term after = 0;
  for (const Term& block : at[0].items()) after = after + block.size(-1);
  Term before = 0;
  return cat_changed(at, 0, [&](const Term& block) {
    after = after - block.size(-1);
    Term row = with_rank(block, 2).op("constant_pad_nd", {Term(List{before, after})});
    before = before + block.size(-1);
    return row;
  });
}

Term tile(const Site& at) {
  List repeats = at[1].items();
  while (std::ssize(repeats) < at[0].rank()) repeats.insert(repeats.begin(), Term(1));
  return at[0].op("repeat", {Term(repeats)});
}

Term repeat_each(const Site& at) {
  const Term x = at[2].is_none() ? flattened(at[0]) : at[0];
  const int64_t dim = x.wrap(or_else(at[2], 0).integer());
  if (at[1].is_tensor()) {
    const Term repeats = at[1].expand({x.size(dim)});
    return x.op("index_select", {dim, repeats.op("repeat_interleave.Tensor", {at[3]})});
  }
  const Term spaced = x.unsqueeze(dim + 1);
  return spaced.expand(with_size(spaced, dim + 1, at[1]))
      .reshape(with_size(x, dim, x.size(dim) * at[1]));
}

Term roll(const Site& at) {
  if (!at[2].items().empty()) return at.emit("roll", {at[0], at[1].items(), at[2].items()});
  return at.emit("roll", {flattened(at[0]), at[1].items(), List{0}}).reshape(at[0].sizes());
}

Term flip(const Term& x, const Axes& dims) { return x.op("flip", {Term(dims)}); }

Term rot90(const Site& at) {
  const Axes dims = at[2].integers();
  const int64_t turns = at[1].integer() & 3;
  if (turns == 0) return at[0];
  if (turns == 2) return flip(at[0], dims);
  return flip(at[0], {item_of(dims, turns == 1 ? 1 : 0)})
      .transpose(item_of(dims, 0), item_of(dims, 1));
}

/// For each element of a matrix, how far it lies above the main diagonal.
Term diagonal_offsets(const Site& at, const Term& rows, const Term& columns) {
  return positions(at, columns, 0) - positions(at, rows, 1);
}

Term triu(const Site& at) {
  const Term offsets = diagonal_offsets(at, at[0].size(-2), at[0].size(-1));
  return choose(offsets.op("ge.Scalar", {at[1]}), at[0], false);
}

/// `base`, whose last dimensions are rows and columns, with `values` on one diagonal.
Term with_diagonal(const Site& at, const Term& base, const Term& values, int64_t offset) {
  const Term steps = at.arange(values.size(-1));
  List indices(base.rank() - 2);
  indices.push_back(steps + std::max<int64_t>(-offset, 0));
  indices.push_back(steps + std::max<int64_t>(offset, 0));
  return base.op("index_put", {Term(indices), values});
}

Term diag_embed(const Site& at) {
  const int64_t offset = at[1].integer();
  const Term side = at[0].size(-1) + std::abs(offset);
  List sizes = with_size(at[0], -1, side);
  sizes.push_back(side);
  return with_diagonal(at, at.full(sizes, 0, at[0].dtype()), at[0], offset)
      .op("movedim.intlist", {List{-2, -1}, List{at[2], at[3]}});
}

Term diagonal_scatter(const Site& at) {
  const Term dims = List{at[3], at[4]};
  const Term last = List{-2, -1};
  return with_diagonal(at, at[0].op("movedim.intlist", {dims, last}), at[1], at[2].integer())
      .op("movedim.intlist", {last, dims});
}

}  // namespace

void add_piece_rules(Rules& rules) {
  const auto vsplit = bind_back(split_along, 0);
  const auto hsplit = [](const Site& at) { return split_along(at, at[0].rank() > 1 ? 1 : 0); };
  const auto dsplit = bind_back(split_along, 2);
  rules.add({
      {"split.Tensor unsafe_split.Tensor split_copy.Tensor", "self, split_size, dim=0", split},
      {"split.sizes", "self, split_size, dim=0", split_with_sizes},
      {"split_with_sizes unsafe_split_with_sizes split_with_sizes_copy", "self, split_sizes, dim=0",
       split_with_sizes},
      {"chunk unsafe_chunk", "self, chunks, dim=0", chunk},
      {"tensor_split.sections", "self, sections, dim=0", split_into_sections},
      {"tensor_split.indices", "self, indices, dim=0",
       [](const Site& at) { return cut_at(at[0], at[2], at[1].items()); }},
      {"vsplit.int", "self, sections", vsplit},
      {"vsplit.array", "self, indices", vsplit},
      {"hsplit.int", "self, sections", hsplit},
      {"hsplit.array", "self, indices", hsplit},
      {"dsplit.int", "self, sections", dsplit},
      {"dsplit.array", "self, indices", dsplit},
      {"unbind.int unbind_copy.int", "self, dim=0", unbind},

      {"cat concat concatenate", "tensors, dim=0", cat},
      {"stack", "tensors, dim=0", stack},
      {"hstack", "tensors", hstack},
      {"vstack row_stack", "tensors", vstack},
      {"dstack", "tensors", dstack},
      {"column_stack", "tensors", column_stack},
      {"cartesian_prod", "tensors", cartesian_product},
      {"_chunk_cat", "tensors, dim, num_chunks", chunk_cat},
      {"combinations", "self, r=2, with_replacement=False", combinations},
      {"block_diag", "tensors", block_diag},

      {"tile", "self, dims", tile},
      {"repeat_interleave.self_int repeat_interleave.self_Tensor",
       "self, repeats, dim=None, output_size=None", repeat_each},
      {"roll", "self, shifts, dims=[]", roll},
      {"fliplr", "self", [](const Site& at) { return flip(at[0], {1}); }},
      {"flipud", "self", [](const Site& at) { return flip(at[0], {0}); }},
      {"rot90", "self, k=1, dims=[0,1]", rot90},

      {"triu", "self, diagonal=0", triu},
      {"diag", "self, diagonal=0",
       [](const Site& at) {
         return at[0].op(at[0].rank() == 1 ? "diag_embed" : "diagonal", {at[1]});
       }},
      {"diagflat", "self, offset=0",
       [](const Site& at) { return flattened(at[0]).op("diag_embed", {at[1]}); }},
      {"diag_embed", "self, offset=0, dim1=-2, dim2=-1", diag_embed},
      {"diagonal_scatter", "self, src, offset=0, dim1=0, dim2=1", diagonal_scatter},
  });
}

}  // namespace etlens::compiler::decompositions
