// A request takes its fields as keywords, where None keeps the default.
#pragma once

#include <etlens/commands/choices.h>

#include "values.h"

namespace etlens::python {

// What Python passes for a field of type T, and how that becomes a T.
template <class T>
struct Keyword {
  using Type = T;
  static T convert(T given) { return given; }
};

template <class T>
struct Keyword<std::optional<T>> : Keyword<T> {};

template <class T>
requires std::is_enum_v<T>
struct Keyword<T> {
  using Type = std::string;
  static T convert(const std::string& name) { return commands::parse_choice<T>(name); }
};

template <>
struct Keyword<std::vector<Value>> {
  using Type = nb::list;
  static std::vector<Value> convert(const nb::list& objects) { return values_from(objects); }
};

template <class Owner, class T>
struct Field {
  const char* name;
  T Owner::*member;

  using Given = std::optional<typename Keyword<T>::Type>;
  void assign(Owner& owner, Given& given) const {
    if (given) owner.*member = Keyword<T>::convert(std::move(*given));
  }
};

template <class Request, class... Fields>
void bind_request(nb::module_& module, const char* name, Fields... fields) {
  const auto construct = [fields...](Request* place, typename Fields::Given... given) {
    Request request;
    (fields.assign(request, given), ...);
    new (place) Request(std::move(request));
  };
  nb::class_<Request>(module, name)
      .def("__init__", construct, nb::kw_only(), (nb::arg(fields.name) = nb::none())...);
}

template <class Owner, class T>
Field<Owner, T> field(const char* name, T Owner::*member) {
  return {name, member};
}

// So that a keyword cannot be bound to another field than its namesake.
#define FIELD(name) field(#name, &Request::name)
#define BIND_REQUEST(Type, ...)                        \
  {                                                    \
    using Request = commands::Type;                    \
    bind_request<Request>(module, #Type, __VA_ARGS__); \
  }

}  // namespace etlens::python
