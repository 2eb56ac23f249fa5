// What a command would print, for Python to parse.
#pragma once

#include <etlens/commands/messages.h>
#include <etlens/views/plain_text.h>

#include "bindings.h"

namespace etlens::python {

struct Printed {
  std::string json;
  std::string text;
  std::string markdown;                     // Only from `diff`.
  std::vector<std::vector<Value>> outputs;  // Only from `run`: those of each call.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

// `command(messages)` gives the views, to which the messages are added.
template <class Command>
Printed with_messages(const Command& command) {
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  Printed printed = command({[&](std::string_view text) { notes.push_back(printable(text)); },
                             [&](std::string_view text) { warnings.push_back(printable(text)); }});
  printed.notes = std::move(notes);
  printed.warnings = std::move(warnings);
  return printed;
}

template <class Request>
void bind_printing(nb::module_& module, const char* name,
                   Printed (*command)(const Request&, const commands::Messages&)) {
  const auto call = [command](const Request& request) {
    return with_messages(
        [&](const commands::Messages& messages) { return command(request, messages); });
  };
  module.def(name, call, nb::arg("request"), WithoutGil());
}

void bind_profiling(nb::module_& module);
void bind_overviews(nb::module_& module);

}  // namespace etlens::python
