#include <algorithm>
#include <map>

#include <etlens/core/json_writer.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/plan_view.h>

namespace etlens {
namespace {

constexpr size_t kPeakRows = 10;

double ratio_to_bound(uint64_t bytes, uint64_t bound) {
  return static_cast<double>(bytes) / static_cast<double>(std::max<uint64_t>(bound, 1));
}

// The modules that hold the peak's bytes, the largest first. Empty without a record.
std::vector<std::pair<std::string, uint64_t>> bytes_by_module(const ArenaReport& arena) {
  std::map<std::string, uint64_t> sums;
  for (const PeakTensor& tensor : arena.tensors) {
    if (tensor.module) sums[*tensor.module] += tensor.bytes;
  }
  std::vector<std::pair<std::string, uint64_t>> modules(sums.begin(), sums.end());
  std::ranges::stable_sort(modules, std::greater(), [](const auto& each) { return each.second; });
  return modules;
}

std::string peak_text(std::span<const PeakTensor> tensors, uint64_t total, std::string_view moment,
                      const Terminal& terminal) {
  using enum Column::Kind;
  Table table{{{"bytes", Number},
               {"share", Number},
               {"value"},
               {"from"},
               {"module", Path},
               {"source", Path}}};
  const auto share = [&](uint64_t bytes) { return percent(ratio_to_bound(bytes, total)); };
  uint64_t rest = 0;
  for (const PeakTensor& tensor : tensors) {
    if (table.rows.size() == kPeakRows) {
      rest += tensor.bytes;
      continue;
    }
    table.add({with_commas(tensor.bytes), share(tensor.bytes),
               tensor.value >= 0 ? format("%{}: {}", tensor.value, tensor.type) : tensor.type,
               tensor.role, tensor.module.value_or(""), tensor.source});
  }
  if (rest > 0) {
    table.rows.push_back(
        {{with_commas(rest), share(rest), format("({} more)", tensors.size() - kPeakRows)}, true});
  }
  return format("\nAlive at the peak, {}:\n", moment) + to_text(table, terminal);
}

std::string arena_text(const MethodPlan& method, const ArenaReport& arena,
                       const Terminal& terminal) {
  const ArenaPlan& plan = arena.plan;
  const auto above = [&](uint64_t bytes) -> std::string {
    if (bytes == plan.lower_bound) return "at the bound";
    if (bytes < plan.lower_bound) return "too small to be sound";
    return percent(ratio_to_bound(bytes, plan.lower_bound) - 1) + " above the bound";
  };
  Table table{{{""}, {"", Column::Kind::Number}, {""}}};
  table.add({"  in the file", with_commas(plan.bytes_before),
             method.was_sound ? above(plan.bytes_before) : "unsound"});
  table.add({"  planned anew", with_commas(plan.bytes), above(plan.bytes)});
  table.add({"  lower bound", with_commas(plan.lower_bound)});
  const int32_t at = plan.peak_instruction;
  const std::string moment = at < 0 ? "as a call starts" : format("at instruction {}", at);
  return terminal.bold(printable(format("{}, arena {}, in bytes", method.name, plan.arena))) +
         "\n" + to_text(table, terminal) +
         (arena.tensors.empty() ? ""
                                : peak_text(arena.tensors, plan.lower_bound, moment, terminal));
}

// The method must have one.
std::string workspace_text(const MethodPlan& method, const Terminal& terminal) {
  const WorkspaceReport& largest = method.workspaces.front();
  Table table{{{""}, {"", Column::Kind::Number}, {""}}};
  table.add({"  at least", with_commas(largest.bytes), "on the heap, beside the arenas"});
  if (method.workspaces.size() > 1) {
    uint64_t sum = 0;
    for (const WorkspaceReport& each : method.workspaces) sum = checked_add(sum, each.bytes);
    table.add({"  if not shared", with_commas(sum),
               format("for {}", counted(method.workspaces.size(), "call"))});
  }
  const std::string title = format("{}, {}'s workspace, in bytes", method.name, largest.backend);
  return terminal.bold(printable(title)) + "\n" + to_text(table, terminal) +
         "  Not counted: packed weights, and the tables that convolutions and pools index with.\n" +
         peak_text(largest.tensors, largest.bytes,
                   format("at node {} of instruction {}", largest.peak_layer, largest.instruction),
                   terminal);
}

void write_peak_tensor(auto& json, const PeakTensor& tensor) {
  json.field("value", tensor.value);
  json.field("bytes", tensor.bytes);
  json.text_or_null("type", tensor.type);
  json.field("from", tensor.role);
  json.field("module", tensor.module);
  json.text_or_null("source", tensor.source);
}

}  // namespace

std::string plan_text(const std::vector<MethodPlan>& methods, const Terminal& terminal) {
  std::vector<std::string> sections;
  for (const MethodPlan& method : methods) {
    for (const ArenaReport& arena : method.arenas) {
      sections.push_back(arena_text(method, arena, terminal));
    }
    if (!method.workspaces.empty()) sections.push_back(workspace_text(method, terminal));
  }
  return sections.empty() ? "It plans no memory.\n" : join(sections, "\n");
}

std::string plan_json(const std::vector<MethodPlan>& methods) {
  return json_document([&](JsonWriter& json) {
    json.objects("methods", methods, [&](const MethodPlan& method) {
      json.field("name", method.name);
      json.field("was_sound", method.was_sound);
      json.field("arena_bytes_before", method.total(&ArenaPlan::bytes_before));
      json.field("arena_bytes", method.total(&ArenaPlan::bytes));
      json.field("lower_bound_bytes", method.total(&ArenaPlan::lower_bound));
      json.field("workspace_bytes", method.workspaces.empty() ? 0 : method.workspaces[0].bytes);
      json.objects("workspaces", method.workspaces, [&](const WorkspaceReport& workspace) {
        json.field("instruction", workspace.instruction);
        json.field("bytes", workspace.bytes);
        json.field("peak_node", workspace.peak_layer);
        json.objects("peak_tensors", workspace.tensors,
                     [&](const PeakTensor& tensor) { write_peak_tensor(json, tensor); });
      });
      json.objects("arenas", method.arenas, [&](const ArenaReport& arena) {
        json.field("memory_id", arena.plan.arena);
        json.field("bytes_before", arena.plan.bytes_before);
        json.field("bytes", arena.plan.bytes);
        json.field("lower_bound_bytes", arena.plan.lower_bound);
        json.field("peak_instruction", arena.plan.peak_instruction);
        json.objects("peak_tensors", arena.tensors,
                     [&](const PeakTensor& tensor) { write_peak_tensor(json, tensor); });
        json.objects("peak_modules", bytes_by_module(arena), [&](const auto& module) {
          json.field("module", module.first);
          json.field("bytes", module.second);
        });
      });
    });
  });
}

Table plan_table(const std::vector<MethodPlan>& methods) {
  RowWriter rows({"method", "memory_id", "value", "bytes", "type", "from", "module", "source"});
  for (const MethodPlan& method : methods) {
    for (const ArenaReport& arena : method.arenas) {
      for (const PeakTensor& tensor : arena.tensors) {
        write_peak_tensor(rows.new_row(), tensor);
        rows.field("method", method.name);
        rows.field("memory_id", arena.plan.arena);
      }
    }
  }
  return rows.table;
}

}  // namespace etlens
