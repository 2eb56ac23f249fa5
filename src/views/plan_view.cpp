#include <algorithm>
#include <map>

#include <etlens/core/json_writer.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/plan_view.h>

namespace etlens {
namespace {

constexpr size_t kPeakRows = 10;

double ratio_to_bound(uint64_t bytes, const ArenaPlan& plan) {
  return static_cast<double>(bytes) / static_cast<double>(std::max<uint64_t>(plan.lower_bound, 1));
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

std::string peak_text(const ArenaReport& arena, const Terminal& terminal) {
  using enum Column::Kind;
  Table table{{{"bytes", Number},
               {"share", Number},
               {"value"},
               {"from"},
               {"module", Path},
               {"source", Path}}};
  const auto share = [&](uint64_t bytes) { return percent(ratio_to_bound(bytes, arena.plan)); };
  uint64_t rest = 0;
  for (const PeakTensor& tensor : arena.tensors) {
    if (table.rows.size() == kPeakRows) {
      rest += tensor.bytes;
      continue;
    }
    table.add({with_commas(tensor.bytes), share(tensor.bytes),
               tensor.value >= 0 ? format("%{}: {}", tensor.value, tensor.type) : "", tensor.role,
               tensor.module.value_or(""), tensor.source});
  }
  if (rest > 0) {
    table.rows.push_back(
        {{with_commas(rest), share(rest), format("({} more)", arena.tensors.size() - kPeakRows)},
         true});
  }
  const int32_t at = arena.plan.peak_instruction;
  return format("\nAlive at the peak, {}:\n",
                at < 0 ? "as a call starts" : format("at instruction {}", at)) +
         to_text(table, terminal);
}

std::string arena_text(const MethodPlan& method, const ArenaReport& arena,
                       const Terminal& terminal) {
  const ArenaPlan& plan = arena.plan;
  const auto above = [&](uint64_t bytes) -> std::string {
    if (bytes == plan.lower_bound) return "at the bound";
    if (bytes < plan.lower_bound) return "too small to be sound";
    return percent(ratio_to_bound(bytes, plan) - 1) + " above the bound";
  };
  Table table{{{""}, {"", Column::Kind::Number}, {""}}};
  table.add({"  in the file", with_commas(plan.bytes_before),
             method.was_sound ? above(plan.bytes_before) : "unsound"});
  table.add({"  planned anew", with_commas(plan.bytes), above(plan.bytes)});
  table.add({"  lower bound", with_commas(plan.lower_bound)});
  return terminal.bold(printable(format("{}, arena {}, in bytes", method.name, plan.arena))) +
         "\n" + to_text(table, terminal) +
         (arena.tensors.empty() ? "" : peak_text(arena, terminal));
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
