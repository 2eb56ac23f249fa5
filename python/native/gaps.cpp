// What the Inspector's numeric gaps need: results beside their references, and their distance.
#include <etlens/commands/commands.h>
#include <etlens/core/error.h>
#include <etlens/core/statistics.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

// `graph_name` is that of another of the record's graphs, which then gives the references.
Comparison compare_keeping_values(const CompareFiles& files,
                                  const commands::CompareRequest& request,
                                  const std::string& graph_name) {
  CompareSources sources = files.sources();
  std::optional<Model> other;
  if (!graph_name.empty()) {
    other = sources.subject.record->model({.name = "forward", .graph_name = graph_name});
    other->file_name = graph_name;
    sources.exported = &*other;
  }
  return compare(
      sources,
      {.method = request.method, .call = request.run, .keeps_values = true, .ranks_layers = false});
}

nb::dict paired_results(const commands::CompareRequest& request, const std::string& graph_name,
                        bool as_torch) {
  std::optional<CompareFiles> files;
  Comparison comparison;
  {
    const nb::gil_scoped_release unlocked;
    files.emplace(CompareFiles::Request{request.files, request.values, request.inputs});
    comparison = compare_keeping_values(*files, request, graph_name);
  }
  nb::list rows;
  for (const ComparedRow& row : comparison.rows) {
    if (!row.values) continue;
    rows.append(nb::make_tuple(decoded(row.where.node), row.where.debug_handle,
                               row.where.instruction, object_from(row.values->reference, as_torch),
                               object_from(row.values->actual, as_torch)));
  }
  nb::dict result;
  result["rows"] = rows;
  result["method"] = decoded(comparison.calls[comparison.call].method);
  result["verdict"] = decoded(comparison.verdict);
  result["notes"] = decoded_list(comparison.notes);
  return result;
}

nb::dict deviation_fields(nb::handle reference, nb::handle actual) {
  const std::optional<Tensor> wanted = as_tensor(value_from(reference));
  const std::optional<Tensor> found = as_tensor(value_from(actual));
  require(wanted && found, "only tensors and numbers can be compared");
  Deviation deviation;
  {
    const nb::gil_scoped_release unlocked;
    deviation = deviation_between(*wanted, *found);
  }
  nb::dict fields;
  fields["snr"] = deviation.snr_db;
  fields["mse"] = deviation.mse;
  fields["cosine_similarity"] = deviation.cosine;
  return fields;
}

}  // namespace

void bind_gaps(nb::module_& module) {
  module.def("paired_results", &paired_results, "request"_a, "graph_name"_a, "as_torch"_a);
  module.def("deviation", &deviation_fields, "reference"_a, "actual"_a);
}

}  // namespace etlens::python
