#include <etlens/analysis/join/event_alignment.h>
#include <etlens/core/text.h>
#include <etlens/trace/labels.h>
#include <etlens/views/inspection_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/value_view.h>

namespace etlens {
namespace {

std::optional<Distribution> timing_of(const MergedEvent& event) {
  return event.durations.empty() ? std::nullopt : std::optional(distribution_of(event.durations));
}

std::optional<int32_t> instruction_of(const MergedEvent& event) {
  return event.site.in_instruction() ? std::optional(event.site.instruction) : std::nullopt;
}

std::string hexadecimal(std::string_view bytes) {
  return join(bytes, "", [](char byte) { return format("{:02x}", static_cast<uint8_t>(byte)); });
}

std::string block_title(const InspectedBlock& block) {
  const std::string method = block.method.empty() ? "" : format(" of {}", block.method);
  return printable(format("{}{}, {}", block.name, method, counted(block.runs.size(), "run")));
}

void write_event(JsonWriter& json, const InspectedEvent& inspected, TimeUnit unit) {
  const MergedEvent& event = inspected.merged;
  const Attribution& attribution = inspected.attribution;
  json.field("name", event.name);
  json.field("instruction", instruction_of(event));
  json.field("unit", event.own_unit.empty() ? name_of(unit) : event.own_unit);
  json.field("raw", event.durations);
  write_distribution_fields(json, timing_of(event));
  json.array("op_types", attribution.nodes, [&](const Node* node) { json.value(node->op_type); });
  json.field("debug_handles", attribution.handles);
  json.field("is_delegated_op", event.site.in_delegate());
  json.text_or_null("delegate_backend_name", attribution.backend);
  if (event.site.delegate_number != -1) {
    json.field("delegate_debug_identifier", event.site.delegate_number);
  } else {
    json.text_or_null("delegate_debug_identifier", event.site.in_delegate() ? event.name : "");
  }
  if (event.site.in_delegate()) {
    json.array("delegate_debug_metadata", event.metadata,
               [&](std::string_view bytes) { json.value(hexadecimal(bytes)); });
  }
  json.text_or_null("op", attribution.op);
  json.text_or_null("node", attribution.node != nullptr ? attribution.node->name : "");
  json.field("module", attribution.module);
  json.text_or_null("source", attribution.source.location());
  json.text_or_null("source_text", attribution.source.text);
  if (attribution.mapping) json.field("mapping", name_of(*attribution.mapping));
  if (inspected.fate) json.field("tuning", describe(*inspected.fate));
  json.objects("values", inspected.values,
               [&](const Value& value) { write_value_fields(json, value); });
}

void write_output(JsonWriter& json, const InspectedOutput& output) {
  write_value_fields(json, output.value);
  if (!output.reference) return json.field("reference", std::nullopt);
  json.key("reference").object([&] {
    write_value_fields(json, *output.reference);
    if (!output.deviation) return;
    json.field("max_abs_error", output.deviation->max_abs_error);
    json.field("mse", output.deviation->mse);
    json.field("snr", output.deviation->snr_db);
    json.field("cosine_similarity", output.deviation->cosine);
  });
}

void write_block(JsonWriter& json, const InspectedBlock& block, TimeUnit unit) {
  json.field("name", block.name);
  json.text_or_null("method", block.method);
  json.text_or_null("shapes", block.shapes);
  json.field("runs", block.runs.size());
  json.field("bundled_input_index", block.bundled_input_index >= 0
                                        ? std::optional(block.bundled_input_index)
                                        : std::nullopt);
  json.objects("events", block.events,
               [&](const InspectedEvent& event) { write_event(json, event, unit); });
  json.field("truncated", block.is_truncated);
  json.objects("inputs", block.inputs,
               [&](const Value& value) { write_value_fields(json, value); });
  json.objects("outputs", block.outputs,
               [&](const InspectedOutput& output) { write_output(json, output); });
  json.objects("allocations", block.allocations, [&](const AllocatorUse& use) {
    json.field("allocator", use.allocator);
    json.field("count", use.count);
    json.field("bytes", use.bytes);
  });
}

}  // namespace

void write_profile_fields(JsonWriter& json, const Profile& profile, const ProfileView& view) {
  json.field("name", profile.name);
  json.text_or_null("shapes", profile.shapes);
  json.field("calls", profile.calls);
  json.key("total").object([&] { write_distribution_fields(json, profile.total); });
  json.field("unexplained",
             profile.unexplained ? std::optional(profile.unexplained->time.avg) : std::nullopt);
  const auto rows = std::span(profile.rows).first(view.rows_shown(profile));
  json.objects("rows", rows, [&](const ProfileRow& row) {
    json.field("name", row.name);
    json.field("instruction", row.instruction);
    json.field("module", row.module);
    json.text_or_null("source", row.source);
    json.field("count", row.count);
    json.field("share", row.share);
    write_distribution_fields(json, row.time);
  });
}

void write_maker_fields(JsonWriter& json, const Labels& labels) {
  for (const std::string_view key : {kRuntimeLabel, kDeviceLabel})
    json.text_or_null(key, label_of(labels, key));
}

std::string inspection_json(const Inspection& inspection, const ProfileView& view) {
  return json_document([&](JsonWriter& json) {
    json.field("unit", name_of(inspection.unit));
    write_maker_fields(json, inspection.labels);
    json.key("labels").object([&] {
      for (const auto& entry : inspection.labels) json.field(entry.first, entry.second);
    });
    json.field("warnings", inspection.warnings);
    json.field("notes", inspection.notes);
    json.objects("blocks", inspection.blocks,
                 [&](const InspectedBlock& block) { write_block(json, block, inspection.unit); });
    json.objects("profiles", profiles_of(inspection, view.options),
                 [&](const Profile& profile) { write_profile_fields(json, profile, view); });
  });
}

std::string events_text(const Inspection& inspection, const Terminal& terminal) {
  using enum Column::Kind;
  return join(inspection.blocks, "\n", [&](const InspectedBlock& block) {
    const auto timed = [&](std::string_view name) {
      return Column{format("{} {}", name, name_of(inspection.unit)), Number};
    };
    Table table{{{"#", Number},
                 {"event"},
                 timed("p50"),
                 timed("p90"),
                 {"node"},
                 {"module", Path},
                 {"values"}}};
    for (const InspectedEvent& event : block.events) {
      const auto timing = timing_of(event.merged);
      const Node* node = event.attribution.node;
      const auto figure = [&](double number) {
        const std::string_view unit = event.merged.own_unit;
        return unit.empty() ? short_number(number) : format("{} {}", short_number(number), unit);
      };
      table.add({exact_or_blank(instruction_of(event.merged)), event.merged.name,
                 timing ? figure(timing->p50) : "", timing ? figure(timing->p90) : "",
                 node != nullptr ? node->name : "", event.attribution.module.value_or(""),
                 join(event.values, "; ", value_summary)});
    }
    std::string text = terminal.bold(block_title(block)) + "\n" + to_text(table, terminal);
    for (const AllocatorUse& use : block.allocations) {
      text += format("{}: {} in {}\n", printable(use.allocator), byte_size(use.bytes),
                     counted(use.count, "allocation"));
    }
    return text;
  });
}

Table events_table(const Inspection& inspection) {
  using enum Column::Kind;
  Table table{{{"", Number}, {"event_block_name"}, {"event_name"}}};
  for (const char* name : {"p10", "p50", "p90", "avg", "min", "max"}) {
    table.columns.push_back({format("{} ({})", name, name_of(inspection.unit)), Number});
  }
  table.columns.insert(table.columns.end(), {{"op_types"},
                                             {"is_delegated_op"},
                                             {"delegate_backend_name"},
                                             {"instruction", Number},
                                             {"node"},
                                             {"module"},
                                             {"source"}});
  for (const InspectedBlock& block : inspection.blocks) {
    const Site* kernel_site = nullptr;
    for (const auto& [event, attribution, values, fate] : block.events) {
      // A prim op has only its wrapper; any other operator's wrapper repeats the row before it.
      if (event.name.starts_with(event_names::kKernelPrefix)) kernel_site = &event.site;
      if (event.name == event_names::kOperatorCall && kernel_site != nullptr &&
          *kernel_site == event.site) {
        continue;
      }
      std::vector<std::string> cells = {std::to_string(table.rows.size()), block.name, event.name};
      const Distribution time = distribution_of(event.durations);
      for (const double number : {time.p10, time.p50, time.p90, time.avg, time.min, time.max}) {
        // The titles name one unit for all rows.
        cells.push_back(event.durations.empty() || !event.own_unit.empty() ? ""
                                                                           : exact_number(number));
      }
      const auto quoted_op = [](const Node* node) { return format("'{}'", node->op_type); };
      cells.insert(cells.end(), {format("[{}]", join(attribution.nodes, ", ", quoted_op)),
                                 event.site.in_delegate() ? "True" : "False", attribution.backend,
                                 exact_or_blank(instruction_of(event)),
                                 attribution.node != nullptr ? attribution.node->name : "",
                                 attribution.module.value_or(""), attribution.source.location()});
      table.add(std::move(cells));
    }
  }
  return table;
}

std::string outputs_text(const Inspection& inspection, const Terminal& terminal) {
  using enum Column::Kind;
  std::string text;
  for (const InspectedBlock& block : inspection.blocks) {
    if (block.outputs.empty()) continue;
    Table table{{{"output", Number},
                 {"value"},
                 {"reference"},
                 {"max error", Number},
                 {"MSE", Number},
                 {"SNR dB", Number},
                 {"cosine", Number}}};
    for (const InspectedOutput& output : block.outputs) {
      std::vector<std::string> cells = {std::to_string(table.rows.size()),
                                        value_summary(output.value),
                                        output.reference ? describe(*output.reference) : "none"};
      if (const auto& off = output.deviation) {
        for (const double number : {off->max_abs_error, off->mse, off->snr_db, off->cosine}) {
          cells.push_back(format("{:.6g}", number));
        }
      }
      table.add(std::move(cells));
    }
    text += format("\n{}\n{}", terminal.bold("Outputs: " + block_title(block)),
                   to_text(table, terminal));
  }
  return text.empty() ? "\nThe trace logs no outputs.\n" : text;
}

}  // namespace etlens
