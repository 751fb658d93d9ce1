cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

find_package(phasor REQUIRED)
add_executable(sample sample.cc)
target_link_libraries(sample PRIVATE phasor::phasor)
