#pragma once

#include <etlens/program/bundle.h>
#include <etlens/program/program.h>

namespace etlens {

/// With the types and layouts that the method has, as a bundle needs them. Throws if a value is
/// missing, or too unlike them.
TestCase conformed(TestCase test_case, const Method& method);

}  // namespace etlens
