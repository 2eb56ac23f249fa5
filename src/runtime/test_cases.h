// Turns calls and their expected outputs into a bundle's test suites.
#pragma once

#include <etlens/program/bundle.h>
#include <etlens/runtime/module.h>

namespace etlens {

/// With the types and layouts that the method has, as a bundle needs them. The expected outputs may
/// start with the method's mutated inputs. Throws if a value is missing, or too unlike them.
TestCase conformed(TestCase test_case, const Method& method);

struct MethodTestCase {
  const Method* method = nullptr;
  TestCase test_case;  // Conformed.

  bool lacks_mutated_inputs() const {
    return test_case.expected_outputs.size() < method->outputs.size();
  }
};

/// One suite for each method; or, if methods share state, for each run of calls to one method, so
/// that their order is kept. The stock runtime also checks mutated inputs. If a case does not say
/// what they become, all the cases are run on `module`, which must be fresh, to find out.
std::vector<TestSuite> suites_of(std::vector<MethodTestCase> cases, Module& module);

}  // namespace etlens
