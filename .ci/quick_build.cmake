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
        # Watching each temporary's scope would keep the vectors out of registers.
        file(GLOB arithmetic lib/em/*.cc lib/kernels/*.cc lib/track/*.cc)
        set_source_files_properties(${arithmetic} TARGET_DIRECTORY sparsechan-objects
            PROPERTIES COMPILE_FLAGS -fno-sanitize-address-use-after-scope)
        # It is unrolled for each count of ports and each target, so its checks become calls.
        set_source_files_properties(lib/kernels/link_math.cc TARGET_DIRECTORY sparsechan-objects
            PROPERTIES COMPILE_OPTIONS "-Og;--param=asan-instrumentation-with-call-threshold=0")
    endif()

    # TSan runs only the suite `threads`.
    if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
        file(GLOB unthreaded tests/cpp/*.cc)
        list(FILTER unthreaded EXCLUDE REGEX "/(main|ordered_pool).cc$")
        set_source_files_properties(${unthreaded} TARGET_DIRECTORY sparsechan-tests
            PROPERTIES HEADER_FILE_ONLY ON)
    endif()
endfunction()

cmake_language(DEFER CALL quicken_build)
