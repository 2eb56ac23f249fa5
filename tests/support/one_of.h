#pragma once

#include <initializer_list>

namespace etlens {

/// Picks by remainder, since the standard's distributions differ from one library to the next.
template <class T, class Engine>
T one_of(Engine& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

}  // namespace etlens
