#include <algorithm>
#include <set>

#include <etlens/analysis/size/size_summary.h>
#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/core/suggestion.h>

namespace etlens {
namespace {

std::string size_row_name(const SizePart& part, const SizeOptions& options) {
  if (!options.method.empty() && !part.method.empty() && part.method != options.method) {
    return "(other methods)";
  }
  if (options.by == "kind") return part.kind;
  if (options.by == "method") return part.method.empty() ? "(shared)" : part.method;
  if (options.by == "module" && part.module) return part.module->empty() ? "(model)" : *part.module;
  if (options.by == "tensor" && !part.tensor.empty()) return part.tensor;
  return format("({})", part.kind);
}

std::vector<SizeRow> size_rows(const Sizes& sizes, const SizeOptions& options) {
  std::map<std::string, uint64_t> totals;
  for (const SizePart& part : sizes.parts) totals[size_row_name(part, options)] += part.bytes;
  std::vector<SizeRow> rows;
  rows.reserve(totals.size());
  for (const auto& [name, bytes] : totals) rows.push_back({name, bytes});
  std::ranges::stable_sort(rows, std::greater(), &SizeRow::bytes);
  if (options.top > 0 && rows.size() - 1 > options.top) {
    SizeRow rest{format("({})", counted(rows.size() - options.top, "other"))};
    for (size_t i = options.top; i < rows.size(); ++i) rest.bytes += rows[i].bytes;
    rows.resize(options.top);
    rows.push_back(std::move(rest));
  }
  return rows;
}

void require_sized_method(const Sizes& sizes, const std::string& method, const File& file) {
  std::set<std::string> methods;
  for (const SizePart& part : sizes.parts) {
    if (!part.method.empty()) methods.insert(part.method);
  }
  if (method.empty() || methods.contains(method)) return;
  if (methods.empty()) throw Error("it has no methods", "Pass its program too", file.name);
  throw no_such_method(method, std::vector(methods.begin(), methods.end()), file.name);
}

}  // namespace

SizeSummary summarize_sizes(const std::vector<FileSource>& sources, const SizeOptions& options) {
  const std::vector<std::string> groupings = {"kind", "module", "tensor", "method"};
  if (std::ranges::find(groupings, options.by) == groupings.end()) {
    throw Error(format("sizes cannot be grouped by '{}'", options.by),
                did_you_mean(options.by, groupings) + "Choose kind, module, tensor or method");
  }
  const InputFiles files = program_files(sources);
  std::vector<InputFile> chosen;
  if (const File* program = files.preferred({FileKind::Program, FileKind::Bundle})) {
    chosen.push_back({*program, kind_of(*program)});
  }
  for (const InputFile& input : files.all()) {
    if (input.kind == FileKind::Weights) chosen.push_back(input);
  }
  if (chosen.empty()) files.fail_for_lack_of(FileKind::Program);
  const std::optional<Record> record = files.record();
  SizeSummary summary{sizes_of(chosen, pointer_to(record)), options.by, record.has_value()};
  require_sized_method(summary.sizes, options.method, chosen.front().file);
  summary.rows = size_rows(summary.sizes, options);
  return summary;
}

}  // namespace etlens
