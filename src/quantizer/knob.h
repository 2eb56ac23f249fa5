#pragma once
#include <cstdlib>
#include <map>
#include <string>
namespace etlens::quantizer {
inline double knob(const char* name, double otherwise) {
  static std::map<const char*, const char*> cache;
  auto [it, fresh] = cache.try_emplace(name);
  if (fresh) it->second = std::getenv((std::string("K_") + name).c_str());
  return it->second ? std::atof(it->second) : otherwise;
}
}  // namespace etlens::quantizer
