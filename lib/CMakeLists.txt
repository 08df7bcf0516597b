file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)

# Tests and benchmarks link these objects, to reach what the shared library hides.
add_library(sparsechan-objects OBJECT ${sources})
target_include_directories(sparsechan-objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(sparsechan-objects PRIVATE gnuradio_sparsechan_EXPORTS)
set_arithmetic_options(sparsechan-objects)
target_link_libraries(sparsechan-objects PUBLIC
    gnuradio::gnuradio-runtime gnuradio::gnuradio-fft gnuradio::gnuradio-filter
    gnuradio::gnuradio-digital gnuradio::gnuradio-fec Volk::volk Eigen3::Eigen hwy::hwy
    Threads::Threads)

add_library(gnuradio-sparsechan SHARED)
target_include_directories(gnuradio-sparsechan PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(gnuradio-sparsechan PUBLIC cxx_std_17)
target_link_libraries(gnuradio-sparsechan
    PUBLIC gnuradio::gnuradio-runtime Eigen3::Eigen
    PRIVATE $<BUILD_INTERFACE:sparsechan-objects>)
set_target_properties(gnuradio-sparsechan PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# A GNU Radio outside the system's folders is found again after installing.
set_target_properties(gnuradio-sparsechan PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS gnuradio-sparsechan EXPORT targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gnuradio-sparsechan)
write_basic_package_version_file(gnuradio-sparsechanConfigVersion.cmake
    COMPATIBILITY SameMajorVersion)
install(EXPORT targets NAMESPACE gnuradio:: FILE gnuradio-sparsechanTargets.cmake
    DESTINATION ${package_dir})
install(FILES ${PROJECT_SOURCE_DIR}/cmake/gnuradio-sparsechanConfig.cmake
    ${CMAKE_CURRENT_BINARY_DIR}/gnuradio-sparsechanConfigVersion.cmake DESTINATION ${package_dir})
