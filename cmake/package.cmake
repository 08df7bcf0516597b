# The manual, and the Debian package that `./run package` makes.
install(FILES README.md CHANGELOG.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gr-sparsechan project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION comm)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Estimator, equalizer and receiver blocks, their Python module and C++ headers,
and the gr_sparsechan command for recordings.")

# The libraries that are linked pin GNU Radio's release; the bindings pin Python's.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
math(EXPR next_python_minor "${PYTHON_VERSION_MINOR} + 1")
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS
    gnuradio "python3 (>= 3.${PYTHON_VERSION_MINOR}~)" "python3 (<< 3.${next_python_minor})"
    python3-matplotlib python3-numpy python3-pyqtgraph python3-scipy python3-soundfile
    python3-tqdm python3-yaml)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "gir1.2-gtk-3.0, soapysdr-module-hackrf, soapysdr-module-rtlsdr")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gnuradio-dev, libeigen3-dev, hackrf, rtl-sdr")

file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
