#include <etlens/core/suggestion.h>
#include <etlens/quantizer/schemes.h>

namespace etlens::quantizer {
namespace {

bool is_called(const Layer& layer, std::string_view name) {
  return layer.name == name || is_within_module(layer.module, name);
}

// The values on which the input of some layer depends.
std::set<Place> values_before_layers(const ir::Module& module, std::span<const Layer> layers) {
  std::set<Place> found;
  std::vector<Place> pending;
  const auto add_operands = [&](Place result) {
    const ir::Op* op = module.methods[result.method][result.id].producer;
    if (op == nullptr) return;
    op->for_each_operand([&](ir::Id id) {
      if (found.insert({result.method, id}).second) pending.push_back({result.method, id});
    });
  };
  for (const Layer& layer : layers) {
    if (layer.is_product()) std::ranges::for_each(layer.calls, add_operands);
  }
  while (!pending.empty()) {
    const Place next = pending.back();
    pending.pop_back();
    add_operands(next);
  }
  return found;
}

// A small last layer is as fast with a float result, which is neither clipped nor full of ties.
void spare_heads(const ir::Module& module, std::span<const Layer> layers, Plan& plan) {
  constexpr double kLargestShare = 0.02;
  double multiplies = 0;
  for (const Layer& layer : layers) multiplies += layer.multiplies;
  const std::set<Place> inner = values_before_layers(module, layers);
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (plan[i] == Scheme::Int8 && layer.schemes.contains(Scheme::Int8Dynamic) &&
        !inner.contains(layer.calls[0]) && layer.multiplies <= kLargestShare * multiplies) {
      plan[i] = Scheme::Int8Dynamic;
    }
  }
}

// A convolution has one dynamic range for a whole signal, which is far coarser than one for each
// token. That is not worth it in the front end of a model that is mostly linear layers.
void spare_front_ends(std::span<const Layer> layers, Plan& plan) {
  constexpr double kLargestShare = 0.25;
  const auto filters_signal = [](const Layer& layer) {
    return layer.kind == Layer::Kind::Convolution && layer.weight.rank() == 3;
  };
  double excess = 0;
  for (const Layer& layer : layers)
    excess += layer.multiplies * ((filters_signal(layer) ? 1 : 0) - kLargestShare);
  for (size_t i = 0; i < layers.size() && excess <= 0; ++i) {
    if (plan[i] == Scheme::Int8Dynamic && filters_signal(layers[i]))
      plan[i] = layers[i].nearest_scheme(Scheme::Float16);
  }
}

// At 4 bits a language model loses most for each byte in its head, whose errors are those of the
// logits, and in its smallest layers, such as those for the keys and values of grouped heads.
void spare_language_layers(std::span<const Layer> layers, Plan& plan) {
  const auto is_head = [&](const Layer& layer) {
    return layer.kind == Layer::Kind::Linear && layer.weight.sizes[0] > layer.weight.sizes[1] &&
           std::ranges::any_of(layers, [&](const Layer& other) {
             return other.kind == Layer::Kind::Table && other.weight.sizes == layer.weight.sizes;
           });
  };
  if (std::ranges::none_of(layers, is_head)) return;
  int64_t weights = 0;
  int64_t count = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (plan[i] != Scheme::Int4 || is_head(layers[i])) continue;
    weights += layers[i].weight.numel();
    ++count;
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool is_small = 4 * layers[i].weight.numel() * count < weights;
    if (plan[i] == Scheme::Int4 && (is_small || is_head(layers[i])))
      plan[i] = layers[i].nearest_scheme(Scheme::Int8Dynamic);
  }
}

// A linear layer is as fast with dynamic ranges, and more exact.
std::vector<Scheme> choices_for(const Layer& layer) {
  std::vector<Scheme> choices;
  for (const Scheme scheme :
       {Scheme::Int4, Scheme::Int8, Scheme::Int8Dynamic, Scheme::Float16, Scheme::Float}) {
    const bool is_needless = scheme == Scheme::Int8 && layer.kind == Layer::Kind::Linear;
    if (layer.schemes.contains(scheme) && !is_needless) choices.push_back(scheme);
  }
  return choices;
}

void require_known_names(std::span<const Layer> layers, const Options& options) {
  const std::vector<std::string> names = names_in(layers);
  const auto remedy = [&](std::string_view given) {
    return did_you_mean(given, names) + "--save-recipe lists the layers";
  };
  for (const std::string& name : options.keep_float) {
    if (std::ranges::none_of(layers, [&](const Layer& layer) { return is_called(layer, name); })) {
      throw Error(format("--keep-float {} names no layer, and no module that has one", name),
                  remedy(name));
    }
  }
  for (const auto& entry : options.recipe.layers) {
    if (std::ranges::count(names, entry.first) == 0) {
      throw Error(format("the model has no layer called {}", entry.first), remedy(entry.first),
                  options.recipe.file_name);
    }
  }
}

Scheme listed_scheme(const Layer& layer, Scheme scheme, const Recipe& recipe) {
  if (layer.schemes.contains(scheme)) return scheme;
  if (layer.kind == Layer::Kind::Table && scheme == Scheme::Int8Dynamic)
    return listed_scheme(layer, Scheme::Int8, recipe);
  throw Error(format("the layer {} cannot be {}", layer.name, name_of(scheme)),
              "Give it one of: " +
                  join(layer.schemes, ", ", [](Scheme each) { return std::string(name_of(each)); }),
              recipe.file_name);
}

}  // namespace

Plan default_plan(const ir::Module& module, std::span<const Layer> layers,
                  std::optional<Scheme> scheme) {
  Plan plan;
  for (const Layer& layer : layers) {
    Scheme wanted =
        scheme.value_or(layer.kind == Layer::Kind::Linear || layer.kind == Layer::Kind::Operand
                            ? Scheme::Int8Dynamic
                            : Scheme::Int8);
    // Nothing can make up for the errors in a table, and at 4 bits they would outweigh all others.
    if (layer.kind == Layer::Kind::Table && wanted == Scheme::Int4) wanted = Scheme::Int8;
    plan.push_back(layer.nearest_scheme(wanted));
  }
  spare_heads(module, layers, plan);
  spare_front_ends(layers, plan);
  spare_language_layers(layers, plan);
  return plan;
}

std::vector<std::vector<Scheme>> allowed_schemes(const ir::Module& module,
                                                 std::span<const Layer> layers,
                                                 const Options& options) {
  require_known_names(layers, options);
  const Recipe& recipe = options.recipe;
  const Plan defaults = default_plan(module, layers, recipe.scheme);
  std::vector<std::vector<Scheme>> all;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    const auto listed = recipe.layers.find(layer.name);
    if (std::ranges::any_of(options.keep_float,
                            [&](const std::string& name) { return is_called(layer, name); })) {
      all.push_back({Scheme::Float});
    } else if (listed != recipe.layers.end()) {
      all.push_back({listed_scheme(layer, listed->second, recipe)});
    } else {
      all.push_back(recipe.scheme ? std::vector{defaults[i]} : choices_for(layer));
    }
  }
  return all;
}

}  // namespace etlens::quantizer
