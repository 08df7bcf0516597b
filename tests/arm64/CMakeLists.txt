# The vector kernels and their tests alone, cross-compiled by .ci/arm64. They use GNU Radio's
# headers but none of its libraries, and those headers are the same on every processor.
cmake_minimum_required(VERSION 3.18)
project(kernel-tests LANGUAGES CXX)

set(root ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/arithmetic.cmake)

file(GLOB kernels CONFIGURE_DEPENDS ${root}/lib/kernels/*.cc ${root}/lib/*/alphabets.cc)
# It has no vector code, and needs GNU Radio.
list(FILTER kernels EXCLUDE REGEX fft_plans)
file(GLOB tests CONFIGURE_DEPENDS
    ${root}/tests/cpp/main.cc ${root}/tests/cpp/*kernels*.cc ${root}/tests/cpp/sample_sums.cc)
add_executable(kernel-tests ${kernels} ${tests})
set_source_files_properties(${tests} PROPERTIES COMPILE_OPTIONS -O0)
set_arithmetic_options(kernel-tests)
target_compile_features(kernel-tests PRIVATE cxx_std_17)
target_compile_definitions(kernel-tests PRIVATE BOOST_TEST_DYN_LINK)
target_include_directories(kernel-tests PRIVATE ${root}/include ${root}/lib)
target_include_directories(kernel-tests SYSTEM PRIVATE /usr/include/eigen3)

file(GLOB libraries ${LIBRARY_DIR}/libhwy.so.? ${LIBRARY_DIR}/libboost_unit_test_framework.so.*)
target_link_libraries(kernel-tests PRIVATE ${libraries})
