find_package(pybind11 REQUIRED)

set(stage ${PROJECT_BINARY_DIR}/python/gnuradio/sparsechan)
file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cc)
pybind11_add_module(sparsechan_python NO_EXTRAS ${bindings})
target_link_libraries(sparsechan_python PRIVATE gnuradio-sparsechan)
set_source_files_properties(bindings/module.cc PROPERTIES
    COMPILE_DEFINITIONS SPARSECHAN_VERSION="${PROJECT_VERSION}")
# The bindings do no arithmetic, and compile twice as fast like this.
target_compile_options(sparsechan_python PRIVATE -O1)
# conda-forge's GNU Radio renames pybind11's registry of types, and says so only in this file.
# Under any other name, the blocks' base classes would not be found.
file(STRINGS ${Gnuradio_DIR}/GrPybind.cmake renames_registry REGEX "PYBIND11_BUILD_ABI=\"\"")
if(renames_registry)
    target_compile_definitions(sparsechan_python PRIVATE
        PYBIND11_COMPILER_TYPE="" PYBIND11_BUILD_ABI="")
endif()
set_target_properties(sparsechan_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stage})

# Links, so that an edit to the Python source needs no build.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sparsechan sparsechan/*)
list(REMOVE_ITEM modules __pycache__)
file(GLOB earlier_links ${stage}/*.py)
file(REMOVE_RECURSE ${earlier_links} ${stage}/__pycache__)
file(MAKE_DIRECTORY ${stage})
foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sparsechan/${module} ${stage}/${module} SYMBOLIC)
endforeach()
# GNU Radio's own package searches its folder first, where an installed copy would hide this one.
file(WRITE ${stage}/../__init__.py
    "from pkgutil import extend_path\n__path__ = extend_path(__path__, __name__)\n")

set(destination ${GR_PYTHON_DIR}/gnuradio/sparsechan)
file(RELATIVE_PATH to_library ${full_python_dir}/gnuradio/sparsechan ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sparsechan_python PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
install(TARGETS sparsechan_python DESTINATION ${destination})
install(DIRECTORY sparsechan/ DESTINATION ${destination} PATTERN __pycache__ EXCLUDE)
