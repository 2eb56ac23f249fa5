# All that builds etlens, from conda-forge, for a system without Debian's packages.
name: etlens
channels:
  - conda-forge
dependencies:
  - cli11=2.7
  - cmake
  - fast_float=8
  - flatbuffers=25
  - fmt=12
  - libhwy=1.4
  - ninja
  - pip
  - python=3.11
  - rapidjson=1.1.0
  - xxhash=0.8
  - zlib
