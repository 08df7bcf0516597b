# Given as CMAKE_PROJECT_INCLUDE, this shortens the builds of .ci/run, which all start from nothing.
# clang-tidy reads each file by itself, and so still finds a missing include.

function(precompile_headers)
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
endfunction()

# Each folder becomes one unit, so that its templates are instrumented once.
function(join_folders target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    # Highway includes each kernel's file again for each target, and main.cc sets Boost's macros.
    list(FILTER sources EXCLUDE REGEX "/(lib/kernels/[^/]*|main.cc)$")
    foreach(source ${sources})
        get_filename_component(folder ${source} DIRECTORY)
        get_filename_component(folder ${folder} NAME)
        set_source_files_properties(${source} TARGET_DIRECTORY ${target}
            PROPERTIES UNITY_GROUP ${folder})
    endforeach()
endfunction()

function(quicken_sanitized_build)
    # TSan runs only the suite `threads`.
    if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
        get_target_property(sources sparsechan-tests SOURCES)
        list(FILTER sources INCLUDE REGEX "/(main|ordered_pool).cc$")
        set_target_properties(sparsechan-tests PROPERTIES SOURCES "${sources}")
    endif()
    join_folders(sparsechan-objects)
    join_folders(sparsechan-tests)

    set(units ${PROJECT_BINARY_DIR}/lib/CMakeFiles/sparsechan-objects.dir/Unity/unity)
    # Optimizing instrumented code doubles its compile time, and the tests spend little time in these.
    set_source_files_properties(${units}_blocks_cxx.cxx ${units}_track_cxx.cxx
        TARGET_DIRECTORY sparsechan-objects PROPERTIES COMPILE_OPTIONS -Og)
    # Watching each temporary's scope would keep the vectors out of registers.
    file(GLOB kernels lib/kernels/*.cc)
    set_source_files_properties(${kernels} ${units}_em_cxx.cxx ${units}_track_cxx.cxx
        TARGET_DIRECTORY sparsechan-objects
        PROPERTIES COMPILE_FLAGS -fno-sanitize-address-use-after-scope)
    # It is unrolled for each count of ports and each target, so its checks become calls.
    set_source_files_properties(lib/kernels/link_math.cc TARGET_DIRECTORY sparsechan-objects
        PROPERTIES COMPILE_OPTIONS "-Og;--param=asan-instrumentation-with-call-threshold=0")
endfunction()

if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
    cmake_language(DEFER CALL quicken_sanitized_build)
else()
    cmake_language(DEFER CALL precompile_headers)
endif()
