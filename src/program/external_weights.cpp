#include <etlens/core/error.h>
#include <etlens/program/external_weights.h>

namespace etlens {

void require_fitting_entry(const TensorSpec& tensor, const NamedData::Entry& entry,
                           std::string_view holder) {
  const auto refuse = [&](const std::string& here, const std::string& there) {
    throw Error(format("the weight {} {} here, but {} in {}", tensor.name, here, there, holder),
                kPassTheWeights);
  };
  const auto& layout = entry.layout;
  if (layout && (layout->dtype != tensor.dtype || layout->sizes != tensor.sizes)) {
    refuse("is " + type_string(tensor.dtype, tensor.sizes),
           type_string(layout->dtype, layout->sizes));
  }
  if (layout && layout->dim_order != tensor.dim_order) {
    refuse("has the dim order " + to_string(tensor.dim_order), to_string(layout->dim_order));
  }
  if (entry.bytes.size() < tensor.nbytes()) {
    refuse("takes " + counted(tensor.nbytes(), "byte"), counted(entry.bytes.size(), "byte"));
  }
}

void require_fitting_weights(const Program& program, const NamedData& weights,
                             std::string_view holder) {
  in_file(program.file_name, "Give only the .ptd files that were exported with it", [&] {
    for (const auto& entry : weights.entries) {
      require(!program.named_data.entries.contains(entry.first),
              "the key {} is in more than one of the files", entry.first);
    }
    for (const Method& method : program.methods) {
      for (const ValueSpec& value : method.values) {
        const auto* tensor = std::get_if<TensorSpec>(&value);
        if (tensor == nullptr || !tensor->is_external) continue;
        const auto entry = weights.entries.find(tensor->name);
        if (entry != weights.entries.end()) require_fitting_entry(*tensor, entry->second, holder);
      }
    }
  });
}

}  // namespace etlens
