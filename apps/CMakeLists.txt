if(SPARSECHAN_TESTS)
    file(GLOB benchmarks CONFIGURE_DEPENDS benchmarks/*.cc)
    foreach(source ${benchmarks})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE sparsechan-objects gnuradio::gnuradio-blocks)
    endforeach()
endif()

if(SPARSECHAN_PYTHON)
    # The installed command starts GNU Radio's own Python, whichever is first on PATH.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gr_sparsechan)
    file(READ gr_sparsechan script)
    string(REPLACE "/usr/bin/env python3" "${PYTHON_EXECUTABLE}" script "${script}")
    # It also finds the module of its own prefix, without PYTHONPATH.
    file(RELATIVE_PATH to_module ${CMAKE_INSTALL_FULL_BINDIR} ${full_python_dir})
    string(REPLACE "\ntry:" "
sys.path.append(os.path.normpath(os.path.join(sys.path[0], \"${to_module}\")))

try:" script "${script}")
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/gr_sparsechan "${script}")
    install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/gr_sparsechan TYPE BIN)
    install(DIRECTORY examples/ DESTINATION ${CMAKE_INSTALL_DATADIR}/gnuradio/examples/sparsechan
            FILES_MATCHING PATTERN *.grc)
endif()
