#include <etlens/analysis/compare/replay/log_cursor.h>

namespace etlens::comparing {

bool LogCursor::read_ahead() {
  while (LogEntry* entry = log_.next()) {
    if (entry->failure) failed_ = *entry;
    if (entry->instruction == LogEntry::kOutputs) outputs_ = std::move(entry->values);
    if (sites_.first_node_of(entry->instruction) == nullptr) continue;
    ahead_.push_back(std::move(*entry));
    return true;
  }
  return false;
}

InstructionRun* LogCursor::run_of(const Node& node, int32_t instruction) {
  if (sites_.first_node_of(instruction) == &node && !current_.contains(instruction)) {
    for (size_t i = 0; i < ahead_.size() || read_ahead(); ++i) {
      if (ahead_[i].instruction != instruction) continue;
      const size_t count = ahead_[i].values.size();
      current_[instruction] = {std::move(ahead_[i]), std::vector<bool>(count)};
      ahead_.erase(ahead_.begin() + static_cast<ptrdiff_t>(i));
      break;
    }
  }
  const auto found = current_.find(instruction);
  return found != current_.end() ? &found->second : nullptr;
}

void LogCursor::done_with(const Node& node) {
  const NodeSite* site = sites_.site_of(&node);
  if (site == nullptr) return;
  for (const int32_t instruction : site->instructions()) {
    if (sites_.last_node_of(instruction) == &node) current_.erase(instruction);
  }
}

bool LogCursor::enters(const Graph& body) {
  if (ahead_.empty() && !read_ahead()) return false;
  const Node* next = sites_.first_node_of(ahead_.front().instruction);
  bool is_inside = false;
  body.for_each_node([&](const Node& node, const Graph&) { is_inside |= &node == next; });
  return is_inside;
}

std::vector<Value> LogCursor::finish() {
  while (read_ahead()) ahead_.clear();
  return std::move(outputs_);
}

}  // namespace etlens::comparing
