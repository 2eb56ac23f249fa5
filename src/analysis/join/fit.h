// Whether instructions belong to a method. Nothing in the files says so: a trace does not even
// hold the method's name.
#pragma once

#include <string>

#include <etlens/analysis/join/method_graph.h>

namespace etlens {

struct Fit {
  /// Passes that run after a record is taken may change a few operators, so a few differences in
  /// names are borne. A difference in structure or in shapes is not.
  size_t checked = 0;
  size_t differing = 0;
  bool is_structure_different = false;
  std::string difference;  // The most telling one, as a clause.

  bool holds() const { return !is_structure_different && differing * 4 <= checked; }
  bool is_better_than(const Fit& other) const {
    return holds() != other.holds() ? holds() : differing < other.differing;
  }
};

Fit fit_to_program(const Outline& traced, const Method& method);
Fit fit_to_graph(const Outline& outline, const MethodGraph& graph);

/// As for its outline, but it also looks at the layers inside delegate calls.
Fit fit_to_graph(const Method& method, const MethodGraph& graph);

}  // namespace etlens
