#include <etlens/compiler/functionalize/aliases.h>

namespace etlens::compiler::functional {

Aliases::Alias& Aliases::alias_of(const std::string& name) {
  Alias*& alias = by_name_[name];
  if (alias == nullptr) {
    alias = &aliases_.emplace_back(Alias{.value = name, .memory = &memories_.emplace_back()});
    alias->memory->newest = alias;
  }
  return *alias;
}

void Aliases::add_views(const Node& node, ViewKind kind, const std::string& base) {
  Alias& parent = alias_of(base);
  View& view = views_.emplace_back(View{node, kind});
  size_t piece = 0;
  for (const std::string_view result : value_names(node.outputs)) {
    const std::string name(result);
    by_name_[name] = &aliases_.emplace_back(Alias{.value = name,
                                                  .memory = parent.memory,
                                                  .version = parent.memory->version,
                                                  .parent = &parent,
                                                  .depth = parent.depth + 1,
                                                  .view = &view,
                                                  .piece = piece++});
  }
}

void Aliases::add_name(const std::string& name, const std::string& existing) {
  Alias& alias = alias_of(existing);
  by_name_[name] = &alias;
}

void Aliases::add_conditional_copy(const Node& node, const std::string& source) {
  const Node* copy = &views_.emplace_back(View{node}).node;
  Memory& from = *alias_of(source).memory;
  Memory& to = *alias_of(std::string(value_names(node.outputs).at(0))).memory;
  from.conditional_links.push_back({copy, &to, to.version});
  to.conditional_links.push_back({copy, &from, from.version});
}

std::string Aliases::read(const std::string& name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return name;
  std::erase_if(found->second->memory->conditional_links, [&](const ConditionalLink& link) {
    if (link.other->version == link.other_version) return false;
    decisive_copies_.push_back(link.copy);
    return true;
  });
  refresh(*found->second);
  return found->second->value;
}

void Aliases::write(const std::string& name, std::string value, const Origin& origin) {
  Alias& alias = alias_of(name);
  refresh(alias);  // So that the tensors above it have every earlier write.
  Memory& memory = *alias.memory;
  ++memory.version;
  memory.newest = &alias;
  memory.last_write = origin;
  alias.value = std::move(value);
  alias.version = memory.version;
}

bool Aliases::has_changed(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() && found->second->memory->version > 0;
}

const Node& Aliases::node_of(const Alias& alias) {
  View& view = *alias.view;
  if (view.kind != ViewKind::Pieces) return view.node;
  if (view.parts.empty()) view.parts = parts_of(view.node, writer_);
  return view.parts[alias.piece];
}

void Aliases::refresh(Alias& alias) {
  Memory& memory = *alias.memory;
  std::vector<Alias*> stale;
  for (Alias* at = &alias; at->version != memory.version;) {
    if (at->depth > memory.newest->depth) {
      stale.push_back(at);
      at = at->parent;
    } else {
      write_back(memory);
    }
  }
  for (; !stale.empty(); stale.pop_back()) derive(*stale.back());
}

void Aliases::derive(Alias& alias) {
  alias.version = alias.memory->version;
  if (alias.view->kind == ViewKind::Same) {
    alias.value = alias.parent->value;
    return;
  }
  const Node& node = node_of(alias);
  std::vector<Node::Input> inputs = node.inputs;
  inputs[0].argument = use_of(alias.parent->value);
  alias.value = writer_.add(node.op, std::move(inputs), writer_.type_of(alias.value), node.origin);
}

void Aliases::write_back(Memory& memory) {
  const Alias& alias = *memory.newest;
  const ViewKind kind = alias.view->kind == ViewKind::Pieces ? ViewKind::Part : alias.view->kind;
  Alias& parent = *alias.parent;
  parent.value =
      write_through(node_of(alias), kind, parent.value, alias.value, memory.last_write, writer_);
  parent.version = memory.version;
  memory.newest = &parent;
}

}  // namespace etlens::compiler::functional
