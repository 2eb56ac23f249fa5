// Tells which method of a program or a record a traced run belongs to.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <etlens/analysis/join/fit.h>

namespace etlens {

struct FoundMethod {
  std::string name;                          // Empty when no method fits.
  const Method* compiled = nullptr;          // Null without a program.
  std::shared_ptr<const MethodGraph> graph;  // Null without a record that fits.
  Fit program_fit;                           // Of the best candidate, even if it does not hold.
  Fit record_fit;
  std::vector<std::string> equally_likely;  // Other methods that fit as well.
};

/// Either source may be null. Both must outlive the finder and what it finds.
class MethodFinder {
 public:
  MethodFinder(const Program* program, const Record* record) : program_(program), record_(record) {}

  std::vector<std::string> method_names() const;

  /// Of methods that fit equally well, it takes `preferred`, or else the first.
  FoundMethod find(const Outline& traced, std::string_view preferred);

  /// The record's graph for a method of the program, or null. A graph is parsed on first use.
  std::shared_ptr<const MethodGraph> graph_of(std::string_view method);

 private:
  FoundMethod try_method(const std::string& name, const Outline& traced);

  const Program* program_;
  const Record* record_;
  std::map<std::string, std::shared_ptr<const MethodGraph>> graphs_;
};

}  // namespace etlens
