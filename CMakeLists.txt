cmake_minimum_required(VERSION 3.18)
project(gr-sparsechan VERSION 0.2.0 LANGUAGES CXX C
    DESCRIPTION "Sparse multipath channel and carrier offset estimation for OFDM in GNU Radio")

option(SPARSECHAN_PYTHON "Build the Python module and the command line" ON)
option(SPARSECHAN_TESTS "Build the tests and the benchmarks" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)

# For this prefix GNU Radio would choose a folder that Debian's Python does not search.
if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version AND NOT GR_PYTHON_DIR)
    set(GR_PYTHON_DIR lib/python3/dist-packages)
endif()

# GNU Radio comes first: it names the Python that the bindings must be built for.
# 3.10.2 brought the CRC class that the packet receiver uses.
find_package(Gnuradio 3.10.2 REQUIRED COMPONENTS blocks fft filter analog digital fec)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(hwy 1.0.3 REQUIRED)
find_package(Threads REQUIRED)
include(GNUInstallDirs)
include(cmake/arithmetic.cmake)
get_filename_component(full_python_dir "${GR_PYTHON_DIR}" ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})

add_subdirectory(lib)
if(SPARSECHAN_PYTHON)
    add_subdirectory(python)
    add_subdirectory(grc)
endif()
add_subdirectory(apps)
if(SPARSECHAN_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
include(cmake/package.cmake)
