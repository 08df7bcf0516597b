# Given as CMAKE_PROJECT_INCLUDE, this shortens the builds of .ci/run, which all start from nothing.
# clang-tidy reads each file without the precompiled header, and so still finds a missing include.

function(quicken_build)
    set(usual <algorithm> <cmath> <complex> <deque> <functional> <map> <numeric> <optional>
        <sstream> <vector> <gnuradio/fft/fft.h> <gnuradio/io_signature.h> <gnuradio/sync_block.h>)
    target_precompile_headers(sparsechan-objects PRIVATE ${usual} <volk/volk.h>)
    target_precompile_headers(sparsechan-tests PRIVATE ${usual} <boost/test/unit_test.hpp>)
    target_precompile_headers(sparsechan_python PRIVATE <pybind11/numpy.h> ${usual})

    # These need nothing of GNU Radio.
    file(GLOB light lib/em/*.cc lib/grid/*.cc lib/kernels/*.cc)
    set_source_files_properties(${light} TARGET_DIRECTORY sparsechan-objects
        PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    # It sets macros for Boost.Test.
    set_source_files_properties(tests/cpp/main.cc TARGET_DIRECTORY sparsechan-tests
        PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

    # Optimizing instrumented code doubles its compile time, and the tests spend little time in these.
    if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
        file(GLOB glue lib/blocks/*.cc lib/track/*.cc)
        set_source_files_properties(${glue} TARGET_DIRECTORY sparsechan-objects
            PROPERTIES COMPILE_OPTIONS -Og)
    endif()
endfunction()

cmake_language(DEFER CALL quicken_build)
